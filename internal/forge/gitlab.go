package forge

import (
	"context"
	"fmt"

	gitlab "gitlab.com/gitlab-org/api/client-go/v3"
)

type gitLab struct {
	sdk     *gitlab.Client
	project string
}

func newGitLab(location Location, t *transport) (*gitLab, error) {
	sdk, err := gitlab.NewAuthSourceClient(gitlab.Unauthenticated{},
		gitlab.WithBaseURL(location.API), gitlab.WithHTTPClient(t.client()), gitlab.WithoutRetries(), gitlab.WithCustomLimiter(unlimited{}))
	return &gitLab{sdk: sdk, project: location.Repository}, err
}

// unlimited stands in for the SDK's limiter, which would block where the transport reports a wait.
type unlimited struct{}

func (unlimited) Wait(context.Context) error { return nil }

func mergeRequestRef(iid int64) string { return fmt.Sprintf("refs/merge-requests/%d/head", iid) }

func gitLabPage(page int) gitlab.ListOptions {
	return gitlab.ListOptions{Page: int64(page), PerPage: pageSize}
}

func (g *gitLab) pullRequests(ctx context.Context, base string, page int) ([]PullRequest, int, error) {
	requests, response, err := g.sdk.MergeRequests.ListProjectMergeRequests(g.project,
		&gitlab.ListProjectMergeRequestsOptions{ListOptions: gitLabPage(page), State: new("opened"), TargetBranch: &base}, gitlab.WithContext(ctx))
	if err != nil {
		return nil, 0, err
	}
	return convert(requests, fromGitLab), int(response.NextPage), nil
}

func fromGitLab(r *gitlab.BasicMergeRequest) PullRequest {
	pull := PullRequest{Number: int(r.IID), Head: r.SHA, Ref: mergeRequestRef(r.IID), Base: r.TargetBranch, URL: r.WebURL, Locked: r.DiscussionLocked}
	if r.SourceProjectID == r.TargetProjectID {
		pull.Branch = r.SourceBranch
	}
	return pull
}

func (g *gitLab) openPullRequest(ctx context.Context, proposal Proposal) (PullRequest, error) {
	request, _, err := g.sdk.MergeRequests.CreateMergeRequest(g.project, &gitlab.CreateMergeRequestOptions{
		Title: &proposal.Title, Description: &proposal.Body, SourceBranch: &proposal.Branch, TargetBranch: &proposal.Base,
	}, gitlab.WithContext(ctx))
	if err != nil {
		return PullRequest{}, err
	}
	return fromGitLab(&request.BasicMergeRequest), nil
}

func (g *gitLab) self(ctx context.Context) (string, error) {
	user, _, err := g.sdk.Users.CurrentUser(gitlab.WithContext(ctx))
	if err != nil {
		return "", err
	}
	return user.Username, nil
}

func (g *gitLab) comments(ctx context.Context, pullRequest, page int) ([]listedComment, int, error) {
	// Oldest first: ours comes early, and new notes then move nothing between pages.
	notes, response, err := g.sdk.Notes.ListMergeRequestNotes(g.project, int64(pullRequest),
		&gitlab.ListMergeRequestNotesOptions{ListOptions: gitLabPage(page), OrderBy: new("created_at"), Sort: new("asc")}, gitlab.WithContext(ctx))
	if err != nil {
		return nil, 0, err
	}
	return convert(notes, func(n *gitlab.Note) listedComment { return listedComment{n.ID, n.Author.Username, n.Body} }), int(response.NextPage), nil
}

func (g *gitLab) writeComment(ctx context.Context, pullRequest int, id int64, body string) (err error) {
	if id == 0 {
		_, _, err = g.sdk.Notes.CreateMergeRequestNote(g.project, int64(pullRequest), &gitlab.CreateMergeRequestNoteOptions{Body: &body}, gitlab.WithContext(ctx))
	} else {
		_, _, err = g.sdk.Notes.UpdateMergeRequestNote(g.project, int64(pullRequest), id, &gitlab.UpdateMergeRequestNoteOptions{Body: &body}, gitlab.WithContext(ctx))
	}
	return err
}
