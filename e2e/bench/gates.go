package main

import (
	"fmt"
	"maps"
	"time"

	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
	"github.com/sorsa-gitops/sorsa/internal/api"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// The release blocks that are measured. The first has waves, a window and a freeze, and holds nothing at present.
const (
	openGates   = "release:\n  waves: [1, 10%, 50%]\n  windows: [{from: \"00:00\", to: \"00:00\"}]\n  freezes: [{from: \"2020-01-01T00:00\", to: \"2020-01-02T00:00\"}]\n"
	frozenGates = "release:\n  freezes: [{from: \"2020-01-01T00:00\", to: \"2200-01-01T00:00\"}]\n"
)

// chainLength is how many services of the fleet need the one before.
const chainLength = 20

// gates measures what release blocks cost.
func (b *bench) gates() {
	b.branch.show(b.branch.prepare(fleet(b.size, 0))[0])
	b.plane.Start()
	until(b.t, 100*time.Millisecond, func() bool { return b.status().Commits > 0 })
	b.reportAll()
	b.chainOfNeeds()
	b.waiting()
}

// push shows a commit, and waits until it is recorded.
func (b *bench) push(files edit) (commit *api.Commit) {
	sha := b.branch.prepare(files)[0]
	b.branch.show(sha)
	b.sync()
	until(b.t, 10*time.Millisecond, func() bool {
		var err error
		commit, err = b.plane.API.Commit(b.t.Context(), sha)
		return err == nil
	})
	if commit.State == state.Failure {
		b.t.Fatalf("the commit failed: %s", commit.Reason)
	}
	return commit
}

func (b *bench) oneChangeThroughOpenGates() {
	b.push(edit{"sorsa.yaml": openGates})
	b.oneChange("One change with gates configured and open")
	b.reportAll()
	b.push(edit{"sorsa.yaml": "version: 1\n"})
}

// chainOfNeeds times each link, from the start of the write of one service's report to the watch event of the next one's spec.
func (b *bench) chainOfNeeds() {
	length, files := min(chainLength, b.size), edit{}
	if length < 2 {
		return
	}
	b.version++
	watches := make([]func(string) *resource.AnkkaService, length)
	for i := range length {
		link := release(i, b.version)
		if i > 0 {
			link["projects/"+keyAt(i).String()+".yaml"] += fmt.Sprintf("release: {needs: [%s]}\n", keyAt(i-1))
		}
		maps.Copy(files, link)
		var stop func()
		watches[i], stop = b.server.watch(b.plane.Object(keyAt(i).String()))
		defer stop()
	}
	commit := b.push(files)
	live := watches[0](image(0, b.version))
	var links []time.Duration
	for i := 1; i < length; i++ {
		if early := b.plane.Live(keyAt(i).String()); early.Spec.Image == image(i, b.version) {
			b.t.Fatalf("%s was written before what it needs was Ready", keyAt(i))
		}
		links = append(links, timed(func() {
			b.plane.Report(live, resource.LifecycleReady, "")
			live = watches[i](image(i, b.version))
		}))
	}
	b.plane.Report(live, resource.LifecycleReady, "")
	b.plane.Verdict(commit.SHA, state.Succeeded)
	b.limit(fmt.Sprintf("A link in a chain of %d needs, from the report to the next write", length), median(links), 100*time.Millisecond)
}

// waiting counts what a change to every service costs while a freeze holds it.
func (b *bench) waiting() {
	time.Sleep(time.Second) // for the last write of the measure before
	files, calls := layer(1), b.server.calls()
	files["sorsa.yaml"] = frozenGates
	commit := b.push(files)
	sequence := b.status().Sequence
	time.Sleep(*restFor)
	commit, err := b.plane.API.Commit(b.t.Context(), commit.SHA)
	testbed.Must(b.t, err)
	if commit.WaitingFor != state.ForFreeze || commit.Counts.Pending != b.size {
		b.t.Fatalf("the commit is %s: %s", commit.State, commit.Reason)
	}
	b.count("Every service waiting: API calls", b.server.calls()-calls, 0)
	b.count("Every service waiting: journal writes", int(b.status().Sequence-sequence), 0)
}
