package forge

import (
	"context"
	"net/http"

	"github.com/google/go-github/v93/github"
)

// anyApp stands for every GitHub App, when we hold an installation's token but cannot ask whose.
const anyApp = "[bot]"

type gitHub struct {
	sdk         *github.Client
	app         *App
	owner, name string
}

func newGitHub(location Location, t *transport, app *App) (*gitHub, error) {
	root := location.API + "/"
	sdk, err := github.NewClient(github.WithHTTPClient(t.client()), github.WithURLs(&root, &root), github.WithDisableRateLimitCheck())
	g := &gitHub{sdk: sdk, app: app}
	g.owner, g.name = location.ownerAndName()
	return g, err
}

func (g *gitHub) setStatus(ctx context.Context, status Status) error {
	_, _, err := g.sdk.Repositories.CreateStatus(ctx, g.owner, g.name, status.SHA, github.RepoStatus{
		State: new(gitHubStates[status.Verdict]), Context: &status.Name, Description: &status.Description, TargetURL: optional(status.Link),
	})
	return err
}

func (g *gitHub) statuses(ctx context.Context, like Status, page int) ([]listedStatus, int, error) {
	combined, response, err := g.sdk.Repositories.GetCombinedStatus(ctx, g.owner, g.name, like.SHA, &github.ListOptions{Page: page, PerPage: pageSize})
	if err != nil {
		return nil, 0, err
	}
	return convert(combined.GetStatuses(), func(s *github.RepoStatus) listedStatus {
		return listedStatus{s.GetID(), Status{
			Name: s.GetContext(), Verdict: gitHubStates.verdict(s.GetState()), Description: s.GetDescription(), Link: s.GetTargetURL(),
		}}
	}), response.NextPage, nil
}

// pullRequests lists them all, whatever their base: GitHub holds each pull request of a stack to the rules of the stack's base.
func (g *gitHub) pullRequests(ctx context.Context, _ string, page int) ([]PullRequest, int, error) {
	pulls, response, err := g.sdk.PullRequests.List(ctx, g.owner, g.name, &github.PullRequestListOptions{
		State: "open", ListOptions: github.ListOptions{Page: page, PerPage: pageSize},
	})
	if err != nil {
		return nil, 0, err
	}
	return convert(pulls, fromGitHub), response.NextPage, nil
}

func fromGitHub(p *github.PullRequest) PullRequest {
	pull := PullRequest{Number: p.GetNumber(), Head: p.GetHead().GetSHA(), Ref: pullRef(p.GetNumber()), URL: p.GetHTMLURL()}
	pull.Base, pull.Locked = p.GetBase().GetRef(), p.GetLocked()
	if from := p.GetHead().GetRepo(); from != nil && from.GetID() == p.GetBase().GetRepo().GetID() { // a deleted fork is nil
		pull.Branch = p.GetHead().GetRef()
	}
	return pull
}

func (g *gitHub) openPullRequest(ctx context.Context, proposal Proposal) (PullRequest, error) {
	pull, _, err := g.sdk.PullRequests.Create(ctx, g.owner, g.name, github.CreatePullRequest{
		Title: &proposal.Title, Body: &proposal.Body, Head: proposal.Branch, Base: proposal.Base,
	})
	if err != nil {
		return PullRequest{}, err
	}
	return fromGitHub(pull), nil
}

func (g *gitHub) self(ctx context.Context) (string, error) {
	if g.app != nil {
		return g.app.login(ctx)
	}
	user, _, err := g.sdk.Users.Get(ctx, "")
	if answeredWith(err, http.StatusForbidden, "not accessible by integration") {
		return anyApp, nil // only an installation's token may not ask who it is
	}
	return user.GetLogin(), err
}

func (g *gitHub) comments(ctx context.Context, pullRequest, page int) ([]listedComment, int, error) {
	comments, response, err := g.sdk.Issues.ListComments(ctx, g.owner, g.name, pullRequest, &github.IssueListCommentsOptions{
		ListOptions: github.ListOptions{Page: page, PerPage: pageSize},
	})
	if err != nil {
		return nil, 0, err
	}
	return convert(comments, func(c *github.IssueComment) listedComment {
		author := c.GetUser().GetLogin()
		if g.app == nil && c.GetUser().GetType() == "Bot" {
			author = anyApp
		}
		return listedComment{c.GetID(), author, c.GetBody()}
	}), response.NextPage, nil
}

func (g *gitHub) writeComment(ctx context.Context, pullRequest int, id int64, body string) (err error) {
	if id == 0 {
		_, _, err = g.sdk.Issues.CreateComment(ctx, g.owner, g.name, pullRequest, github.IssueCommentRequest{Body: body})
	} else {
		_, _, err = g.sdk.Issues.UpdateComment(ctx, g.owner, g.name, id, github.IssueCommentRequest{Body: body})
	}
	return err
}
