// Package controllers runs the control plane's loops. They never call each other:
// each reads the journal or the cluster, compares, and makes one move.
//
// The package serves the sorsa command. Its Config names internal types, so it is
// not an interface for other programs.
package controllers

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/rest"

	"github.com/sorsa-gitops/sorsa/controllers/internal/cluster"
	"github.com/sorsa-gitops/sorsa/controllers/internal/judge"
	"github.com/sorsa-gitops/sorsa/controllers/internal/observer"
	"github.com/sorsa-gitops/sorsa/controllers/internal/projector"
	"github.com/sorsa-gitops/sorsa/controllers/internal/pruner"
	"github.com/sorsa-gitops/sorsa/controllers/internal/recorder"
	"github.com/sorsa-gitops/sorsa/controllers/internal/releaser"
	"github.com/sorsa-gitops/sorsa/controllers/internal/timekeeper"
	"github.com/sorsa-gitops/sorsa/gitsource"
	"github.com/sorsa-gitops/sorsa/internal/api"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/projection"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/metrics"
	"github.com/sorsa-gitops/sorsa/internal/notify"
	"github.com/sorsa-gitops/sorsa/internal/pace"
	"github.com/sorsa-gitops/sorsa/internal/prometheus"
	"github.com/sorsa-gitops/sorsa/internal/statestore"
)

// Config is all that the loops need.
type Config struct {
	Store *statestore.Store
	// Ledger is the earlier name of Store, and is used if that is nil.
	Ledger  *statestore.Store
	Metrics *metrics.Metrics
	Logger  *slog.Logger

	Git    *gitsource.Source
	Source state.Source
	Scope  manifest.Scope
	// Interval is the time between fetches, and Prompt asks for one at once,
	// and for another attempt at each write that is backing off.
	Interval time.Duration
	Prompt   <-chan struct{}
	// GitCredentials, if set, returns a text that changes whenever those for Git do, which ends a back-off.
	GitCredentials func(context.Context) string
	// Since is the revision from which an empty journal imports history.
	Since string
	// RequireSignatures stops at an unverified commit or a rewrite, up to AcceptCommit.
	RequireSignatures bool
	AcceptCommit      string

	Cluster      *rest.Config
	Adopt        bool
	FailureGrace time.Duration

	// Retain is how long events are kept, or 0 for ever. Older ones are first copied to ArchiveDir, if that is set.
	Retain     time.Duration
	ArchiveDir string

	// Upstream is the control plane of the environment that this one comes after, or nil.
	Upstream *api.Client

	// Prometheus counts the requests by which canaries are judged. Without one, they fail.
	Prometheus *prometheus.Client

	// Forge is nil where no commit status is to be posted.
	Forge *Forge
	// Receivers get notices, which link to the console at PublicURL unless that is "".
	Receivers []*notify.Receiver
	PublicURL string
}

// Run runs the loops until ctx ends or one of them cannot go on.
func Run(ctx context.Context, c Config) error {
	c.Store = cmp.Or(c.Store, c.Ledger)
	group, ctx := errgroup.WithContext(ctx)
	if err := c.startNotifiers(ctx, group); err != nil {
		return err
	}
	group.Go(func() error {
		select {
		case <-ctx.Done():
			return nil
		case <-c.Store.Broken():
			return c.Store.Err()
		}
	})
	fetch, retry := make(chan struct{}, 1), make(chan struct{}, 1)
	go relay(ctx, c.Prompt, fetch, retry)
	group.Go(func() error { return c.recorder().Run(ctx, c.Interval, fetch) })
	group.Go(func() error { return timekeeper.Run(ctx, c.Store, c.FailureGrace) })
	group.Go(func() error {
		target := projection.Target{Owner: projection.Owner(c.Source), Prefix: c.Source.NamespacePrefix, Adopt: c.Adopt}
		keeper := cluster.Keeper{Config: c.Cluster, Target: target, Scope: c.Scope, Store: c.Store, Logger: c.Logger}
		return keeper.Run(ctx, func(session *cluster.Session) error { return c.serve(session, retry) })
	})
	if c.Retain > 0 {
		group.Go(func() error { return pruner.Run(ctx, c.Store, c.Retain, c.ArchiveDir, c.Logger) })
	}
	group.Go(func() error { return releaser.FollowUpstream(ctx, c.Store, c.Upstream, c.Logger) })
	if c.Forge != nil {
		group.Go(func() error { return c.runForge(ctx) })
	}
	return group.Wait()
}

// relay passes each prompt on to every loop that has not got one waiting.
func relay(ctx context.Context, prompts <-chan struct{}, loops ...chan<- struct{}) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-prompts:
		}
		for _, loop := range loops {
			pace.Nudge(loop)
		}
	}
}

func (c Config) recorder() *recorder.Recorder {
	return &recorder.Recorder{
		Git: c.recorderGit(), Store: c.Store, Source: c.Source, Scope: c.Scope, Logger: c.Logger,
		Since: c.Since, RequireSignatures: c.RequireSignatures, Accept: c.AcceptCommit,
		Report: c.Forge != nil, FetchFailed: c.Metrics.FetchFailed, Credentials: c.GitCredentials,
	}
}

// serve runs the loops that need the cluster, for one session.
func (c Config) serve(session *cluster.Session, retry <-chan struct{}) error {
	observing := observer.Observer{Store: c.Store, FailureGrace: c.FailureGrace, Logger: c.Logger, OperatorProblem: session.OperatorProblem}
	if err := observing.CatchUp(session); err != nil {
		return err
	}
	var group errgroup.Group
	run := func(name string, loop func() error) {
		group.Go(func() error {
			err := loop()
			if err != nil {
				err = fmt.Errorf("%s: %w", name, err)
			}
			session.End(err)
			return err
		})
	}
	run("observer", func() error { return observing.Run(session) })
	run("releaser", func() error { return releaser.Run(session, c.Store, c.Logger) })
	judging := judge.Judge{Store: c.Store, Now: time.Now}
	if c.Prometheus != nil {
		judging.Samples = c.Prometheus.Samples
	}
	run("judge", func() error { return judging.Run(session) })
	run("projector", func() error {
		return projector.New(c.Store, session, c.Scope, c.FailureGrace, c.Logger).Run(retry, func(depth func() int) { c.Metrics.Queue("projector", depth) })
	})
	return group.Wait()
}
