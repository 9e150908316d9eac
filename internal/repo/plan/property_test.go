package plan_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/sorsa-gitops/sorsa/internal/core/decide"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/repo/plan"
	"github.com/sorsa-gitops/sorsa/internal/repo/plan/plantest"
	"github.com/sorsa-gitops/sorsa/internal/repo/resolve"
)

// A follower records every commit of a branch, with the whole repository loaded, as a control plane does.
type follower struct {
	resolver *resolve.Resolver
	state    *state.State
	sequence uint64
	halted   bool
}

func (f *follower) apply(event state.Event) {
	f.sequence++
	f.state.Apply(state.Stamp{Sequence: f.sequence}, event, &state.Effects{})
}

func (f *follower) record(t *testing.T, changes []resolve.File) state.Plan {
	resolution, err := f.resolver.Apply(changes)
	if err != nil {
		t.Fatal(err)
	}
	decided := decide.Plan(f.state, resolution, nil)
	f.apply(state.CommitRecorded{Commit: state.CommitInfo{SHA: fmt.Sprint(f.sequence)}, Plan: decided})
	f.halted = resolution.Halted
	return decided
}

// operate has an operator report on a service, which is rolled back if it fails and can be.
func (f *follower) operate(key manifest.Key, lifecycle state.Lifecycle) {
	f.apply(state.Observed{Key: key, Generation: f.state.Service(key).Generation, Report: &state.Report{Lifecycle: lifecycle}})
	if service := f.state.Service(key); service.LastReady != nil && service.Rollback == nil {
		f.apply(state.RolledBack{Key: key, Generation: service.Generation})
	}
}

// live also reports whether the repository alone tells all that the journal does.
func (f *follower) live() (live *plan.Live, plain bool) {
	var statuses []state.Status
	plain = len(f.state.Faults.Files) == 0
	for service := range f.state.Services() {
		plain = plain && service.Fault == nil && service.Presence != state.Held
		if service.Listed() {
			statuses = append(statuses, service.Status(state.Circumstances{}))
		}
	}
	return &plan.Live{Services: plan.Listing(statuses...)}, plain
}

type entry struct {
	Enabled     *bool  `json:"enabled,omitempty"`
	Paused      bool   `json:"paused,omitempty"`
	Exposed     bool   `json:"exposed,omitempty"`
	RestartedAt string `json:"restartedAt,omitempty"`
}

// An author makes random commits. Two of its services can collide on a hostname.
type author struct {
	*rand.Rand
	tree    plantest.Tree
	entries map[string]map[string]entry
}

func pick[T any](a *author, from ...T) T { return from[a.IntN(len(from))] }

func (a *author) key() manifest.Key {
	return manifest.Key{Project: pick(a, "a", "b-a", "c"), Name: pick(a, "x", "x-b", "y")}
}

func (a *author) write(path, content string) { a.tree = a.tree.With(plantest.Tree{path: content}) }

func (a *author) editEntry(key manifest.Key, edit func(*entry)) {
	if a.entries[key.Project] == nil {
		a.entries[key.Project] = map[string]entry{}
	}
	e := a.entries[key.Project][key.Name]
	edit(&e)
	a.entries[key.Project][key.Name] = e
	services, _ := json.Marshal(a.entries[key.Project])
	a.write("projects/"+key.Project+"/environments/default.yaml", "services: "+string(services))
}

