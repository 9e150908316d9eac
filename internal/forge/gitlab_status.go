package forge

import (
	"context"
	"net/http"
	"slices"
	"strconv"
	"strings"

	gitlab "gitlab.com/gitlab-org/api/client-go/v3"

	"github.com/sorsa-gitops/sorsa/internal/core/state"
)

// GitLab has no statuses on commits, only jobs in pipelines. A status that names no pipeline
// joins the newest for its commit and ref, or gets a pipeline of its own if there is none yet.

// gitLabStates has superseded as skipped: the only final state that leaves the pipeline's outcome to the user's own jobs.
var gitLabStates = stateNames{state.Pending: "pending", state.Succeeded: "success", state.Failure: "failed", state.Superseded: "skipped"}

// gitLabLinkLimit is the length above which GitLab refuses the whole status.
const gitLabLinkLimit = 255

func (g *gitLab) setStatus(ctx context.Context, status Status) error {
	if status.Pipeline.ID != 0 || status.Verdict == state.Pending {
		return g.setJob(ctx, status)
	}
	pipelines, err := g.pipelinesHolding(ctx, status)
	if err != nil {
		return err
	} else if len(pipelines) == 0 {
		return g.setJob(ctx, status)
	}
	for _, status.Pipeline = range pipelines {
		if err := g.setJob(ctx, status); err != nil {
			return err
		}
	}
	return nil
}

// pipelinesHolding returns the pipelines in which an outcome must replace an earlier status: each where
// that is pending, or else where it was last set. The newest pipeline may have been made since, and an
// outcome that went there would leave the earlier one waiting for ever.
func (g *gitLab) pipelinesHolding(ctx context.Context, status Status) (pending []Pipeline, err error) {
	var latest listedStatus
	err = eachPage(func(page int) (int, error) {
		statuses, next, err := g.statuses(ctx, status, page)
		for _, listed := range statuses {
			if listed.Verdict == state.Pending {
				pending = append(pending, listed.Pipeline)
			}
			if listed.id > latest.id {
				latest = listed
			}
		}
		return next, err
	})
	if len(pending) == 0 && latest.id != 0 {
		return []Pipeline{latest.Pipeline}, err
	}
	return pending, err
}

// address returns the project, commit and ref under which GitLab keeps a status.
func (g *gitLab) address(status Status) (project, sha, ref string) {
	switch p := status.Pipeline; {
	case p.ID == 0:
		return g.project, status.SHA, status.Ref
	case p.Fork != 0:
		return strconv.FormatInt(p.Fork, 10), p.SHA, p.Ref
	default:
		return g.project, p.SHA, p.Ref
	}
}

func (g *gitLab) setJob(ctx context.Context, status Status) error {
	project, sha, ref := g.address(status)
	options := &gitlab.SetCommitStatusOptions{
		State: gitlab.BuildStateValue(gitLabStates[status.Verdict]), Name: &status.Name, Description: &status.Description,
		Ref: optional(ref), PipelineID: optional(status.Pipeline.ID),
	}
	if len(status.Link) <= gitLabLinkLimit {
		options.TargetURL = optional(status.Link)
	}
	_, _, err := g.sdk.Commits.SetCommitStatus(project, sha, options, gitlab.WithContext(ctx))
	switch {
	case status.Verdict == state.Pending && answeredWith(err, http.StatusBadRequest, "Cannot transition status"):
		return nil // it is pending already
	case status.Verdict == state.Superseded && answered(err, http.StatusBadRequest):
		// An older GitLab does not know skipped. A canceled pipeline is better than one that never ends.
		options.State = gitlab.Canceled
		_, _, err = g.sdk.Commits.SetCommitStatus(project, sha, options, gitlab.WithContext(ctx))
	}
	return err
}

func (g *gitLab) statuses(ctx context.Context, like Status, page int) ([]listedStatus, int, error) {
	project, sha, ref := g.address(like)
	jobs, response, err := g.sdk.Commits.GetCommitStatuses(project, sha,
		&gitlab.GetCommitStatusesOptions{ListOptions: gitLabPage(page), Name: &like.Name, Ref: optional(ref)}, gitlab.WithContext(ctx))
	if err != nil {
		return nil, 0, err
	}
	statuses := convert(jobs, func(job *gitlab.CommitStatus) listedStatus {
		verdict := gitLabStates.verdict(job.Status)
		if job.Status == string(gitlab.Canceled) {
			verdict = state.Superseded
		}
		return listedStatus{job.ID, Status{
			Name: job.Name, Verdict: verdict, Description: job.Description, Link: job.TargetURL, Pipeline: Pipeline{ID: job.PipelineID, SHA: sha, Ref: ref},
		}}
	})
	return slices.DeleteFunc(statuses, func(s listedStatus) bool {
		inAnotherPipeline := like.Pipeline.ID != 0 && s.Pipeline.ID != like.Pipeline.ID
		return s.Name != like.Name || inAnotherPipeline
	}), int(response.NextPage), nil
}

// headPipeline returns the pipeline by which GitLab judges a merge request, and the request's head.
func (g *gitLab) headPipeline(ctx context.Context, number int) (pipeline Pipeline, head string, err error) {
	request, _, err := g.sdk.MergeRequests.GetMergeRequest(g.project, int64(number), nil, gitlab.WithContext(ctx))
	if err != nil {
		return Pipeline{}, "", err
	}
	p := request.HeadPipeline
	if p == nil {
		return Pipeline{}, request.SHA, nil
	}
	// Just after a push, GitLab still shows the pipeline of the commit before. For a pipeline on a merge commit
	// we cannot see that. No harm comes of it: GitLab merges nothing by such a pipeline, and the next has a new ID.
	runsOnAMerge := strings.HasPrefix(p.Ref, "refs/merge-requests/") && p.Ref != mergeRequestRef(request.IID)
	if p.SHA != request.SHA && !runsOnAMerge {
		return Pipeline{}, request.SHA, nil
	}
	pipeline = Pipeline{ID: p.ID, SHA: p.SHA, Ref: p.Ref}
	if p.ProjectID != request.ProjectID {
		pipeline.Fork = p.ProjectID
	}
	return pipeline, request.SHA, nil
}
