package remote

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/sorsa-gitops/sorsa/internal/api"
)

const retryGap = 500 * time.Millisecond

// follower watches a server through its restarts.
type follower struct {
	cmd    *cobra.Command
	client *api.Client
	// patience is how long to try a server that has never answered, and so may be the wrong one.
	patience time.Duration
	// connecting, if set, is called before each attempt to watch.
	connecting func() error
	// changed is called on each connection, and after each change.
	changed func() error
}

// follow returns when ctx ends, or with the first error that waiting cannot mend.
func (f follower) follow(ctx context.Context) error {
	started, reached, away := time.Now(), false, false
	for {
		err := f.watch(ctx, func() {
			if away {
				remark(f.cmd, "connected to %s", f.client.Server())
			}
			reached, away = true, false
		})
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if !errors.Is(err, api.ErrUnreachable) || !reached && time.Since(started) >= f.patience {
			return err
		}
		if !away {
			remark(f.cmd, "%v; trying again", err)
		}
		away = true
		if err := sleep(ctx, retryGap); err != nil {
			return err
		}
	}
}

func (f follower) watch(ctx context.Context, answered func()) error {
	if f.connecting != nil {
		if err := f.connecting(); err != nil {
			return err
		}
	}
	return f.client.Watch(ctx, func() error {
		answered()
		began := time.Now()
		if err := f.changed(); err != nil {
			return err
		}
		// Resting as long as the read took keeps a watcher of 10,000 services from hogging the server.
		return sleep(ctx, time.Since(began))
	})
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
