package simulation

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/sorsa-gitops/sorsa/controllers/internal/judge"
	"github.com/sorsa-gitops/sorsa/controllers/internal/observer"
	"github.com/sorsa-gitops/sorsa/controllers/internal/projector"
	"github.com/sorsa-gitops/sorsa/controllers/internal/recorder"
	"github.com/sorsa-gitops/sorsa/controllers/internal/releaser"
	"github.com/sorsa-gitops/sorsa/internal/api"
	"github.com/sorsa-gitops/sorsa/internal/core/decide"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/projection"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/resource"
	"github.com/sorsa-gitops/sorsa/internal/statestore"
	"github.com/sorsa-gitops/sorsa/journal"
)

var quiet = slog.New(slog.DiscardHandler)

// gateLoop runs the releaser as its queue would: only for what has woken it, so that a missed wake shows.
type gateLoop struct {
	releaser.Releaser
	woken map[manifest.Key]bool
	again time.Time
}

func newGateLoop(store *statestore.Store) *gateLoop {
	g := &gateLoop{woken: map[manifest.Key]bool{{}: true}}
	g.Releaser = releaser.Releaser{Store: store, Logger: quiet, Wake: func(key manifest.Key) { g.woken[key] = true }}
	store.Watch(func(effects *state.Effects) {
		for key := range effects.Services {
			g.Wake(key)
		}
		if effects.Summary {
			g.Wake(manifest.Key{})
		}
	})
	return g
}

// run makes passes until none is due.
func (g *gateLoop) run(now time.Time) (err error) {
	if !g.again.IsZero() && !now.Before(g.again) {
		g.Wake(manifest.Key{})
	}
	for len(g.woken) > 0 && err == nil {
		keys := slices.SortedFunc(maps.Keys(g.woken), manifest.Key.Compare)
		clear(g.woken)
		err = g.Store.Update(func(tx *statestore.Tx) {
			// A timer is set by the wall clock, and then runs by the steady one.
			if g.again = g.Pass(tx, keys); !g.again.IsZero() {
				g.again = now.Add(g.again.Sub(tx.Now))
			}
		})
	}
	return err
}

// storeAPI answers an Asker as a control plane's API would.
type storeAPI func() *statestore.Store

var errRefused = errors.New("connection refused")

func (s storeAPI) Status(context.Context) (*api.Status, error) {
	if s() == nil {
		return nil, errRefused
	}
	return &api.Status{Source: s().Summary().Source, Sequence: s().Journal().Sequence()}, nil
}

func (s storeAPI) Services(_ context.Context, project string) ([]api.Service, error) {
	return s().Statuses(project), nil
}

func (s storeAPI) History(_ context.Context, key manifest.Key, limit int) ([]api.HistoryEntry, error) {
	return s().History(key, limit)
}

// plane is one control plane of a transcript, with a prompt cache and a prompt operator.
type plane struct {
	*story
	name, environment string
	scope             manifest.Scope
	cluster           *cluster
	journal           *journal.Journal
	backup            []byte

	// What follows dies with the process. The store is nil while that is down.
	store    *statestore.Store
	recorder *recorder.Recorder
	gate     *gateLoop
	asker    *releaser.Asker
	memory   map[manifest.Key]projection.Memory
	evidence map[manifest.Key]*judge.Memory
	// timers holds when the observer, the judge or the timekeeper next wants to run.
	timers []time.Time
}

func (p *plane) openJournal(backup []byte) {
	options := journal.Options{FS: vfs.NewMem()}
	p.closeJournal()
	if backup != nil {
		p.must(journal.Restore("journal", bytes.NewReader(backup), options))
	}
	var err error
	p.journal, err = journal.Open("journal", options)
	p.must(err)
}

func (p *plane) closeJournal() {
	if p.journal != nil {
		_, err := statestore.Verify(p.journal)
		p.must(errors.Join(err, p.journal.Close()))
	}
}

func (p *plane) clock() time.Time { return p.now }

func (p *plane) observer() observer.Observer {
	return observer.Observer{Store: p.store, FailureGrace: failureGrace, OperatorProblem: func(string) string { return "" }}
}

