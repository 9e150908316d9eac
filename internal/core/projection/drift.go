package projection

import (
	"fmt"
	"strings"
	"time"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

const (
	// An edit within contestWindow of the last repair is another round of the same contest.
	contestWindow = time.Minute
	// rivalRounds is how many edits it takes for their author to count as a rival.
	rivalRounds = 5
	// firstRepairWait doubles with each round. It is short, so that a person's second edit is undone as quickly as the first.
	firstRepairWait = 10 * time.Millisecond
	// A rival has gone when a repair has lasted twice as long as the one before, and at least minCalm.
	minCalm = 10 * time.Second
)

// contest is a run of edits to one revision of a resource, each undone by a repair.
type contest struct {
	rounds int
	// open says that the last edit has yet to be repaired.
	open   bool
	repair backoff
	// lasted is how long the previous repair did.
	lasted time.Duration
	// edit identifies the last edit, so that a repeat of it is not recorded.
	edit string
	// rival is the obstacle, from rivalRounds on.
	rival string
}

// edited counts an edit, and reports whether it deserves an entry in the history.
func (c *contest) edited(now time.Time, drift state.DriftRepaired, intent, live *resource.AnkkaService) bool {
	if c.open {
		return false
	}
	if c.lasted = now.Sub(c.repair.last); c.lasted > contestWindow {
		*c = contest{}
	}
	edit := drift.By + drift.Detail
	if live != nil {
		edit += fingerprint(live.Spec)
	}
	repeat := edit == c.edit
	c.rounds, c.open, c.edit = c.rounds+1, true, edit
	if c.rounds == rivalRounds {
		c.rival = clip(fmt.Sprintf("%s keeps undoing sorsa's writes (%s), so repairs are slowed", rivalName(intent, live), drift.Detail))
	}
	return !repeat && c.rival == ""
}

// rivalName names who made a resource differ from its intent. Every sorsa writes under
// the same field manager, so another one shows only by the commit that it stamps.
func rivalName(intent, live *resource.AnkkaService) string {
	if live == nil {
		return "something"
	}
	editor, commit := Editor(live), live.Annotations[AnnotationCommit]
	restamped := commit != "" && (commit != intent.Annotations[AnnotationCommit] || live.Spec.Generation != intent.Spec.Generation)
	switch {
	case restamped && editor == "":
		return "another sorsa, at commit " + state.Short(commit) + ","
	case restamped:
		return "another writer, " + editor + " or a sorsa at commit " + state.Short(commit) + ","
	case editor != "":
		return "another writer, " + editor + ","
	default: // one that only removes fields leaves no name
		return "another writer"
	}
}

func (c *contest) repaired(now time.Time) {
	if c.open {
		c.open, c.repair = false, c.repair.next(now, firstRepairWait)
	}
}

// repair returns a move that undoes an edit, once the contest allows it.
func (s *Situation) repair(move Move) Move {
	if contest := s.Memory.contest; contest.open {
		move.obstacle = obstacle{reason: contest.rival, definite: true}
		return s.postpone(move, contest.repair)
	}
	return move
}

// rest is the move for a resource that is what it should be. A rival is named until it has kept away for a while.
func (s *Situation) rest() Move {
	contest := &s.Memory.contest
	contest.repaired(s.Now)
	if contest.rival != "" {
		if calm := contest.repair.last.Add(min(max(2*contest.lasted, minCalm), contestWindow)); s.Now.Before(calm) {
			return Move{obstacle: obstacle{reason: contest.rival, definite: true}, Again: calm}
		}
		contest.rival, contest.rounds = "", 0
	}
	return Move{unobstructed: true}
}

// driftedUnwatched reports whether a resource had this very intent once, and lost it while nobody watched.
func driftedUnwatched(service *state.Service, intent, live *resource.AnkkaService) bool {
	wasReported := service.Report != nil && service.ReportedOn == service.Generation
	if live == nil {
		return wasReported
	}
	// With no editor and no report to show otherwise, the difference may be admission's.
	if service.Blocked != "" || !wasReported && Editor(live) == "" {
		return false
	}
	// What a newer CRD newly takes is no one's edit.
	spec := live.Spec
	spec.Database, spec.ProvisionBroker = intent.Spec.Database, intent.Spec.ProvisionBroker
	return sameMarks(intent, live) && spec.Generation == service.Generation && !sameSpec(intent.Spec, spec)
}

func drift(key manifest.Key, intent, live *resource.AnkkaService) state.DriftRepaired {
	if live == nil {
		return state.DriftRepaired{Key: key, Detail: "the resource was deleted"}
	}
	edited := Differences(intent, live)
	if !sameMarks(intent, live) {
		edited = append(edited, "metadata")
	}
	return state.DriftRepaired{Key: key, By: Editor(live), Detail: "edited " + strings.Join(edited, ", ")}
}
