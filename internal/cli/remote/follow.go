package remote

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/sorsa-gitops/sorsa/internal/api"
	"github.com/sorsa-gitops/sorsa/internal/pace"
)

const retryGap = 500 * time.Millisecond

// follower watches a server through its restarts.
type follower struct {
	cmd    *cobra.Command
	client *api.Client
	// firstContact is how long to retry a server that has never responded, and so may be the wrong one.
	firstContact time.Duration
	// connecting, if set, is called before each attempt to watch.
	connecting func() error
	// changed is called on each connection, and after each change.
	changed func() error
}

// follow returns when ctx ends, or with the first error that a retry cannot fix.
func (f follower) follow(ctx context.Context) error {
	started, reached, disconnected := time.Now(), false, false
	for {
		err := f.watch(ctx, func() {
			if disconnected {
				remark(f.cmd, "connected to %s", f.client.Server())
			}
			reached, disconnected = true, false
		})
		if ctx.Err() != nil {
			return ctx.Err()
		}
		neverReached := !reached && time.Since(started) >= f.firstContact
		if !errors.Is(err, api.ErrUnreachable) || neverReached {
			return err
		}
		if !disconnected {
			remark(f.cmd, "%v; trying again", err)
		}
		disconnected = true
		if !pace.Sleep(ctx, retryGap) {
			return ctx.Err()
		}
	}
}

func (f follower) watch(ctx context.Context, connected func()) error {
	if f.connecting != nil {
		if err := f.connecting(); err != nil {
			return err
		}
	}
	return f.client.Watch(ctx, func() error {
		connected()
		began := time.Now()
		if err := f.changed(); err != nil {
			return err
		}
		// Resting as long as the read took keeps a watcher of 10,000 services from hogging the server.
		pace.Sleep(ctx, time.Since(began))
		return ctx.Err()
	})
}
