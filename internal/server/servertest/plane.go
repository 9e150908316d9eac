// Package servertest gives tests a real journal, ledger, planner and server, with
// the test in the place of Git and the operator.
package servertest

import (
	"cmp"
	"context"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sorsa-gitops/sorsa/internal/change"
	"github.com/sorsa-gitops/sorsa/internal/ledger"
	"github.com/sorsa-gitops/sorsa/internal/manifest"
	"github.com/sorsa-gitops/sorsa/internal/server"
	"github.com/sorsa-gitops/sorsa/internal/state"
	"github.com/sorsa-gitops/sorsa/journal"
)

// Start is where a plane's clock begins. Each push and report moves it on a minute.
var Start = time.Date(2026, 1, 5, 10, 0, 0, 0, time.UTC)

// Plane is a control plane without its loops.
type Plane struct {
	Ledger *ledger.Ledger
	// URL is set by Serve, and stays the same through a restart.
	URL string
	// Fetches counts the prompts to fetch.
	Fetches atomic.Int64

	check   func(error)
	minutes atomic.Int64
	stop    func()
}

// New returns a plane with an empty history, which ends with the test.
func New(t testing.TB) *Plane {
	p := open(t.TempDir(), func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	})
	t.Cleanup(p.Close)
	return p
}

func open(dataDir string, check func(error)) *Plane {
	p := &Plane{check: check, stop: func() {}}
	j, err := journal.Open(filepath.Join(dataDir, "journal"), journal.Options{})
	check(err)
	p.Ledger, err = ledger.Open(j, func() time.Time { return Start.Add(time.Duration(p.minutes.Load()) * time.Minute) })
	check(err)
	if j.Sequence() == 0 {
		p.Record(state.Followed{Source: state.Source{Repository: "https://git.example.com/deploy.git", Branch: "main", Path: ".", Environment: "default"}})
	}
	p.Ledger.SetLive(func(live *ledger.Live) { live.Watching, live.FetchedAt = true, Start })
	return p
}

// Serve starts the server on loopback. Unless config says otherwise, each fetch finds nothing.
func (p *Plane) Serve(config server.Config) {
	config.Ledger, config.Listen = p.Ledger, cmp.Or(strings.TrimPrefix(p.URL, "http://"), "127.0.0.1:0")
	fetch := config.Sync
	config.Sync = func() {
		n := p.Fetches.Add(1)
		p.Ledger.SetLive(func(live *ledger.Live) { live.FetchedAt = Start.Add(time.Duration(n)) })
		if fetch != nil {
			fetch()
		}
	}
	s, err := server.Listen(config)
	p.check(err)
	p.URL = "http://" + s.Addr().String()

	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error)
	go func() { ended <- s.Serve(ctx) }()
	p.stop = func() {
		p.stop = func() {}
		cancel()
		p.check(<-ended)
	}
}

// Stop stops the server, and leaves the journal open.
func (p *Plane) Stop() { p.stop() }

// Close stops the server and closes the journal.
func (p *Plane) Close() {
	p.stop()
	p.check(p.Ledger.Journal().Close())
}

// Record appends events.
func (p *Plane) Record(events ...state.Event) { p.check(p.Ledger.Record(events...)) }

// SHA makes a whole SHA that begins with start.
func SHA(start string) string { return start + strings.Repeat("0", 40-len(start)) }

// Key reads PROJECT/NAME.
func (p *Plane) Key(name string) manifest.Key {
	key, err := manifest.ParseKey(name)
	p.check(err)
	return key
}

// Push records the commit whose SHA begins with sha. Each edit is PROJECT/NAME=IMAGE;
// no image deletes the service, and the image "invalid" breaks its descriptor.
func (p *Plane) Push(sha, subject string, edits ...string) {
	resolution := manifest.Resolution{Touched: true, Settings: manifest.Settings{DeletionLimit: 5}}
	for _, edit := range edits {
		name, image, _ := strings.Cut(edit, "=")
		resolution.Services = append(resolution.Services, outcome(p.Key(name), image))
	}
	info := state.CommitInfo{SHA: SHA(sha), Subject: subject, Author: "author@example.com", Committer: "author@example.com", CommittedAt: Start}
	p.minutes.Add(1)
	p.check(p.Ledger.Update(func(tx *ledger.Tx) {
		tx.Record(state.CommitRecorded{Commit: info, Report: true, Plan: change.Plan(tx.State, resolution, nil)})
	}))
}

func outcome(key manifest.Key, image string) manifest.Outcome {
	switch image {
	case "":
		return manifest.Outcome{Key: key}
	case "invalid":
		problem := manifest.Problem{File: "projects/" + key.String() + ".yaml", Line: 3, Column: 5, Message: "image is required"}
		return manifest.Outcome{Key: key, Fault: &manifest.Fault{Fingerprint: image, Problems: []manifest.Problem{problem}}}
	}
	service := manifest.DefaultService()
	service.Image = image
	return manifest.Outcome{Key: key, Manifest: &manifest.Manifest{ProjectID: key.Project, Name: key.Name, Digest: manifest.Digest(key, service), Service: service}}
}

// Report records an operator's word on a service's current generation, and what a
// failure leads to once its grace is over.
func (p *Plane) Report(name string, lifecycle state.Lifecycle, detail string) {
	key, report := p.Key(name), &state.Report{UID: name, Lifecycle: lifecycle, Desired: 1, Detail: detail}
	if lifecycle == state.Ready {
		report.Ready = 1
	}
	p.minutes.Add(1)
	p.check(p.Ledger.Update(func(tx *ledger.Tx) {
		tx.Record(state.Observed{Key: key, Generation: tx.State.Service(key).Generation, Report: report})
		if event, _ := change.Judge(tx.State.Service(key), 0, tx.Now); event != nil {
			tx.Record(event)
		}
	}))
}

// Tamper writes a view that no event made, which only a replay can notice.
func (p *Plane) Tamper() {
	p.check(p.Ledger.Journal().Append(journal.Batch{Views: []journal.View{{Key: "content/stray", Value: []byte("{}")}}}))
}
