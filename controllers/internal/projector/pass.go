package projector

import (
	"cmp"
	"context"
	"time"

	"github.com/sorsa-gitops/sorsa/internal/core/projection"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// cacheLag is how long the cache may take to show a write before the API server is asked instead.
const cacheLag = 10 * time.Second

// The API server names a webhook that hangs only once it has given up on it. Until then, these say what is known.
const (
	unanswered       = "the API server has not answered the write: an admission webhook may be hanging"
	behindUnanswered = "the write waits behind others to this project that the API server has not answered: an admission webhook may be hanging"
)

// pass is one look at one service, which makes at most one change to its resource.
type pass struct {
	*Projector
	task
	knowledge
	decider Decider
	service *state.Service
	live    *resource.AnkkaService
}

// reconcile makes a pass. It returns when to look again even if nothing changes, or zero.
func (p *Projector) reconcile(t task) time.Time {
	if !p.scope.Has(t.key.Project) {
		return time.Time{}
	}
	ctx, release := p.claim(t.key, projection.PauseDue(p.session.Live(t.key)))
	defer release()
	pass := pass{Projector: p, task: t, live: p.session.Live(t.key)}
	pass.knowledge, pass.decider = p.recall(t.key)
	again, err := pass.run(ctx)
	if err != nil {
		p.session.End(err) // the journal cannot be read or written
	}
	if gone := pass.live == nil && pass.service != nil && pass.service.Gone && !pass.service.Listed(); gone && again.IsZero() {
		p.forget(t.key)
	} else {
		p.remember(t.key, pass.knowledge)
	}
	return again
}

func (p *pass) run(ctx context.Context) (again time.Time, err error) {
	if p.ahead(p.live) {
		if due := p.writtenAt.Add(cacheLag); time.Now().Before(due) {
			return due, nil // the watch event will come sooner
		}
		if p.live, err = p.writer.read(ctx, p.session.Target.Namespace(p.key.Project), p.key.Name); err != nil {
			p.service = p.store.Service(p.key)
			p.show("could not read the resource: " + err.Error())
			return time.Now().Add(cacheLag), nil
		}
	}
	p.written = ""
	var move projection.Move
	if p.service, move, err = p.decider.Next(p.key, p.live, &p.Memory); err != nil {
		return time.Time{}, err
	}
	if move.Memory.Looked || p.live == nil {
		p.looked(p.key)
	}
	p.log(move.Trouble)
	if !move.Acts() {
		return move.Again, nil
	}
	if move.SetPaused != nil {
		return p.carryOut(ctx, move, func() {})
	}
	entered, stuck := p.lanes.enter(p.task)
	if stuck {
		p.show(cmp.Or(move.Trouble, behindUnanswered))
	}
	if !entered {
		return move.Again, nil
	}
	defer p.lanes.leave(p.key)
	return p.carryOut(ctx, move, func() { p.lanes.overdue(p.key) })
}

// carryOut makes a move's request, and returns when to look again.
func (p *pass) carryOut(ctx context.Context, move projection.Move, overdue func()) (time.Time, error) {
	var attempt projection.Attempt
	whileWaiting(func() { attempt = p.act(ctx, p.key, move, p.live) }, func() {
		overdue()
		p.show(cmp.Or(move.Trouble, unanswered)) // the answer to an earlier attempt says more than a guess
	})
	if interrupted := attempt.Err != nil && ctx.Err() != nil; interrupted {
		return time.Now(), nil // it made way for an emergency pause, or the session has ended
	}
	if err := p.decider.Done(p.service, move, attempt, &p.Memory); err != nil {
		return time.Time{}, err
	}
	changed := attempt.Stored != nil && (p.live == nil || attempt.Stored.ResourceVersion != p.live.ResourceVersion)
	if changed {
		p.written, p.writtenAt = attempt.Stored.ResourceVersion, time.Now()
	}
	if deleted := move.Delete && attempt.Err == nil; changed || deleted {
		return time.Time{}, nil // the watch event brings the next pass
	}
	return time.Now(), nil
}

// show puts an obstacle that the decision did not know of into the service's status and the log.
func (p *pass) show(obstacle string) {
	p.store.SetTrouble(p.service, obstacle)
	p.log(obstacle)
}

func (p *pass) log(obstacle string) {
	if obstacle != "" && obstacle != p.logged {
		p.logger.Warn("an obstacle is in the way", "service", p.key, "commit", p.service.Commit, "obstacle", obstacle)
	}
	p.logged = obstacle
}
