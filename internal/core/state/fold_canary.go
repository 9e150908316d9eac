package state

import (
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/sorsa-gitops/sorsa/internal/core/canary"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
)

// CanaryExtended says until when a canary may serve. The first one starts it.
type CanaryExtended struct {
	Key   manifest.Key `json:"key"`
	Began uint64       `json:"began"`
	Until time.Time    `json:"until"`
}

// CanaryLooked is what was counted of a canary and its stable in one interval.
type CanaryLooked struct {
	Key   manifest.Key `json:"key"`
	Began uint64       `json:"began"`
	Look  canary.Look  `json:"look"`
}

// CanaryAssessed is the outcome of a canary's step, with the counts behind it. A failure rolls the generation
// back. Any other outcome leads to the next step or, if it is the last or Skipped, to the generation's rollout.
type CanaryAssessed struct {
	Key     manifest.Key   `json:"key"`
	Began   uint64         `json:"began"`
	Outcome canary.Outcome `json:"outcome"`
}

// beginCanary follows the release of a generation. Before is the service while the change still waited.
func (f *fold) beginCanary(service, before *Service) {
	stable := before.AsStable()
	if service.Release.Canary == nil || !before.Unreleased && stable.Content().Digest == service.Asked.Digest {
		return
	}
	service.Stable = stable.Content()
	f.restartCanary(service, Beside{stable.Generation, stable.Restarts, stable.RestartedAt, stable.Baking()})
	switch {
	case before.Unreleased:
		f.skipCanary(service, "it is the first deployment")
	case service.Bake.Return:
		f.skipCanary(service, "it returns to a version that had baked")
	case service.Bake.Exempt:
		f.skipCanary(service, "it is urgent")
	case service.Stopped():
		f.skipCanary(service, "the service is paused")
	}
}

// restartCanary puts a canary at its first step, under the rules that Git now has.
func (f *fold) restartCanary(service *Service, beside Beside) {
	rules := service.Release.Canary
	c := &Canary{Began: f.stamp.Sequence, Rules: rules, Beside: beside, Summary: canary.Summary{
		Generation: service.Generation, Digest: service.Asked.Digest, Verdict: canary.Running,
		Steps: rules.Steps, Step: 1, Weight: rules.Steps[0], Outcomes: []canary.Outcome{},
	}}
	c.Reason, service.Canary = c.progress(canary.Look{}), c
}

// followCanary follows what a change does to a canary. While a newer version waits, Git's rules are for that one.
func (f *fold) followCanary(service, before *Service) {
	switch {
	case service.Generation != before.Generation || !service.Deployed() || service.Unreleased:
		service.Canary, service.Stable = nil, nil
	case !service.CanaryRuns() || service.Wanted != nil:
	case service.Bake.Exempt:
		f.skipCanary(service, "it is urgent")
	case service.Release.Canary == nil:
		f.skipCanary(service, "Git no longer asks for one")
	case !reflect.DeepEqual(service.Release.Canary, service.Canary.Rules):
		f.restartCanary(service, service.Canary.Beside)
		f.revise(service)
	}
}

func (f *fold) skipCanary(service *Service, reason string) {
	f.assess(service, canary.Outcome{At: f.stamp.Time, Step: service.Canary.Step, Weight: service.Canary.Weight, Verdict: canary.Skipped, Reason: reason})
}

// editCanary changes a service whose canary is the one that an event names, and is still running.
func (f *fold) editCanary(key manifest.Key, began uint64, change func(*Service)) {
	if service := f.state.Service(key); service.CanaryRuns() && service.Canary.Began == began {
		f.edit(key, func(service *Service) {
			service.Canary = new(*service.Canary)
			change(service)
		})
	}
}

func (e CanaryExtended) fold(f *fold) {
	f.editCanary(e.Key, e.Began, func(service *Service) {
		service.Canary.Until = e.Until
		f.revise(service)
	})
}

func (e CanaryLooked) fold(f *fold) {
	before, moments := f.state.Service(e.Key).Canary, len(f.effects.Moments)
	f.editCanary(e.Key, e.Began, func(service *Service) {
		c := service.Canary
		f.effects.Looks = append(f.effects.Looks, Of[CanaryLook]{e.Key, CanaryLook{c.Looks, e.Look}})
		if c.Looks, c.Stalled = c.Looks+1, c.Stalled+1; e.Look.Note == "" {
			c.Stalled, c.Moving = 0, true
		}
		c.Sides = c.Plus(e.Look.Sides)
		c.Reason = c.progress(e.Look)
		// The steps use up no deadline. But one still comes if the looks stop.
		for i, a := range service.Awaited {
			service.Awaited[i].Deadline = f.stamp.Time.Add(c.Rules.Interval.Length() + a.Timeout)
		}
	})
	if after := f.state.Service(e.Key).Canary; after != before && after.Topic() == before.Topic() {
		f.effects.Moments = f.effects.Moments[:moments] // new counts alone would crowd the service's timeline
	}
}

func (e CanaryAssessed) fold(f *fold) {
	f.editCanary(e.Key, e.Began, func(service *Service) { f.assess(service, e.Outcome) })
}

// assess ends a canary's step.
func (f *fold) assess(service *Service, outcome canary.Outcome) {
	c := new(*service.Canary)
	service.Canary, c.Outcomes = c, append(slices.Clip(c.Outcomes), outcome)
	f.revise(service)
	if goesOn := outcome.Verdict == canary.Passed || outcome.Verdict == canary.Unproven; goesOn && c.Step < len(c.Steps) {
		c.Step, c.Weight, c.Moving = c.Step+1, c.Steps[c.Step], false
		c.Reason = c.progress(canary.Look{})
		return
	}
	back := service.Stable
	if safe, _ := service.SafeVersion(); c.Beside.Unbaked && safe != nil {
		back = safe // as from any failure, the way back is to a version that has baked
	}
	service.Stable, c.Verdict, c.Reason = nil, outcome.Verdict, c.conclusion(outcome)
	c.Rules, c.Beside = nil, Beside{}
	if outcome.Verdict == canary.Failed {
		f.returnTo(service, &Rollback{To: back, Reason: c.Reason})
		return
	}
	f.restartDeadlines(service)
	f.noteCaveat(service)
}

// noteCaveat has the commits that wait for a generation say, when they succeed, that its canary proved nothing.
func (f *fold) noteCaveat(service *Service) {
	if service.caveat() == "" {
		return
	}
	for _, a := range service.Awaited {
		for _, number := range []uint64{a.Commit, a.CoveredBy} {
			if commit := f.commit(number); commit != nil && released(a) {
				// A line has room for one. A canary that was never tried is the lesser news.
				if commit.Note == "" || service.Canary.inconclusive() && strings.Contains(commit.Note, noCanary) {
					commit.Note = service.Key.Name + ": " + service.caveat()
				}
			}
		}
	}
}
