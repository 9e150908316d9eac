// Package notifier tells one receiver what became of commits. Its queue is the journal, as the
// reporter's is: a notice stays owed until an event records that the receiver took it. Each
// receiver has a notifier of its own, which holds no lock while it sends, so it delays nobody.
package notifier

import (
	"context"
	"net/http"
	"time"

	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/forge"
	"github.com/sorsa-gitops/sorsa/internal/notify"
	"github.com/sorsa-gitops/sorsa/internal/pace"
	"github.com/sorsa-gitops/sorsa/internal/statestore"
)

const (
	// gap is the least time between two notices. Slack takes about one a second.
	gap = time.Second
	// gathering is how long a failure waits for the commit's other services, so that its one notice can name them too.
	gathering = 10 * time.Second
	// longestPause caps the backoff in an outage.
	longestPause = 30 * time.Second
	// maxRefusals is how often a receiver must refuse a notice for it to be given up, so that the next gets its turn.
	maxRefusals = 5
	// lastAnswer is how long a stop waits for the answer to a notice in flight, which would otherwise be sent again.
	lastAnswer = 2 * time.Second
)

// Config says where notices go.
type Config struct {
	Store     *statestore.Store
	Receiver  *notify.Receiver
	Transport http.RoundTripper
	// PublicURL is where the console is served, or "" for no links.
	PublicURL string
	// Show is called after each attempt, with its failure or nil.
	Show func(error)
}

type notifier struct {
	Config
	// troubles holds what each of the receiver's unrecovered commits broke.
	troubles map[uint64]*trouble
	// failures counts the attempts since the last success, and refusals those in which the notice itself was refused.
	failures, refusals int
}

// A move is a notice, and the event that settles it. Where the event has Unsent, there is nothing to send.
type move struct {
	notice  notify.Notice
	settled state.NoticeSettled
}

// Run sends notices until ctx ends. It fails only if the journal does.
func Run(ctx context.Context, config Config) error {
	n := &notifier{Config: config, troubles: map[uint64]*trouble{}}
	for ctx.Err() == nil {
		changed := n.Store.Changed()
		next, at, err := n.next()
		if err != nil {
			return err
		}
		if next != nil {
			pause, err := n.attempt(ctx, next)
			if err != nil {
				return err
			}
			changed, at = nil, time.Now().Add(pause)
		}
		pace.Await(ctx, changed, at)
	}
	return nil
}

// attempt makes a move, and returns how long to wait before the next. Its error is the journal's.
func (n *notifier) attempt(ctx context.Context, m *move) (pause time.Duration, err error) {
	if m.settled.Unsent != "" {
		return 0, n.Store.Record(m.settled)
	}
	failure := n.send(ctx, m.notice)
	if failure != nil && ctx.Err() != nil {
		return 0, nil //nolint:nilerr // the stop cut the attempt short, and the notice stays owed
	}
	n.Show(failure)
	if failure == nil {
		n.failures, n.refusals, m.settled.Dropped = 0, 0, m.notice.Dropped
		return gap, n.Store.Record(m.settled)
	}
	n.failures++
	switch class, wait := forge.Classify(failure); class {
	case forge.Throttled:
		return wait, nil
	case forge.Refused:
		if n.refusals++; n.refusals == maxRefusals {
			n.failures, n.refusals, m.settled.Unsent = 0, 0, failure.Error()
			return gap, n.Store.Record(m.settled)
		}
	}
	return pace.Backoff(n.failures, longestPause), nil
}

func (n *notifier) send(ctx context.Context, notice notify.Notice) error {
	sending, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(lastAnswer, cancel) })()
	return n.Receiver.Send(sending, n.Transport, notice)
}
