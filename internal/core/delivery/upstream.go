package delivery

import (
	"fmt"
	"slices"
	"time"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/phrase"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
)

// Question is what a wanted change needs to know of the environment that this one comes after.
type Question struct {
	Key         manifest.Key
	Environment string
	// Image must have baked there. So must the version that Proof names, if it is set.
	Image, Proof string
	// Digest is the version that Git now gives the service there.
	Digest string
	// Recovery says that the change is one of those that fill an empty cluster.
	Recovery bool
}

// Answer is what upstream said. It counts only for the very question that was asked.
type Answer struct {
	Question Question
	Hold     Hold
}

// QuestionOf returns what a service's wanted change must ask upstream, if anything.
func QuestionOf(policy manifest.Policy, service *state.Service) (q Question, asks bool) {
	wanted, upstream := service.Wanted, service.Upstream
	if policy.After == "" || wanted == nil || wanted.Content == nil || upstream != nil && upstream.Absent {
		return Question{}, false
	}
	proof := wanted.Proof
	if proof == "" && upstream.Version() == wanted.Content.Digest {
		proof = upstream.Version() // upstream was given this very version in an earlier commit
	}
	return Question{
		Key: service.Key, Environment: policy.After, Image: wanted.Content.Service.Image, Proof: proof, Digest: upstream.Version(), Recovery: wanted.Recovery,
	}, true
}

// upstream lets a change go only on an answer that proves it. Silence is never proof.
func (g *Gate) upstream(service *state.Service) Hold {
	q, asks := QuestionOf(g.policy, service)
	switch answer := g.outside.Answer(service.Key); {
	case !asks:
		return Hold{}
	case q.Digest == "":
		return q.blocked("has invalid files there")
	case answer.Question == q:
		return answer.Hold
	case service.Wanted.Blocked.For == state.ForUpstream:
		return Hold{Wait: service.Wanted.Blocked, Blocked: true} // a restart alone mends nothing
	default:
		return q.Unanswered("it has not answered yet").Hold
	}
}

// Unanswered is the answer while upstream cannot be asked.
func (q Question) Unanswered(why string) Answer {
	return Answer{q, waitFor(state.ForUpstream, fmt.Sprintf("waiting for %s: %s", q.Environment, why))}
}

func (q Question) waiting(format string, args ...any) Hold {
	return q.Unanswered(q.Key.Name + " " + fmt.Sprintf(format, args...)).Hold
}

func (q Question) blocked(what string) Hold {
	return blockedBy(state.ForUpstream, fmt.Sprintf("blocked by %s: %s %s", q.Environment, q.Key.Name, what))
}

// Evidence is what upstream says of a service.
type Evidence struct {
	// Status is nil if it is not listed there.
	Status *state.Status
	// History is newest first. Pruned says that it may lack old versions.
	History []state.HistoryEntry
	Pruned  bool
}

// Judge answers a question. lastReady is the version that was last Ready in this environment, or nil.
func (q Question) Judge(evidence Evidence, lastReady *state.Content, now time.Time) Answer {
	status, history := evidence.Status, evidence.History
	if status == nil {
		return Answer{q, q.waiting("is not there yet")}
	}
	image := outcomeOf(history, func(e state.HistoryEntry) bool { return e.Image == q.Image })
	if slices.ContainsFunc(history, func(e state.HistoryEntry) bool { return e.Image == q.Image && e.Outcome == state.OutcomeReady }) {
		image = state.OutcomeReady // another version's failure says nothing against an image that has baked
	}
	// Upstream may have pruned its record of an image that it left long ago. One that runs here needs no second proof.
	if evidence.Pruned && status.AskedImage != q.Image && lastReady != nil && lastReady.Service.Image == q.Image {
		image = state.OutcomeReady
	}
	version := state.OutcomeReady
	if q.Proof != "" {
		// A version that was replaced before it had an outcome is proven by the one that took its place.
		if version = outcomeOfVersion(status, history, q.Proof); version == "" {
			version = outcomeOfVersion(status, history, q.Digest)
		}
	}
	retrying := status.Digest == q.Digest && (status.Bake != nil || status.Waiting != nil) && (q.Proof == "" || q.Proof == q.Digest)
	// An empty cluster does not wait for an image that upstream has moved on from, and knows nothing against.
	movedOn := q.Recovery && status.Digest == q.Digest && status.AskedImage != q.Image && (image == "" || image == state.OutcomeReady)
	switch {
	case image == state.OutcomeReady && version == state.OutcomeReady, movedOn:
		return Answer{Question: q}
	case version == state.OutcomeRolledBack, version == state.OutcomeReady && image == state.OutcomeRolledBack && !retrying:
		return Answer{q, q.blocked("was rolled back there")}
	case version != "" && version != state.OutcomeReady, version == state.OutcomeReady && image != "" && !retrying:
		return Answer{q, q.blocked("failed there")}
	default:
		return Answer{q, q.progress(evidence, now)}
	}
}

// outcomeOf returns how the newest generation that matches ended, of those that say something of their version.
func outcomeOf(history []state.HistoryEntry, matches func(state.HistoryEntry) bool) state.Outcome {
	for _, entry := range history {
		if matches(entry) && entry.Judges() {
			return entry.Outcome
		}
	}
	return ""
}

func outcomeOfVersion(status *state.Status, history []state.HistoryEntry, digest string) state.Outcome {
	// The status knows of a rollback even if the journal that made it was lost.
	if status.RolledBack && status.Digest == digest && status.Waiting == nil {
		return state.OutcomeRolledBack
	}
	return outcomeOf(history, func(e state.HistoryEntry) bool { return e.Digest == digest })
}

// progress says how far upstream is with a version that has not failed there.
func (q Question) progress(evidence Evidence, now time.Time) Hold {
	status := evidence.Status
	switch bake, waiting := status.Bake, status.Waiting; {
	case status.Digest != q.Digest:
		return q.waiting("does not have this version there yet")
	case waiting != nil && waiting.Blocked:
		return q.blocked("is not released there: " + waiting.Reason)
	case waiting != nil:
		return q.waiting("is not released there yet")
	case status.Paused || status.Suspended:
		return q.waiting("is paused there")
	case status.Image != q.Image && evidence.Pruned:
		return q.waiting("has never baked the image %s there, or the record of that is pruned", q.Image)
	case status.Image != q.Image:
		return q.waiting("has never baked the image %s there", q.Image)
	case bake != nil && bake.Until != nil:
		length := time.Duration(bake.Seconds * float64(time.Second))
		return q.waiting("has baked %s, until %s", fraction(length-bake.Until.Sub(now), length), phrase.Clock(*bake.Until))
	default:
		return q.waiting("is not Ready there yet")
	}
}

// fraction writes "12 of 30 min". The two clocks may differ, so the part is kept within the whole.
func fraction(part, whole time.Duration) string {
	unit, name := time.Minute, "min"
	if whole < 2*time.Minute {
		unit, name = time.Second, "s"
	}
	return fmt.Sprintf("%d of %d %s", min(max(part, 0), whole)/unit, whole/unit, name)
}
