package releaser

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"time"

	"github.com/sorsa-gitops/sorsa/internal/api"
	"github.com/sorsa-gitops/sorsa/internal/core/delivery"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/pace"
	"github.com/sorsa-gitops/sorsa/internal/statestore"
)

const (
	// While some change lacks its proof, upstream is asked again after firstPoll. The wait doubles up to longestPoll while nothing changes there.
	firstPoll   = 250 * time.Millisecond
	longestPoll = 4 * time.Second
	// askTimeout bounds one request, so that an upstream that hangs is named as one that does not answer.
	askTimeout = 10 * time.Second
	// historyDepth is how far back a version is looked for.
	historyDepth = 500
)

// FollowUpstream keeps the gate supplied with answers until ctx ends. The client is nil if none was configured.
// Nothing is asked while no change lacks its proof.
func FollowUpstream(ctx context.Context, store *statestore.Store, client *api.Client, logger *slog.Logger) error {
	changed := make(chan struct{}, 1)
	defer store.Watch(func(effects *state.Effects) {
		if mayChangeQuestions(effects) {
			pace.Nudge(changed)
		}
	})()
	asker := Asker{Store: store, Logger: logger}
	if client != nil {
		asker.Upstream = client
	}
	for wait := firstPoll; ; wait = min(2*wait, longestPoll) {
		var poll <-chan time.Time
		if open, moved := asker.Ask(ctx); open {
			if moved {
				wait = firstPoll
			}
			poll = time.After(wait)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-poll:
		case <-changed:
			wait = firstPoll / 2
		}
	}
}

// mayChangeQuestions reports whether a batch touched what a question is made of: the policy, or a service with a wanted change.
func mayChangeQuestions(effects *state.Effects) bool {
	for _, service := range effects.Services {
		if service.Wanted != nil {
			return true
		}
	}
	return effects.Summary
}

// Upstream is the part of api.Client that an Asker uses.
type Upstream interface {
	Status(ctx context.Context) (*api.Status, error)
	Services(ctx context.Context, project string) ([]api.Service, error)
	History(ctx context.Context, key manifest.Key, limit int) ([]api.HistoryEntry, error)
}

// Asker puts the questions of the waiting changes to upstream.
type Asker struct {
	Store *statestore.Store
	// Upstream is nil if none was configured.
	Upstream Upstream
	Logger   *slog.Logger

	answers map[manifest.Key]delivery.Answer
	// evidence is what upstream had when its journal was at sequence. It is read again only when that has grown.
	evidence map[manifest.Key]delivery.Evidence
	sequence uint64
}

// Ask makes one round. It reports whether some change still lacks its proof, and whether anything had changed upstream.
func (a *Asker) Ask(ctx context.Context) (open, moved bool) {
	answers, questions := a.questions()
	var err error
	if len(questions) == 0 {
		a.evidence = nil
	} else if moved, err = a.read(ctx, questions); ctx.Err() != nil {
		return false, false
	}
	for _, q := range questions {
		switch last := a.answers[q.Key]; {
		case err == nil:
			answers[q.Key] = q.Judge(a.evidence[q.Key], a.Store.Service(q.Key).LastReady, a.Store.Now())
		case last.Question == q && last.Hold.Blocked:
			answers[q.Key] = last // an outage mends nothing
		default:
			answers[q.Key] = q.Unanswered(err.Error())
		}
		open = open || !answers[q.Key].Hold.IsZero()
	}
	a.answers = answers
	a.Store.SetAnswers(answers)
	a.show(err)
	return open, moved
}

// questions returns the proofs that are still wanted, which stay true for good, and the questions that have none.
func (a *Asker) questions() (proofs map[manifest.Key]delivery.Answer, open []delivery.Question) {
	proofs = map[manifest.Key]delivery.Answer{}
	a.Store.Read(func(current *state.State) {
		if current.Settings.Release.After == "" {
			return
		}
		for _, service := range current.Members(state.Waiting) {
			switch q, asks := delivery.QuestionOf(current.Settings.Release, service); {
			case !asks:
			case a.answers[q.Key] == delivery.Answer{Question: q}:
				proofs[q.Key] = a.answers[q.Key]
			default:
				open = append(open, q)
			}
		}
	})
	return proofs, open
}

// read brings the evidence for some questions up to date.
func (a *Asker) read(ctx context.Context, questions []delivery.Question) (moved bool, err error) {
	if a.Upstream == nil {
		return false, errors.New("sorsa run was started without --upstream")
	}
	status, err := within(ctx, a.Upstream.Status)
	switch {
	case err != nil:
		return false, err
	case status.Standby:
		return false, errors.New("--upstream names an instance that is on standby")
	case status.Source.Environment != questions[0].Environment:
		return false, fmt.Errorf("--upstream names the control plane of %q", status.Source.Environment)
	}
	moved = status.Sequence != a.sequence
	fresh, projects := map[manifest.Key]delivery.Evidence{}, map[string]map[string]*state.Status{}
	for _, q := range questions {
		known, isKnown := a.evidence[q.Key]
		if fresh[q.Key] = known; isKnown && !moved {
			continue
		}
		if projects[q.Key.Project] == nil {
			if projects[q.Key.Project], err = a.readProject(ctx, q.Key.Project); err != nil {
				return moved, err
			}
		}
		now := delivery.Evidence{Status: projects[q.Key.Project][q.Key.Name], History: known.History, Pruned: status.PrunedUpTo != nil}
		// The status is read first, so the history is at least as new.
		if now.Status != nil && !reflect.DeepEqual(now.Status, known.Status) {
			now.History, err = within(ctx, func(ctx context.Context) ([]api.HistoryEntry, error) {
				return a.Upstream.History(ctx, q.Key, historyDepth)
			})
			if err != nil {
				return moved, err
			}
		}
		fresh[q.Key] = now
	}
	a.evidence, a.sequence = fresh, status.Sequence
	return moved, nil
}

func (a *Asker) readProject(ctx context.Context, project string) (map[string]*state.Status, error) {
	services, err := within(ctx, func(ctx context.Context) ([]api.Service, error) { return a.Upstream.Services(ctx, project) })
	byName := make(map[string]*state.Status, len(services))
	for i := range services {
		byName[services[i].Name] = &services[i]
	}
	return byName, err
}

func within[T any](ctx context.Context, call func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	return call(ctx)
}

func (a *Asker) show(err error) {
	problem := ""
	if err != nil {
		problem = err.Error()
	}
	if problem != "" && problem != a.Store.Live().UpstreamProblem {
		a.Logger.Warn("could not ask upstream, so changes wait", "reason", problem)
	}
	a.Store.SetLive(func(live *statestore.Live) { live.UpstreamProblem = problem })
}
