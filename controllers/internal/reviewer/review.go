package reviewer

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sorsa-gitops/sorsa/gitsource"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/phrase"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/forge"
	"github.com/sorsa-gitops/sorsa/internal/repo/plan"
)

// fetchTimeout bounds the download of one pull request.
const fetchTimeout = 2 * time.Minute

// errNoHead means that the forge lists a head that Git does not have: one of the two lags behind the other.
var errNoHead = errors.New("Git does not serve its newest commit") //nolint:staticcheck // Git is a name

// footerRoom is kept in a comment for what follows the plan.
const footerRoom = 128

// A review is the result of planning one pull request. A worker sends the exported fields to its parent.
type review struct {
	Verdict               state.Verdict
	Description, Markdown string
	// Touched says that the pull request changes a deployment file.
	Touched bool
	// alreadyMerged says that the base already has all that the pull request proposes.
	alreadyMerged bool
	// overLimit says that planning ran into a limit, and would do so again.
	overLimit bool
	// provisional says that there is no plan for now, for a reason that may pass by itself.
	provisional bool
}

// review plans a pull request. Its commits are dropped afterwards, so that they take no room.
func (c Config) review(ctx context.Context, base string, pull forge.PullRequest) (review, error) {
	defer c.Git.DropRef(pull.Ref)
	fetching, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	// The status goes on the listed head, so that is what is planned, even if the ref is stale.
	if err := c.Git.FetchCommit(fetching, pull.Ref, pull.Head); errors.Is(err, gitsource.ErrUnknownCommit) {
		return review{}, fmt.Errorf("%w: %w", errNoHead, err)
	} else if err != nil {
		return review{}, err
	}

	switch result, err := c.planMerge(ctx, plan.Commit{Source: c.Git, SHA: base, Root: c.Source.Path}, pull.Head); {
	case errors.Is(err, gitsource.ErrUnrelated):
		return c.unplanned(errors.New("it shares no history with " + c.Source.Branch)), nil
	case errors.Is(err, gitsource.ErrNoPath):
		return c.unplanned(fmt.Errorf("the deployment folder %s would be gone, which stops all change", c.Source.Path)), nil
	case errors.Is(err, errTooLarge), errors.Is(err, gitsource.ErrUnreadable):
		result = c.unplanned(err)
		result.overLimit = true
		return result, nil
	default:
		return result, err
	}
}

func (c Config) planMerge(ctx context.Context, base plan.Commit, head string) (result review, err error) {
	// Whatever a stranger's commits may provoke, it must not stop deployments.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("a fault in sorsa: %v", cause)
		}
	}()
	switch merged, err := mergeInto(base, head); {
	case err != nil:
		return review{}, err
	case len(merged.conflicts) > 0:
		return c.conflicted(merged.conflicts), nil
	case len(merged.changes) == 0:
		result = planned(&plan.Plan{Environment: c.Source.Environment, Touched: merged.proposed})
		result.alreadyMerged = merged.proposed || merged.contained
		return result, nil
	default:
		return c.planInWorker(ctx, base, merged.changes, workerAllowance)
	}
}

func planned(p *plan.Plan) review {
	r := review{Verdict: state.Succeeded, Description: p.Summary(), Markdown: p.Markdown(forge.CommentLimit - footerRoom), Touched: p.Touched}
	if p.Invalid() {
		r.Verdict, r.Description = state.Failure, p.Problems[0].String()+phrase.AndMore(len(p.Problems)-1)
	} else if !p.Touched {
		r.Description = "no deployment file changes"
	}
	return r
}

// failure renders its problems as a plan does, so that a stranger's file names cannot become markup.
func (c Config) failure(description string, problems ...manifest.Problem) review {
	r := planned(&plan.Plan{Environment: c.Source.Environment, Touched: true, Problems: problems})
	r.Description = description
	return r
}

func (c Config) conflicted(paths []string) review {
	problems := make([]manifest.Problem, len(paths))
	for i, path := range paths {
		problems[i].Message = fmt.Sprintf("%s has a merge conflict with %s: resolve it to get a plan", path, c.Source.Branch)
	}
	return c.failure("merge conflict in "+paths[0]+phrase.AndMore(len(paths)-1), problems...)
}

func (c Config) unplanned(reason error) review {
	message := "no plan for this pull request: " + reason.Error()
	return c.failure(message, manifest.Problem{Message: message})
}

// comment does not name the base commit. Otherwise every push to the branch would edit every comment.
func (c Config) comment(pull forge.PullRequest, r review) forge.Comment {
	footer := fmt.Sprintf("\n<sub>sorsa planned the result of merging %s, and keeps this comment up to date.</sub>", state.Short(pull.Head))
	return forge.Comment{PullRequest: pull.Number, Marker: c.Name, Body: r.Markdown + footer, EditOnly: !r.Touched}
}

func (c Config) status(pull forge.PullRequest, r review) forge.Status {
	return forge.Status{SHA: pull.Head, Name: c.Name, Verdict: r.Verdict, Description: r.Description, Link: pull.URL, Ref: pull.HeadRef()}
}
