// Package forge speaks to GitHub, GitLab and Gitea or Forgejo through one small
// interface, and receives their webhooks. Every call obeys the forge's rate limits,
// and every failure is an *Error that says what to do next and holds no credential.
package forge

import (
	"cmp"
	"context"
	"errors"
	"net/http"

	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/secret"
)

// Forge is one repository on a forge. It is safe for concurrent use.
type Forge interface {
	// SetStatus puts a status on a commit, in place of any other of that name.
	SetStatus(ctx context.Context, status Status) error
	// Status reads a commit's latest status of a name. Its Verdict is empty if there is none.
	Status(ctx context.Context, sha, name string) (Status, error)
	// KeepStatus is SetStatus, but writes nothing if the forge has the same verdict and description already.
	KeepStatus(ctx context.Context, status Status) error
	// PullRequests lists the open pull requests into a branch, and on GitHub those stacked on them, newest first.
	PullRequests(ctx context.Context, base string) ([]PullRequest, error)
	// QueuePrefix returns how the refs of a branch's merge queue start, or "" if the forge makes none.
	QueuePrefix(base string) string
	// HeadPipeline returns the pipeline that a pull request's status must be in to stop it from merging. It
	// returns nil, and makes no call, if the forge has no pipelines. Its error may match ErrMoved.
	HeadPipeline(ctx context.Context, pull PullRequest) (*Pipeline, error)
	// KeepComment makes our comment with a marker read as given, and writes nothing if it does already.
	KeepComment(ctx context.Context, comment Comment) error
	// OpenPullRequest proposes a branch that has been pushed.
	OpenPullRequest(ctx context.Context, proposal Proposal) (PullRequest, error)
	// CheckRights tests that statuses may be set and, with reviews, that pull requests into base may be commented on. It changes nothing.
	CheckRights(ctx context.Context, base string, reviews bool) error
	// RightsNeeded describes the rights that CheckRights tests, in the forge's own terms.
	RightsNeeded() string
}

// Status is a named verdict on a commit.
type Status struct {
	SHA, Name string
	Verdict   state.Verdict
	// Description is shortened as Describe does.
	Description string
	Link        string
	// GitLab keeps each status in a pipeline. That is Pipeline, if it has an ID, and otherwise one
	// for Ref: a branch or another ref that holds the commit. Neither field is read back.
	Pipeline Pipeline
	Ref      string
}

// Pipeline is a GitLab pipeline. The zero value says that there is none yet.
type Pipeline struct {
	ID int64
	// SHA and Ref are what it runs on. With merged results, that is a merge commit and not the pull request's head.
	SHA, Ref string
	// Fork is the ID of the fork in which it runs, or 0.
	Fork int64
}

// PullRequest is an open pull or merge request.
type PullRequest struct {
	Number int
	// Head is its newest commit, which Ref names in this repository even if it comes from a fork.
	Head, Ref string
	// Branch is where it comes from, or "" for a fork.
	Branch string
	// Base is the branch that it asks to be merged into.
	Base string
	URL  string
	// Locked says that it may take no comments.
	Locked bool
}

// HeadRef returns the pull request's branch or, since a fork's commit is on no branch here, its Ref.
func (p PullRequest) HeadRef() string { return cmp.Or(p.Branch, p.Ref) }

// Comment is a comment that sorsa keeps up to date on a pull request.
type Comment struct {
	PullRequest int
	// Marker identifies the comment, and is hidden at its start.
	Marker string
	// Body is Markdown of at most CommentLimit bytes.
	Body string
	// EditOnly says to update the comment if it exists, and not to create it.
	EditOnly bool
}

// CommentLimit is the size in bytes of the longest body that every forge takes, with room for a marker.
const CommentLimit = 65_000

// Proposal asks for a branch to be merged into Base.
type Proposal struct {
	Branch, Base string
	Title, Body  string
}

// Config says which repository to use, and as whom.
type Config struct {
	Location
	// Exactly one of Token and App is set.
	Token secret.Reader
	App   *App
	// Transport carries the requests; nil means web.Transport.
	Transport http.RoundTripper
}

// New returns a client. It makes no call.
func New(config Config) (Forge, error) {
	t, err := newTransport(config.Location, config.Token, config.Transport)
	if err != nil {
		return nil, err
	}
	switch {
	case config.App != nil:
		t.token, t.rejected = config.App.Token, config.App.forget
	case config.Token == nil:
		return nil, errors.New("a forge needs a token")
	}
	var d driver
	switch config.Kind {
	case GitHub:
		d, err = newGitHub(config.Location, t, config.App)
	case GitLab:
		d, err = newGitLab(config.Location, t)
	case Gitea:
		d = newGitea(config.Location, t)
	default:
		err = unknownKind(config.Kind)
	}
	if err != nil {
		return nil, err
	}
	return &client{kind: config.Kind, driver: d}, nil
}
