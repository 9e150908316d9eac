package rig

import (
	"fmt"
	"slices"

	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
	"github.com/sorsa-gitops/sorsa/internal/api"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
)

func (p *Plane) key(service string) manifest.Key {
	p.t.Helper()
	key, err := manifest.ParseKey(service)
	testbed.Must(p.t, err)
	return key
}

// await polls until what read returns is accepted, and fails with the last value if it never is.
func await[T any](p *Plane, what string, read func() (*T, error), accept func(*T) bool) (value *T) {
	p.t.Helper()
	check := func() (err error) {
		if value, err = read(); err == nil && !accept(value) {
			return fmt.Errorf("got %+v", *value)
		}
		return err
	}
	if p.Process == nil {
		testbed.Eventually(p.t, what, check)
	} else {
		p.Process.Await(p.t, what, check)
	}
	return value
}

// Verdict waits until a commit has a verdict, and returns the commit.
func (p *Plane) Verdict(sha string, want state.Verdict) *api.Commit {
	p.t.Helper()
	read := func() (*api.Commit, error) { return p.API.Commit(p.t.Context(), sha) }
	return await(p, fmt.Sprintf("commit %s is %s", state.Short(sha), want), read, func(c *api.Commit) bool { return c.State == want })
}

// Succeed pushes the working copy, waits until the commit has succeeded, and returns its SHA.
func (p *Plane) Succeed(message string) string {
	p.t.Helper()
	return p.Verdict(p.Push(message), state.Succeeded).SHA
}

// Service waits until the status of "project/name" is accepted, and returns it.
func (p *Plane) Service(service, what string, accept func(*api.Service) bool) *api.Service {
	p.t.Helper()
	return await(p, service+" "+what, func() (*api.Service, error) { return p.API.Service(p.t.Context(), p.key(service)) }, accept)
}

// Ready waits until a generation is confirmed Ready.
func (p *Plane) Ready(service string, generation int64) *api.Service {
	p.t.Helper()
	return p.Service(service, fmt.Sprintf("is Ready at generation %d", generation), func(s *api.Service) bool {
		return s.Lifecycle == state.Ready && s.Confirmed && s.Generation == generation
	})
}

// Status waits until the plane's status is accepted, and returns it.
func (p *Plane) Status(what string, accept func(*api.Status) bool) *api.Status {
	p.t.Helper()
	return await(p, what, func() (*api.Status, error) { return p.API.Status(p.t.Context()) }, accept)
}

// Polls waits until the plane watches the cluster and has then finished n more fetches.
// It is how a test gives the plane time to do what it should not.
func (p *Plane) Polls(n int) *api.Status {
	p.t.Helper()
	status := p.Status("Git and the cluster answer", func(s *api.Status) bool { return s.Git.FetchedAt != nil && s.Cluster.Reachable })
	for range n {
		last := *status.Git.FetchedAt
		status = p.Status("Git is polled", func(s *api.Status) bool { return s.Git.FetchedAt.After(last) })
	}
	return status
}

// History returns what happened to a service, oldest first.
func (p *Plane) History(service string) []api.HistoryEntry {
	p.t.Helper()
	history, err := p.API.History(p.t.Context(), p.key(service), 0)
	testbed.Must(p.t, err)
	slices.Reverse(history)
	return history
}

// Story sums up a service's history as "kind generation" lines, oldest first.
func (p *Plane) Story(service string) []string {
	p.t.Helper()
	var story []string
	for _, entry := range p.History(service) {
		story = append(story, fmt.Sprintf("%s %d", entry.Kind, entry.Generation))
	}
	return story
}
