package simulation

import (
	"flag"
	"math/rand/v2"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

const stepsPerRun = 200

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed to simulate")
	seedCount = flag.Uint64("seeds", 40, "how many seeds to simulate")
)

// simulate makes one run, and returns the invariant that it broke, if any.
func simulate(seed uint64, broken sabotage) (w *world, broke violation) {
	root := &commit{sha: strings.Repeat("f", 40), services: map[manifest.Key]described{}}
	for _, key := range keys {
		root.services[key] = described{image: "app:v1"}
	}
	w = &world{
		random: rand.New(rand.NewPCG(seed, 0)), gated: seed%2 == 0, sabotage: broken, now: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC),
		git: git{commits: map[string]*commit{}, tip: root}, audit: newAudit(), obstacles: noObstacles(),
		cluster: cluster{resources: map[manifest.Key]*resource.AnkkaService{}, crashed: map[version]bool{}},
	}
	if w.gated {
		root.rules = rules{waves: true, bake: true}
		// Runs with canaries are longer, and a broken rule that has nothing to do with them shows as well without.
		w.canaries, w.prometheus.perSecond = seed%4 == 0 && broken == sabotage{ignoreCanaryTime: broken.ignoreCanaryTime}, 1e4
		root.canaries = w.canaries
	}
	if broken.unreadableIsAbsent {
		w.git.hide = func(content string) bool { return strings.HasPrefix(content, "{") }
	}
	defer func() {
		if cause := recover(); cause != nil {
			var ok bool
			if broke, ok = cause.(violation); !ok {
				panic(cause)
			}
		}
		_ = w.journal.Close() // it is in memory
	}()
	w.replaceJournal(nil)
	w.connect()
	for range stepsPerRun {
		w.step()
	}
	w.endFaults()
	w.auditEnd()
	return w, ""
}

func simulateMany(t *testing.T, first, count uint64) {
	t.Helper()
	seen, met := map[state.Kind]int{}, map[string]int{}
	var mu sync.Mutex
	var runs errgroup.Group
	runs.SetLimit(runtime.GOMAXPROCS(0))
	for seed := first; seed < first+count; seed++ {
		runs.Go(func() error {
			w, broke := simulate(seed, sabotage{})
			if broke != "" {
				t.Errorf("seed %d: %s", seed, broke)
			}
			if count == 1 {
				t.Log("\n" + strings.Join(w.trace, "\n"))
			}
			mu.Lock()
			defer mu.Unlock()
			for kind, n := range w.audit.seen {
				seen[kind] += n
			}
			for obstacle, n := range w.audit.met {
				met[obstacle] += n
			}
			return nil
		})
	}
	if _ = runs.Wait(); count == 1 { // each failure is reported already
		return
	}
	if t.Failed() {
		t.Log("for a trace, run with -run TestInvariantsHold -v -args -seed N -seeds 1")
	}
	t.Logf("history written by %d seeds: %v", count, seen)
	t.Logf("obstacles met: %v", met)
	for _, obstacle := range []string{
		denial, timeout, pinned, finalizer, rival, "a need", "a later wave", "a bake", "a return", "an urgent release", "a wait for freeze",
		"a canary that is passed", "a canary that is failed", "a canary that is skipped",
	} {
		if met[obstacle] == 0 {
			t.Errorf("no run met %q", obstacle)
		}
	}
	for _, kind := range []state.Kind{
		state.KindRestarted, state.KindDeleted, state.KindDeletionHeld, state.KindRejected,
		state.KindRolledBack, state.KindDriftRepaired, state.KindOverridden, state.KindAdopted,
	} {
		if seen[kind] == 0 {
			t.Errorf("no run reached %s", kind)
		}
	}
}

func TestInvariantsHold(t *testing.T) {
	t.Parallel()
	simulateMany(t, *firstSeed, *seedCount)
}

func TestABrokenRuleIsCaught(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		broken sabotage
		says   string
	}{
		{sabotage{unreadableIsAbsent: true}, "Git did not delete it"},
		{sabotage{skipComparison: true}, "went back"},
		{sabotage{skipComparison: true}, "names two contents"},
		{sabotage{forgetRollbacks: true}, "without cause"},
		{sabotage{trustOldReports: true}, "with no report on it"},
		{sabotage{noDeadlines: true}, "stays pending"},
		{sabotage{neverDelete: true}, "the cluster differs from Git"},
		{sabotage{trustOldReports: true}, "reads as confirmed"},
		{sabotage{trustLostWatch: true}, "but the cluster cannot be reached"},
		{sabotage{trustDeadOperator: true}, "but the operator is dead"},
		{sabotage{dropFailures: true}, "is not named"},
		{sabotage{hideFinalizers: true}, "is not named"},
		{sabotage{releaseBlind: true}, "released against the gate"},
		{sabotage{missWakes: true}, "waits without a true reason"},
		{sabotage{ignoreCanaryTime: true}, "left serving unjudged"},
	} {
		caught := false
		for seed := uint64(1); seed <= 200 && !caught; seed++ {
			_, broke := simulate(seed, c.broken)
			caught = strings.Contains(string(broke), c.says)
		}
		if !caught {
			t.Errorf("with %+v, no run said %q", c.broken, c.says)
		}
	}
}
