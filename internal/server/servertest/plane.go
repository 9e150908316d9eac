// Package servertest gives tests a real journal, state store, planner and server, with
// the test in the place of Git and the operator.
package servertest

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/server"
	"github.com/sorsa-gitops/sorsa/internal/statestore"
	"github.com/sorsa-gitops/sorsa/journal"
)

// Start is where a plane's clock begins. Each Push and Report moves it on a minute.
var Start = time.Date(2026, 1, 5, 10, 0, 0, 0, time.UTC)

// Plane is a control plane without its loops.
type Plane struct {
	*statestore.Store
	// Author makes the next commits, and BaseDomain is among their settings.
	Author, BaseDomain string
	// Release is among their settings too.
	Release manifest.Policy
	// MergedAuthors wrote what the next commits merge.
	MergedAuthors []string
	// MidFetch says that the next commits are not the last of their fetch.
	MidFetch bool
	// URL is set by Serve, and stays the same through a restart.
	URL string
	// Fetches counts the prompts to fetch.
	Fetches atomic.Int64

	check func(error)
	// elapsed is the time on the clock, as a duration since Start.
	elapsed atomic.Int64
	stop    func()
}

// New returns a plane with an empty history, which ends with the test.
func New(t testing.TB) *Plane {
	p := Open(t.TempDir(), func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	})
	t.Cleanup(p.Close)
	return p
}

// Open is New for a caller that has no testing.TB, and must Close the plane. check is given every error, or nil.
func Open(dataDir string, check func(error)) *Plane {
	p := &Plane{Author: "author@example.com", check: check, stop: func() {}}
	j, err := journal.Open(filepath.Join(dataDir, "journal"), journal.Options{})
	check(err)
	p.Store, err = statestore.Open(j, func() time.Time { return Start.Add(time.Duration(p.elapsed.Load())) })
	check(err)
	if j.Sequence() == 0 {
		p.Serves("default")
	}
	p.SetLive(func(live *statestore.Live) { live.Watching, live.FetchedAt = true, Start })
	return p
}

// Serves sets the plane's environment.
func (p *Plane) Serves(environment string) {
	p.Record(state.Followed{Source: state.Source{Repository: "https://git.example.com/deploy.git", Branch: "main", Path: ".", Environment: environment}})
}

// Serve starts the server on loopback. Unless config says otherwise, each fetch finds nothing.
func (p *Plane) Serve(config server.Config) {
	config.Store, config.Listen = p.Store, cmp.Or(strings.TrimPrefix(p.URL, "http://"), "127.0.0.1:0")
	fetch := config.Sync
	config.Sync = func() {
		n := p.Fetches.Add(1)
		p.SetLive(func(live *statestore.Live) { live.FetchedAt = Start.Add(time.Duration(n)) })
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
	p.check(p.Store.Journal().Close())
}

// Ago sets the clock to so long before the present, for pages that show ages.
func (p *Plane) Ago(d time.Duration) { p.elapsed.Store(int64(time.Since(Start) - d)) }

// Record appends events.
func (p *Plane) Record(events ...state.Event) { p.check(p.Store.Record(events...)) }

// Prune posts every commit status, and prunes every event so far.
func (p *Plane) Prune() {
	p.check(p.Update(func(tx *statestore.Tx) {
		for _, commit := range slices.Collect(tx.State.OpenCommits()) {
			tx.Record(state.StatusDelivered{Commit: commit.Number, Verdict: commit.Overall()})
		}
	}))
	_, err := p.Store.Prune(context.Background(), p.Now().Add(time.Second), nil)
	p.check(err)
}

// Tamper writes a view that no event made, which only a replay can notice.
func (p *Plane) Tamper() {
	p.check(p.Store.Journal().Append(journal.Batch{Views: slices.Values([]journal.View{{Key: "content/stray", Value: []byte("{}")}})}))
}
