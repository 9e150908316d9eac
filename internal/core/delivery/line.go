package delivery

import (
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/sorsa-gitops/sorsa/internal/core/phrase"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
)

// Line says in a few words what a pending commit waits for.
type Line struct {
	Text string
	// For is empty while the commit only waits for released services.
	For state.Cause
	// Topic changes with the reason or the wave, and not with the counts in Text. It tells when to say the line again.
	Topic string
}

// bakedSoFar matches what fraction writes.
var bakedSoFar = regexp.MustCompile(`\d+ of \d+ (min|s)`)

// Line describes a commit by its services that wait or bake. It is zero if none does.
func (g *Gate) Line(commit uint64) Line {
	var held, baking []*state.Service
	var first Hold
	var place state.Place
	rank := func(h Hold) int { return slices.Index(state.Causes(), h.For) }
	for _, service := range g.state.Underway(commit) {
		i := slices.IndexFunc(service.Awaited, func(a state.Awaited) bool {
			return (a.Commit == commit || a.CoveredBy == commit) && a.State == state.Pending
		})
		switch hold := g.Hold(service); {
		case i < 0:
		case !service.Awaited[i].Waiting:
			if service.Baking() {
				baking, place = append(baking, service), newer(place, service.Place)
			}
		case hold.For == state.ForWave && service.Wanted.Place.Rollout == 0: // it is about to get one
		case hold.For != "":
			if held, place = append(held, service), newer(place, service.Wanted.Place); first.IsZero() || rank(hold) < rank(first) {
				first = hold
			}
		}
	}

	line := Line{For: first.For}
	rollout := g.state.Rollout(place.Rollout)
	total := rollout.Total()
	inWaves := g.inWaves() && place.Waves > 1 && total.Released() > 0
	switch {
	case first.For == state.ForFreeze || first.For == state.ForWindow:
		line.Text, line.Topic = first.Reason+"; "+waitCount(len(held)), first.Reason
	case len(baking) > 0 && (inWaves || first.IsZero()):
		line.Text, line.Topic = progress(baking, inWaves)
	default:
		line.Text, line.Topic = first.Reason, bakedSoFar.ReplaceAllString(first.Reason, "")
	}
	if inWaves && line.Text != "" {
		line.Topic += fmt.Sprint(" in wave ", rollout.Current())
		line.Text = fmt.Sprintf("wave %d of %d: %d of %d released; %s", rollout.Current(), place.Waves, total.Released(), total.Released()+total.Waiting, line.Text)
	}
	return line
}

func newer(a, b state.Place) state.Place {
	if b.Rollout > a.Rollout {
		return b
	}
	return a
}

func waitCount(n int) string {
	if n == 1 {
		return "1 service waits"
	}
	return fmt.Sprintf("%d services wait", n)
}

// progress describes released services. It is "" where there is no more to say than that they are not Ready yet.
func progress(baking []*state.Service, inWaves bool) (text, topic string) {
	if i := slices.IndexFunc(baking, (*state.Service).CanaryIsJudged); i >= 0 {
		return baking[i].Key.Name + ": " + baking[i].Canary.Reason, baking[i].Key.String() + baking[i].Canary.Topic()
	}
	var ends time.Time
	for _, service := range baking {
		switch end := service.Bake.Ends(); {
		case service.Stopped():
			return service.Key.Name + " is paused", "paused"
		case end.IsZero() && service.Bake.WasReady:
			return "the bake of " + service.Key.Name + " has stopped until it is seen Ready again", "stopped"
		case end.IsZero() && inWaves:
			return "waiting for " + service.Key.Name + " to be Ready", "rolling"
		case end.IsZero():
			return "", ""
		case end.After(ends):
			ends = end
		}
	}
	text = "baking until " + phrase.Clock(ends)
	return text, text
}
