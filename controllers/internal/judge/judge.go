// Package judge follows each running canary: it reads Prometheus, records every look and every
// step's outcome, and extends the time for which the canary may serve. Its evidence is only in
// memory, so after a restart the step begins again. If it stops, the canary's time runs out.
package judge

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sorsa-gitops/sorsa/controllers/internal/cluster"
	"github.com/sorsa-gitops/sorsa/controllers/internal/wake"
	"github.com/sorsa-gitops/sorsa/internal/core/canary"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/projection"
	"github.com/sorsa-gitops/sorsa/internal/core/series"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/resource"
	"github.com/sorsa-gitops/sorsa/internal/statestore"
)

const (
	// concurrentLooks bounds the load on Prometheus.
	concurrentLooks = 16
	// startPoll is how often to ask whether the journal has caught up with Git.
	startPoll = time.Second

	noPrometheus = "sorsa has no Prometheus to judge it by: run it with --prometheus-url, or remove release.canary"
)

// Judge reads the cluster and Prometheus, and writes only to the journal.
type Judge struct {
	Store *statestore.Store
	// Samples answers a query for a range. It is nil if there is no Prometheus.
	Samples func(ctx context.Context, query string) ([]series.Series, error)
	// Now reads a clock that never steps.
	Now func() time.Time
}

// Memory is what is known of one canary beyond the journal.
type Memory struct {
	began uint64
	judge *canary.Judge
	meter *canary.Meter
	// due is the time of the next look.
	due time.Time
}

// Run judges until the session ends.
func (j Judge) Run(session *cluster.Session) error {
	ctx := session.Context()
	queue := wake.NewQueue(ctx, j.Store)
	err := session.Watch(func(key manifest.Key, _ bool) {
		if j.Store.Service(key).CanaryRuns() {
			queue.Add(key)
		}
	})
	if err != nil || !wake.AwaitComparison(ctx, j.Store) {
		return err
	}
	for _, service := range j.Store.Services((*state.Service).CanaryRuns) {
		queue.Add(service.Key)
	}
	memories := map[manifest.Key]*Memory{}
	return queue.Serve(func(keys []manifest.Key) error {
		var turns errgroup.Group
		turns.SetLimit(concurrentLooks)
		taken := map[manifest.Key]bool{}
		for _, key := range keys {
			switch {
			case !j.Store.Service(key).CanaryRuns():
				delete(memories, key)
				continue
			case taken[key]: // it was queued again while the batch was being filled
				continue
			case memories[key] == nil:
				memories[key] = &Memory{}
			}
			memory := memories[key]
			taken[key] = true
			turns.Go(func() error {
				again, err := j.Turn(ctx, session.Target, key, session.Live(key), memory)
				queue.AddAt(key, again)
				return err
			})
		}
		return turns.Wait()
	})
}

// Turn records what a resource, which may be nil, says of a service's canary, and takes a look
// if one is due. It returns the time of the next turn even if nothing changes, or zero.
func (j Judge) Turn(ctx context.Context, target projection.Target, key manifest.Key, live *resource.AnkkaService, memory *Memory) (time.Time, error) {
	service, now := j.Store.Service(key), j.Now()
	if !service.CanaryIsJudged() {
		*memory = Memory{}
		return time.Time{}, nil
	}
	if !j.Store.Live().Fresh {
		return now.Add(startPoll), nil // nothing is written to the cluster yet
	}
	c := service.Canary
	if memory.began != c.Began {
		*memory = Memory{began: c.Began, judge: canary.NewJudge(c.Rules, c.Step, service.Asked.Service.RolloutDeadline()), meter: canary.NewMeter(c.Rules)}
	}
	sight := target.SeeCanary(service, live)
	if sight.Verdict == "" && sight.MayServe && j.Samples == nil {
		sight.Verdict, sight.Reason = canary.Failed, noPrometheus
	}
	var reading *canary.Reading
	if sight.Verdict == "" && !now.Before(memory.due) {
		memory.due, reading = now.Add(c.Rules.Interval.Length()), new(j.read(ctx, target.Namespace(key.Project), c.Rules, sight, memory.meter))
	}
	if ctx.Err() != nil {
		return time.Time{}, nil //nolint:nilerr // the session has ended, which is no fault of Prometheus
	}
	return memory.due, j.Store.Update(func(tx *statestore.Tx) {
		if current := tx.State.Service(key); !current.CanaryIsJudged() || current.Canary.Began != c.Began {
			*memory = Memory{}
			return
		}
		var outcome *canary.Outcome
		if sight.Verdict != "" {
			outcome = memory.judge.End(tx.Now, sight.Verdict, sight.Reason)
		} else if reading != nil {
			var look canary.Look
			look, outcome = memory.judge.Look(tx.Now, *reading)
			tx.Record(state.CanaryLooked{Key: key, Began: c.Began, Look: look})
		}
		if outcome != nil {
			tx.Record(state.CanaryAssessed{Key: key, Began: c.Began, Outcome: *outcome})
		}
		if event := tx.State.Service(key).ExtendCanary(tx.Now); event != nil && sight.MayServe {
			tx.Record(event)
		}
	})
}

// read returns what was counted since the last look.
func (j Judge) read(ctx context.Context, namespace string, rules *manifest.Canary, sight projection.Sight, meter *canary.Meter) (reading canary.Reading) {
	defer func() { reading.Pending = sight.Reason }()
	if sight.Status == nil {
		return canary.Reading{Skipped: "the canary has no pod"}
	}
	probe, err := canary.NewProbe(rules, namespace, sight.Status)
	if err != nil {
		return canary.Reading{Skipped: err.Error()}
	}
	var answers [][]series.Series
	for _, query := range probe.Queries() {
		answer, err := j.Samples(ctx, query)
		if err != nil {
			return canary.Reading{Skipped: "Prometheus did not answer (" + err.Error() + ") the query " + query}
		}
		answers = append(answers, answer)
	}
	return meter.Read(probe, answers)
}
