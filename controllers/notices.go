package controllers

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/sorsa-gitops/sorsa/controllers/internal/notifier"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/web"
)

// startNotifiers must come before the other loops, so that the journal knows the receivers before it has any news.
func (c Config) startNotifiers(ctx context.Context, group *errgroup.Group) error {
	var subscriptions []state.Subscription
	for _, receiver := range c.Receivers {
		subscriptions = append(subscriptions, receiver.Subscription)
	}
	if err := c.Store.SetReceivers(subscriptions); err != nil {
		return err
	}
	for _, receiver := range c.Receivers {
		config := notifier.Config{
			Store: c.Store, Receiver: receiver, Transport: web.Transport(nil), PublicURL: c.PublicURL,
			Show: func(err error) { c.showAttempt(receiver.Name, err) },
		}
		c.Metrics.ExpectNotices(receiver.Name)
		group.Go(func() error { return notifier.Run(ctx, config) })
	}
	return nil
}

// showAttempt counts an attempt to send a notice, and logs a failure unless it is on view already.
func (c Config) showAttempt(receiver string, err error) {
	c.Metrics.NoticeAttempted(receiver, err == nil)
	if err == nil {
		if c.Store.SetReceiverProblem(receiver, "") {
			c.Logger.Info("a receiver takes notices again", "receiver", receiver)
		}
	} else if c.Store.SetReceiverProblem(receiver, err.Error()) {
		c.Logger.Warn("a receiver takes no notices", "receiver", receiver, "reason", err)
	}
}