func (p *plane) start() {
	var err error
	p.store, err = statestore.OpenWith(p.journal, statestore.Clock{Wall: p.clock, Steady: p.clock})
	p.must(err)
	source := state.Source{Path: ".", Environment: p.environment}
	p.must(p.store.Follow(source, false))
	p.recorder = &recorder.Recorder{Git: &p.git, Store: p.store, Source: source, Scope: p.scope, Logger: quiet, FetchFailed: func() {}}
	p.gate, p.memory = newGateLoop(p.store), map[manifest.Key]projection.Memory{}
	p.evidence = map[manifest.Key]*judge.Memory{}
	p.store.ServeGate(func(key manifest.Key) *resource.AnkkaService { return p.cluster.resources[key] }, p.gate.Wake)
	p.asker = &releaser.Asker{Store: p.store, Logger: quiet}
	if upstream := p.planes["staging"]; upstream != nil {
		p.asker.Upstream = storeAPI(func() *statestore.Store { return upstream.store })
	}
	p.must(p.store.Update(func(tx *statestore.Tx) {
		for key := range p.cluster.resources {
			p.observer().FirstLook(tx, target, key, p.cluster.resources[key])
		}
	}))
	p.store.SetLive(func(live *statestore.Live) { live.Watching = true })
}

func (p *plane) keys() []manifest.Key {
	keys := slices.Collect(maps.Keys(p.cluster.resources))
	for _, service := range p.store.Services((*state.Service).Listed) {
		keys = append(keys, service.Key)
	}
	slices.SortFunc(keys, manifest.Key.Compare)
	return slices.Compact(keys)
}

// turn runs every loop once, and reports whether any did something.
func (p *plane) turn() (moved bool) {
	if p.store == nil || p.git.tip == nil {
		return false
	}
	before := p.journal.Sequence()
	p.must(p.recorder.Poll(context.Background()))
	p.timers = nil
	for _, key := range p.keys() {
		if !p.scope.Has(key.Project) {
			p.gate.Wake(key)
			continue
		}
		moved = p.project(key) || moved
		p.operate(p.cluster, key)
		p.must(p.store.Update(func(tx *statestore.Tx) {
			again := p.observer().Observe(tx, target, key, p.cluster.resources[key])
			service := tx.State.Service(key)
			events, deadline := decide.Expire(service, p.store.Obstacle(tx.State, service), tx.Now)
			tx.Record(events...)
			p.timers = append(p.timers, again, deadline)
		}))
		p.evidence[key] = cmp.Or(p.evidence[key], &judge.Memory{})
		again, err := p.prometheus.judge(p.store, p.cluster, p.clock).Turn(context.Background(), target, key, p.cluster.resources[key], p.evidence[key])
		p.must(err)
		p.timers = append(p.timers, again)
	}
	p.asker.Ask(context.Background())
	p.must(p.gate.run(p.now))
	return moved || p.journal.Sequence() != before
}

func (p *plane) project(key manifest.Key) (acted bool) {
	decider, memory := projector.Decider{Store: p.store, Target: target, Grace: failureGrace, Now: p.clock}, p.memory[key]
	defer func() { p.memory[key] = memory }()
	live := p.cluster.resources[key]
	service, move, err := decider.Next(key, live, &memory)
	p.must(err)
	switch {
	case move.Delete:
		p.say("deleted %s", key)
		p.cluster.delete(key)
	case move.Write != nil:
		p.cluster.apply(key, move.Write)
		if spec := move.Write.Spec; live == nil || p.cluster.resources[key].Generation != live.Generation && !extends(live.Spec, spec) {
			p.say("wrote %s generation %d: %s", key, spec.Generation, describeSpec(spec))
		}
	default:
		return false
	}
	p.must(decider.Done(service, move, projection.Attempt{Stored: p.cluster.resources[key]}, &memory))
	return true
}

// extends reports whether a write only gives a canary more time.
func extends(before, after resource.Spec) bool {
	return after.Canary != nil && before.Generation == after.Generation && describeSpec(before) == describeSpec(after)
}

func describeSpec(spec resource.Spec) string {
	text := spec.Image
	for _, variable := range spec.Env {
		text += " " + variable.Name
	}
	if spec.Paused {
		text += ", paused"
	}
	if spec.Restarts > 0 {
		text += fmt.Sprint(", restart ", spec.Restarts)
	}
	if c := spec.Canary; c != nil {
		text += fmt.Sprintf(", and a canary of generation %d at %d%%: %s", c.Spec.Generation, c.Weight, describeSpec(c.Spec))
	}
	return text
}

func (p *plane) say(format string, args ...any) {
	prefix := p.now.Format("Mon 15:04:05 ")
	if len(p.planes) > 1 {
		prefix += p.name + ": "
	}
	fmt.Fprintln(&p.out, prefix+fmt.Sprintf(format, args...))
}
