package controllers

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sorsa-gitops/sorsa/controllers/internal/recorder"
	"github.com/sorsa-gitops/sorsa/controllers/internal/reporter"
	"github.com/sorsa-gitops/sorsa/controllers/internal/reviewer"
	"github.com/sorsa-gitops/sorsa/gitsource"
	"github.com/sorsa-gitops/sorsa/internal/forge"
	"github.com/sorsa-gitops/sorsa/internal/pace"
	"github.com/sorsa-gitops/sorsa/internal/statestore"
)

// Forge is what the loops that talk to a forge need.
type Forge struct {
	Client forge.Forge
	// StatusName is the name of the verdicts' statuses. The plans' adds "/plan".
	StatusName string
	// PublicURL is where statuses link to, or "".
	PublicURL string
	// GitApp is set if a GitHub App's token serves Git.
	GitApp *forge.App

	// Reviews says to plan pull requests. They are listed once a ReviewInterval, and at each ReviewPrompt.
	Reviews        bool
	ReviewInterval time.Duration
	ReviewPrompt   <-chan struct{}
}

// ReviewWorkerCommand is the argument with which reviews start this program again, to make one plan.
const ReviewWorkerCommand = reviewer.WorkerCommand

// ReviewWorker is what the program must run, and nothing else, when given ReviewWorkerCommand.
func ReviewWorker() { reviewer.Work() }

// recorderGit returns the repository as the recorder should fetch it.
func (c Config) recorderGit() recorder.Git {
	if c.Forge == nil || c.Forge.GitApp == nil {
		return c.Git
	}
	return patientGit{c.Git, c.Forge.GitApp.TokenIsNew}
}

// patientGit fetches again while a refusal may only mean that the token is too new. The
// recorder would take that refusal for a mistake in the flags, and exit or back off.
type patientGit struct {
	recorder.Git
	tokenIsNew func() bool
}

func (g patientGit) Fetch(ctx context.Context) (string, error) {
	for {
		tip, err := g.Git.Fetch(ctx)
		refused := errors.Is(err, gitsource.ErrDenied) || errors.Is(err, gitsource.ErrNotFound)
		if !refused || !g.tokenIsNew() {
			return tip, err
		}
		if !pace.Sleep(ctx, time.Second) {
			return "", ctx.Err()
		}
	}
}

func (c Config) runForge(ctx context.Context) error {
	trouble := &forgeTrouble{Config: c}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		return reporter.Run(ctx, reporter.Config{
			Store: c.Store, Forge: c.Forge.Client, Name: c.Forge.StatusName, Branch: c.Source.Branch, PublicURL: c.Forge.PublicURL,
			Show: func(err error) { trouble.show(&trouble.reporting, err) },
		})
	})
	if c.Forge.Reviews {
		group.Go(func() error {
			reviewer.Run(ctx, reviewer.Config{
				Store: c.Store, Git: c.Git, Forge: c.Forge.Client, Source: c.Source, Scope: c.Scope,
				Name: c.Forge.StatusName + "/plan", Interval: c.Forge.ReviewInterval, Prompt: c.Forge.ReviewPrompt,
				Show: func(err error) { trouble.show(&trouble.reviewing, err) },
			})
			return nil
		})
	}
	return group.Wait()
}

// forgeTrouble keeps each loop's problem apart, so that one's success never hides the other's failure.
type forgeTrouble struct {
	Config
	mu                   sync.Mutex
	reporting, reviewing string
}

// show counts a failure, and logs it unless it is on view already. With nil it clears the problem.
func (t *forgeTrouble) show(problem *string, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	before := *problem
	if *problem = ""; err != nil {
		*problem = err.Error()
		t.Metrics.ForgeFailed()
	}
	switch {
	case *problem == before:
		return
	case err != nil:
		t.Logger.Warn("trouble with the forge", "reason", err)
	case t.reporting == "" && t.reviewing == "":
		t.Logger.Info("the forge answers again")
	}
	t.Store.SetLive(func(live *statestore.Live) { live.ForgeProblem = cmp.Or(t.reporting, t.reviewing) })
}
