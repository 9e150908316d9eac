package main

import (
	"fmt"
	"maps"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-git/go-git/v5"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sorsa-gitops/sorsa/e2e/internal/rig"
	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
	"github.com/sorsa-gitops/sorsa/internal/api"
	"github.com/sorsa-gitops/sorsa/internal/core/projection"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// bench is one control plane with a fleet of one size. The test plays the operator.
type bench struct {
	t      testbed.T
	size   int
	server apiServer
	plane  *rig.Plane
	branch branch
	// The single changes are all to one service, in the middle of the fleet.
	subject, version, layerVersion int
}

func newBench(t testbed.T, size int) *bench {
	server := startAPIServer(t)
	plane := rig.NewUnoperated(t, server.Cluster)
	plane.Flags = []string{"--interval", "10s"}
	testbed.Binary(t, "sorsa")
	return &bench{t: t, size: size, server: server, plane: plane, branch: branch{t: t, remote: plane.Repo.Remote}, subject: size / 2}
}

func (b *bench) service() string { return keyAt(b.subject).String() }

func (b *bench) sync() { testbed.Must(b.t, b.plane.API.Sync(b.t.Context())) }

// step is one prepared change to the subject.
type step struct {
	sha     string
	version int
}

func (b *bench) prepareSteps(n int) []step {
	steps, edits := make([]step, n), make([]edit, n)
	for i := range n {
		b.version++
		steps[i].version, edits[i] = b.version, release(b.subject, b.version)
	}
	for i, sha := range b.branch.prepare(edits...) {
		steps[i].sha = sha
	}
	return steps
}

// take times one step, from the prompt to the watch event.
func (b *bench) take(s step, next func(string) *resource.AnkkaService) time.Duration {
	b.branch.show(s.sha)
	return timed(func() {
		b.sync()
		next(image(b.subject, s.version))
	})
}

// reportAll reports every service Ready, and waits until every commit has its verdict.
func (b *bench) reportAll() {
	until(b.t, time.Second, func() bool {
		b.server.reportAll()
		commits, err := b.plane.API.Commits(b.t.Context(), 0, 50)
		testbed.Must(b.t, err)
		return !slices.ContainsFunc(commits, func(commit api.Commit) bool { return commit.State == state.Pending })
	})
}

// oneChange takes turns between sorsa and the floor, a bare fetch of the same commit and one apply.
func (b *bench) oneChange(measure string) time.Duration {
	clone, err := git.PlainClone(b.t.TempDir(), true, &git.CloneOptions{URL: b.plane.Git.URL, Tags: git.NoTags})
	testbed.Must(b.t, err)
	floorAt := func(version int) (*resource.AnkkaService, []byte) {
		files := release(b.subject, version)
		maps.Copy(files, layer(0))
		object := intents(b.t, "floor", files)[0]
		body, err := projection.ApplyBody(object)
		testbed.Must(b.t, err)
		return object, body
	}
	object, body := floorAt(0)
	testbed.Must(b.t, client.IgnoreAlreadyExists(b.server.makeNamespace(object.Namespace)))
	testbed.Must(b.t, b.server.apply(object, body))
	nextFloor, stopFloor := b.server.watch(client.ObjectKeyFromObject(object))
	defer stopFloor()
	next, stop := b.server.watch(b.plane.Object(b.service()))
	defer stop()

	var ours, floor []time.Duration
	before := b.server.calls()
	for _, s := range b.prepareSteps(*samples) {
		ours = append(ours, b.take(s, next))
		time.Sleep(20 * time.Millisecond)
		object, body := floorAt(s.version)
		floor = append(floor, timed(func() {
			testbed.Must(b.t, clone.Fetch(&git.FetchOptions{Tags: git.NoTags}))
			testbed.Must(b.t, b.server.apply(object, body))
			nextFloor(object.Spec.Image)
		}))
		time.Sleep(20 * time.Millisecond)
	}
	calls := b.server.calls() - before - *samples
	b.ratio(measure+", against its floor", median(ours), median(floor), 1.5)
	b.row(measure+": API calls, up to its write", fmt.Sprintf("%.3g", float64(calls)/float64(*samples)), "1", calls == *samples)
	return median(ours)
}

// reactions times the answers to what happens in the cluster, each from the start of the write that causes it.
func (b *bench) reactions() {
	next, stop := b.server.watch(b.plane.Object(b.service()))
	defer stop()
	var drift, verdict []time.Duration
	for _, s := range b.prepareSteps(11) {
		b.take(s, next)
		live := b.plane.Live(b.service())
		verdict = append(verdict, timed(func() {
			b.plane.Report(live, resource.LifecycleReady, "")
			until(b.t, time.Millisecond, func() bool {
				commit, err := b.plane.API.Commit(b.t.Context(), s.sha)
				return err == nil && commit.State == state.Succeeded
			})
		}))
		drift = append(drift, timed(func() {
			b.plane.Edit(b.service(), `{"spec":{"image":"drifted"}}`)
			next("drifted")
			next(live.Spec.Image)
		}))
	}
	b.limit("Drift undone", median(drift), 100*time.Millisecond)
	b.limit("Operator report to verdict", median(verdict), 100*time.Millisecond)
}

func (b *bench) prepareLayer() string {
	b.layerVersion++
	return b.branch.prepare(layer(b.layerVersion))[0]
}

// oneChangeUnderLoad makes single changes for as long as a fleet-wide one is being written.
func (b *bench) oneChangeUnderLoad(quiet time.Duration) {
	next, stop := b.server.watch(b.plane.Object(b.service()))
	defer stop()
	everything, steps, before := b.prepareLayer(), b.prepareSteps(*samples), b.server.revision()
	b.branch.show(everything)
	b.server.timeWrites(floorWorkers, b.sync)
	var times []time.Duration
	for _, s := range steps {
		if took := b.take(s, next); b.server.revision() < before+b.size {
			times = append(times, took)
		}
	}
	until(b.t, 100*time.Millisecond, func() bool { return b.server.revision() >= before+b.size })
	const measure = "One change during a change to every service"
	if len(times) == 0 {
		b.row(measure, "waited for all of it", "≤ 10 ×", false)
		return
	}
	b.ratio(fmt.Sprintf("%s (%d samples), against the quiet time", measure, len(times)), median(times), quiet, 10)
}

func (b *bench) status() *api.Status {
	return b.plane.Status("it answers", func(*api.Status) bool { return true })
}

func (b *bench) atRest() {
	time.Sleep(3 * time.Second)
	sequence, calls, cpu := b.status().Sequence, b.server.calls(), b.cpu()
	time.Sleep(*restFor)
	share := 100 * float64(b.cpu()-cpu) / float64(*restFor)
	b.count("At rest: API calls", b.server.calls()-calls, 0)
	b.count("At rest: journal writes", int(b.status().Sequence-sequence), 0)
	b.row("At rest: share of a core", fmt.Sprintf("%.2f%%", share), "< 0.5%", share < 0.5)
}

func (b *bench) cpu() (used time.Duration) {
	const tick, userTime, systemTime = 10 * time.Millisecond, 13, 14
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", b.plane.Process.PID()))
	testbed.Must(b.t, err)
	for _, field := range strings.Fields(string(stat))[userTime : systemTime+1] {
		ticks, err := strconv.Atoi(field)
		testbed.Must(b.t, err)
		used += time.Duration(ticks) * tick
	}
	return used
}

func (b *bench) mebibytes(figure testbed.Memory) int {
	mib, err := b.plane.Process.MiB(figure)
	testbed.Must(b.t, err)
	return int(math.Ceil(mib))
}

func (b *bench) peakMemory(measure string) {
	peak, target := b.mebibytes(testbed.PeakResident), ""
	limit := map[int]int{1_000: 110, 10_000: 350}[b.size]
	if limit > 0 {
		target = fmt.Sprintf("≤ %d MiB", limit)
	}
	b.row(measure, fmt.Sprintf("%d MiB", peak), target, peak <= limit)
}

func (b *bench) memory() {
	b.peakMemory("Peak resident memory through all of the above")
	b.row("Of that, pages of the program's file", fmt.Sprintf("%d MiB", b.mebibytes(testbed.ResidentFiles)), "", true)
}