func (a *author) mutate(careless bool) {
	key := a.key()
	path := "projects/" + key.String() + ".yaml"
	_, declared := a.tree[path]
	switch n := a.IntN(20); {
	case n < 8:
		a.write(path, fmt.Sprintf("{name: %s, service: {image: 'app:%d', runtime: %s}}", key.Name, a.IntN(3), pick(a, "0.14.0", "0.14.0", "0.14.0", "0.1.0")))
	case n < 11:
		a.write(path, plantest.Gone)
		a.editEntry(key, func(e *entry) { *e = entry{} })
	case n < 14 && (declared || careless):
		a.editEntry(key, func(e *entry) {
			e.Paused, e.Exposed, e.Enabled = a.IntN(3) == 0, a.IntN(2) == 0, pick(a, nil, nil, nil, new(false))
		})
	case n == 14:
		a.write("layers/size.yaml", pick(a, plantest.Gone, fmt.Sprintf("{precedence: 200, match: {project: %s}, service: {port: 80}}", key.Project)))
	case n == 15:
		a.write("sorsa.yaml", fmt.Sprintf("{deletionLimit: %d, allowDelete: [%s], organizations: {acme: {disabled: %t}}}",
			a.IntN(3), pick(a, "", key.String(), key.Project+"/*"), a.IntN(3) == 0))
	case n == 16:
		a.write("projects/"+key.Project+"/project.yaml", pick(a, plantest.Gone, "organization: acme"))
	case !careless:
	case n < 19:
		a.write(path, pick(a, "{name: [", "", fmt.Sprintf("{name: %s, service: {image: app, port: 0}}", key.Name)))
	default:
		a.write("layers/size.yaml", pick(a, "{", fmt.Sprintf("{precedence: 200, match: {project: %s}, service: {port: 0}}", key.Project)))
	}
}

type outcome struct {
	Kinds    map[string][]state.Kind
	Digests  map[string]string
	Problems []manifest.Problem
}

func recorded(f *follower, decided state.Plan) outcome {
	o := outcome{Kinds: map[string][]state.Kind{}, Digests: map[string]string{}, Problems: decided.Problems}
	for _, c := range decided.Changes {
		if len(c.Kinds) > 0 {
			o.Kinds[c.Key.String()] = c.Kinds
			if service := f.state.Service(c.Key); service.InGit() {
				o.Digests[c.Key.String()] = service.Asked.Digest
			}
		}
	}
	return o
}

func predicted(p *plan.Plan) outcome {
	o := outcome{Kinds: map[string][]state.Kind{}, Digests: map[string]string{}, Problems: p.Problems}
	for _, service := range p.Services {
		if len(service.Kinds) > 0 {
			o.Kinds[service.Key().String()] = service.Kinds
			if service.Digest != "" {
				o.Digests[service.Key().String()] = service.Digest
			}
		}
	}
	return o
}

func TestPlanEqualsWhatRecordingDoes(t *testing.T) {
	seen := map[state.Kind]int{}
	for seed := range uint64(16) {
		a := &author{Rand: rand.New(rand.NewPCG(seed, 0)), tree: plantest.Tree{}, entries: map[string]map[string]entry{}}
		f := &follower{resolver: resolve.New(resolve.DefaultEnvironment), state: state.New()}
		f.record(t, nil)
		for step := range 40 {
			base, wasHalted := a.tree, f.halted
			live, plain := f.live()
			if key := a.key(); a.IntN(8) == 0 && !f.halted && f.state.Service(key).InGit() && f.state.Service(key).Fault == nil {
				a.editEntry(key, func(e *entry) { e.RestartedAt = fmt.Sprint("step ", step) })
			} else {
				for range 1 + a.IntN(4) {
					a.mutate(seed%2 == 0)
				}
			}
			changes := a.tree.Since(base)
			want := recorded(f, f.record(t, changes))
			if wasHalted && !f.halted {
				continue // neither the base nor a status tells the settings from before the halt
			}
			for _, known := range slices.Compact([]*plan.Live{live, map[bool]*plan.Live{false: live}[plain]}) {
				got := compute(t, base, a.tree, plan.Options{Environment: resolve.DefaultEnvironment, Live: known})
				if diff := cmp.Diff(want, predicted(got), cmpopts.EquateEmpty()); diff != "" {
					t.Fatalf("seed %d, step %d, journal asked %t (-recorded +planned):\n%s\nthe change:\n%s", seed, step, known != nil, diff, cmp.Diff(base, a.tree))
				}
				for _, service := range got.Services {
					if want := f.state.Service(service.Key()).Generation; service.Generation != 0 && service.Generation != want {
						t.Fatalf("seed %d, step %d: %s is planned at generation %d, and recorded at %d", seed, step, service.Key(), service.Generation, want)
					}
					for _, kind := range service.Kinds {
						seen[kind]++
					}
				}
			}
			f.operate(a.key(), pick(a, state.Ready, state.Failed))
		}
	}
	if len(seen) != 12 {
		t.Errorf("the commits did not cause all 12 kinds of change: %v", seen)
	}
}
