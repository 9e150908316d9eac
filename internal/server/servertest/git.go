package servertest

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sorsa-gitops/sorsa/internal/core/decide"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/statestore"
)

// Key reads "project/name".
func Key(text string) manifest.Key {
	project, name, _ := strings.Cut(text, "/")
	return manifest.Key{Project: project, Name: name}
}

// Service describes a service that runs an image.
func Service(key, image string, edits ...func(*manifest.Manifest)) manifest.Outcome {
	k := Key(key)
	m := &manifest.Manifest{ProjectID: k.Project, Name: k.Name, Service: manifest.DefaultService()}
	m.Service.Image = image
	for _, edit := range edits {
		edit(m)
	}
	m.Digest = manifest.Digest(k, m.Service)
	return manifest.Outcome{Key: k, Manifest: m}
}

// Paused is an edit for Service.
func Paused(m *manifest.Manifest) { m.State.Paused = true }

// Exposed is an edit for Service.
func Exposed(m *manifest.Manifest) { m.State.Exposed = true }

// Instances returns an edit for Service.
func Instances(n int) func(*manifest.Manifest) {
	return func(m *manifest.Manifest) { m.Service.Resources.Autoscaling.MinInstances = n }
}

// Absent describes a service whose descriptor is gone.
func Absent(key string) manifest.Outcome { return manifest.Outcome{Key: Key(key)} }

// Invalid describes a service whose descriptor has a problem.
func Invalid(key, message string) manifest.Outcome {
	problem := manifest.Problem{File: "projects/" + key + ".yaml", Line: 3, Column: 5, Message: message}
	return manifest.Outcome{Key: Key(key), Fault: &manifest.Fault{Fingerprint: message, Problems: []manifest.Problem{problem}}}
}

// SHA makes a whole SHA that begins with start.
func SHA(start string) string { return start + strings.Repeat("0", 40-len(start)) }

// SHAOf is the SHA that Commit gives to a subject.
func SHAOf(subject string) string { return fmt.Sprintf("%.20x", sha256.Sum256([]byte(subject))) }

// Commit records a commit that changes some services, and returns its SHA.
func (p *Plane) Commit(subject string, services ...manifest.Outcome) string {
	p.commit(SHAOf(subject), subject, services)
	return SHAOf(subject)
}

// Push is Commit in a script's words, for the commit whose SHA begins with sha. Each edit is
// PROJECT/NAME=IMAGE; no image deletes the service, and the image "invalid" breaks its descriptor.
func (p *Plane) Push(sha, subject string, edits ...string) {
	services := make([]manifest.Outcome, len(edits))
	for i, edit := range edits {
		switch key, image, _ := strings.Cut(edit, "="); image {
		case "":
			services[i] = Absent(key)
		case "invalid":
			services[i] = Invalid(key, "image is required")
		default:
			services[i] = Service(key, image)
		}
	}
	p.elapsed.Add(int64(time.Minute))
	p.commit(SHA(sha), subject, services)
}

func (p *Plane) commit(sha, subject string, services []manifest.Outcome) {
	services = slices.SortedFunc(slices.Values(services), func(a, b manifest.Outcome) int { return a.Key.Compare(b.Key) })
	p.Resolved(sha, subject, manifest.Resolution{Touched: true, Settings: manifest.Settings{BaseDomain: p.BaseDomain, DeletionLimit: 5, Release: p.Release}, Services: services})
}

// Resolved records a commit from what a resolver made of it.
func (p *Plane) Resolved(sha, subject string, resolution manifest.Resolution) {
	p.check(p.Update(func(tx *statestore.Tx) {
		info := state.CommitInfo{SHA: sha, Subject: subject, Author: p.Author, MergedAuthors: p.MergedAuthors, Committer: p.Author, CommittedAt: tx.Now}
		tx.Record(state.CommitRecorded{Commit: info, Report: true, Behind: p.MidFetch, Plan: decide.Plan(tx.State, resolution, nil)})
	}))
}
