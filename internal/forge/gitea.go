package forge

import (
	"context"
	"net/http"
	"slices"
	"strings"

	sdk "code.gitea.io/sdk/gitea"
)

type gitea struct {
	root        string
	http        *http.Client
	owner, name string
}

func newGitea(location Location, t *transport) *gitea {
	g := &gitea{root: strings.TrimSuffix(location.API, apiPaths[Gitea]), http: t.client()}
	g.owner, g.name = location.ownerAndName()
	return g
}

// with returns a client for one call, because the SDK keeps its context in the client.
// With no version to ask for or parse, making one cannot fail.
func (g *gitea) with(ctx context.Context) *sdk.Client {
	client, _ := sdk.NewClient(g.root, sdk.SetHTTPClient(g.http), sdk.SetContext(ctx), sdk.SetGiteaVersion(""))
	return client
}

func (g *gitea) setStatus(ctx context.Context, status Status) error {
	_, _, err := g.with(ctx).CreateStatus(g.owner, g.name, status.SHA, sdk.CreateStatusOption{
		State: sdk.StatusState(gitHubStates[status.Verdict]), Context: status.Name, Description: status.Description, TargetURL: status.Link,
	})
	// Gitea answers 500 for a commit that it does not have, which no retry would mend.
	if answered(err, http.StatusInternalServerError) {
		if _, _, missing := g.with(ctx).GetSingleCommit(g.owner, g.name, status.SHA); answered(missing, http.StatusNotFound) {
			return &Error{Class: Refused, Code: http.StatusNotFound, Message: "Gitea does not have the commit"}
		}
	}
	return err
}

func (g *gitea) statuses(ctx context.Context, like Status, page int) ([]listedStatus, int, error) {
	statuses, response, err := g.with(ctx).ListStatuses(g.owner, g.name, like.SHA, sdk.ListStatusesOption{ListOptions: sdk.ListOptions{Page: page, PageSize: pageSize}})
	if err != nil {
		return nil, 0, err
	}
	return convert(statuses, func(s *sdk.Status) listedStatus {
		return listedStatus{s.ID, Status{Name: s.Context, Verdict: gitHubStates.verdict(string(s.State)), Description: s.Description, Link: s.TargetURL}}
	}), response.NextPage, nil
}

func (g *gitea) pullRequests(ctx context.Context, base string, page int) ([]PullRequest, int, error) {
	pulls, response, err := g.with(ctx).ListRepoPullRequests(g.owner, g.name, sdk.ListPullRequestsOptions{
		State: sdk.StateOpen, ListOptions: sdk.ListOptions{Page: page, PageSize: pageSize},
	})
	if err != nil {
		return nil, 0, err
	}
	pulls = slices.DeleteFunc(pulls, func(p *sdk.PullRequest) bool { return p == nil || p.Base == nil || p.Base.Ref != base })
	return convert(pulls, fromGitea), response.NextPage, nil
}

func fromGitea(p *sdk.PullRequest) PullRequest {
	pull := PullRequest{Number: int(p.Index), Ref: pullRef(int(p.Index)), URL: p.HTMLURL, Locked: p.IsLocked}
	if p.Base != nil {
		pull.Base = p.Base.Ref
	}
	if p.Head != nil {
		pull.Head = p.Head.Sha
		if p.Base != nil && p.Head.RepoID == p.Base.RepoID {
			pull.Branch = p.Head.Ref
		}
	}
	return pull
}

func (g *gitea) openPullRequest(ctx context.Context, proposal Proposal) (PullRequest, error) {
	pull, _, err := g.with(ctx).CreatePullRequest(g.owner, g.name, sdk.CreatePullRequestOption{
		Title: proposal.Title, Body: proposal.Body, Head: proposal.Branch, Base: proposal.Base,
	})
	if err != nil {
		return PullRequest{}, err
	}
	return fromGitea(pull), nil
}

func (g *gitea) self(ctx context.Context) (string, error) {
	user, _, err := g.with(ctx).GetMyUserInfo()
	if err != nil {
		return "", err
	}
	return user.UserName, nil
}

// comments has one page: Gitea sends them all, whichever page is asked for.
func (g *gitea) comments(ctx context.Context, pullRequest, _ int) ([]listedComment, int, error) {
	comments, _, err := g.with(ctx).ListIssueComments(g.owner, g.name, int64(pullRequest), sdk.ListIssueCommentOptions{ListOptions: sdk.ListOptions{Page: -1}})
	return convert(comments, func(c *sdk.Comment) listedComment {
		listed := listedComment{id: c.ID, body: c.Body}
		if c.Poster != nil {
			listed.author = c.Poster.UserName
		}
		return listed
	}), 0, err
}

func (g *gitea) writeComment(ctx context.Context, pullRequest int, id int64, body string) (err error) {
	if id == 0 {
		_, _, err = g.with(ctx).CreateIssueComment(g.owner, g.name, int64(pullRequest), sdk.CreateIssueCommentOption{Body: body})
	} else {
		_, _, err = g.with(ctx).EditIssueComment(g.owner, g.name, id, sdk.EditIssueCommentOption{Body: body})
	}
	// As for a commit, Gitea answers 500 for a pull request that it does not have.
	if answered(err, http.StatusInternalServerError) {
		if _, _, missing := g.with(ctx).GetIssue(g.owner, g.name, int64(pullRequest)); answered(missing, http.StatusNotFound) {
			return missing
		}
	}
	return err
}
