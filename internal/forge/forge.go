// Package forge speaks to GitHub, GitLab and Gitea or Forgejo through one small
// interface, and receives their webhooks. Every call obeys the forge's rate limits,
// and every failure is an *Error that says what to do next and holds no credential.
package forge

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"

	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/secret"
)

// Forge is one repository on a forge. It is safe for concurrent use.
type Forge interface {
	// SetStatus puts a status on a commit, in place of any other of that name.
	SetStatus(ctx context.Context, status Status) error
	// Status reads a commit's latest status of a name. Its Verdict is empty if there is none.
	Status(ctx context.Context, sha, name string) (Status, error)
	// PullRequests lists the open pull requests into a branch, newest first.
	PullRequests(ctx context.Context, base string) ([]PullRequest, error)
	// KeepComment makes our comment with a marker read as given, and writes nothing if it does already.
	KeepComment(ctx context.Context, comment Comment) error
	// OpenPullRequest proposes a branch that has been pushed.
	OpenPullRequest(ctx context.Context, proposal Proposal) (PullRequest, error)
}

// Status is a named verdict on a commit.
type Status struct {
	SHA, Name string
	Verdict   state.Verdict
	// Description is shortened as Describe does.
	Description string
	Link        string
	// Branch holds the commit in this repository, and PullRequest is the one whose head
	// it is, if any. GitLab needs them to choose a pipeline. Neither is read back.
	Branch      string
	PullRequest int
}

// PullRequest is an open pull or merge request.
type PullRequest struct {
	Number int
	// Head is its newest commit, which Ref names in this repository even if it comes from a fork.
	Head, Ref string
	// Branch is where it comes from, or "" for a fork.
	Branch string
	URL    string
}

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
	// Transport carries the requests; nil means Go's default.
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
	return &client{driver: d}, nil
}

// driver is what differs between forges. A list comes a page at a time, from
// page 1, with the number of the next page or 0.
type driver interface {
	setStatus(ctx context.Context, status Status) error
	statuses(ctx context.Context, sha, name string, page int) ([]listedStatus, int, error)
	pullRequests(ctx context.Context, base string, page int) ([]PullRequest, int, error)
	openPullRequest(ctx context.Context, proposal Proposal) (PullRequest, error)
	// self returns the name under which our comments are listed.
	self(ctx context.Context) (string, error)
	comments(ctx context.Context, pullRequest, page int) ([]listedComment, int, error)
	// writeComment edits a comment or, with no id, adds one.
	writeComment(ctx context.Context, pullRequest int, id int64, body string) error
}

type listedStatus struct {
	id int64 // grows with time
	Status
}

type listedComment struct {
	id           int64
	author, body string
}

// maxPages ends a list that has no end. GitLab allows 5,000 comments, which is 100 pages.
const (
	pageSize = 50
	maxPages = 100
)

type client struct {
	driver driver

	mu sync.Mutex
	// pages are the pull requests as last listed, to be used again if the forge says that they have not changed.
	pages map[pageKey]pullPage
	// author is who we are, once known.
	author string
}

type pageKey struct {
	base string
	page int
}

type pullPage struct {
	etag  string
	pulls []PullRequest
	next  int
}

// eachPage calls read for each page of a list, until it returns no next one.
func eachPage(read func(page int) (next int, err error)) error {
	page := 1
	for range maxPages {
		next, err := read(page)
		if err != nil || next <= page {
			return err
		}
		page = next
	}
	return &Error{Class: Refused, Message: fmt.Sprintf("the list is longer than %d pages", maxPages)}
}

func (c *client) SetStatus(ctx context.Context, status Status) error {
	status.Description = Describe(status.Description)
	return failed("set the status of "+state.Short(status.SHA), c.driver.setStatus(ctx, status))
}

func (c *client) Status(ctx context.Context, sha, name string) (Status, error) {
	var latest listedStatus
	err := eachPage(func(page int) (int, error) {
		statuses, next, err := c.driver.statuses(ctx, sha, name, page)
		for _, status := range statuses {
			if strings.EqualFold(status.Name, name) && status.id >= latest.id {
				latest = status
			}
		}
		return next, err
	})
	if err != nil {
		return Status{}, failed("read the status of "+state.Short(sha), err)
	}
	latest.SHA, latest.Name = sha, name
	return latest.Status, nil
}

func (c *client) PullRequests(ctx context.Context, base string) ([]PullRequest, error) {
	c.mu.Lock()
	known := c.pages
	c.mu.Unlock()

	var pulls []PullRequest
	pages, listed := map[pageKey]pullPage{}, map[int]bool{}
	err := eachPage(func(number int) (int, error) {
		key := pageKey{base, number}
		page := known[key]
		fresh, next, err := c.driver.pullRequests(conditional(ctx, &page.etag), base, number)
		switch {
		case err == nil:
			page.pulls, page.next = fresh, next
		case !errors.Is(err, errNotModified):
			return 0, err
		}
		pages[key] = page
		for _, pull := range page.pulls {
			if !listed[pull.Number] { // one that opens between two pages pushes another onto both
				listed[pull.Number], pulls = true, append(pulls, pull)
			}
		}
		return page.next, nil
	})
	if err != nil {
		return nil, failed("list pull requests", err)
	}
	c.mu.Lock()
	c.pages = pages
	c.mu.Unlock()
	return pulls, nil
}

func (c *client) OpenPullRequest(ctx context.Context, proposal Proposal) (PullRequest, error) {
	proposal.Title, proposal.Body = oneLine(proposal.Title, titleLimit), escapeQuickActions(proposal.Body)
	pull, err := c.driver.openPullRequest(ctx, proposal)
	return pull, failed("open a pull request", err)
}

func (c *client) KeepComment(ctx context.Context, comment Comment) error {
	c.mu.Lock()
	author := c.author
	c.mu.Unlock()

	var err error
	if author == "" {
		if author, err = c.driver.self(ctx); err != nil {
			return failed("learn whose token this is", err)
		}
	}
	if err = c.keepComment(ctx, author, comment); err != nil {
		author = "" // the token may be someone else's by now
	}
	c.mu.Lock()
	c.author = author
	c.mu.Unlock()
	return failed(fmt.Sprintf("comment on pull request %d", comment.PullRequest), err)
}

// keepComment finds our comment by its author, since anyone can write the marker. The
// marker must be at the very start, since our other comments quote strangers' text.
func (c *client) keepComment(ctx context.Context, author string, comment Comment) error {
	marker := "<!-- " + comment.Marker + " -->"
	var ours listedComment
	err := eachPage(func(page int) (int, error) {
		comments, next, err := c.driver.comments(ctx, comment.PullRequest, page)
		for _, listed := range comments {
			if strings.EqualFold(listed.author, author) && strings.HasPrefix(listed.body, marker) {
				ours = listed
				return 0, nil
			}
		}
		return next, err
	})
	body := escapeQuickActions(marker + "\n\n" + comment.Body)
	if err != nil || escapeQuickActions(ours.body) == body || (ours.id == 0 && comment.EditOnly) {
		return err
	}
	return c.driver.writeComment(ctx, comment.PullRequest, ours.id, body)
}

// stateNames maps each verdict to a forge's name for that state of a commit status.
type stateNames map[state.Verdict]string

// gitHubStates are Gitea's too. Neither has a neutral state, and superseded must not be green.
var gitHubStates = stateNames{state.Pending: "pending", state.Succeeded: "success", state.Failure: "failure", state.Superseded: "error"}

// verdict is the reverse mapping. A state that we never write, such as "running", counts as pending.
func (n stateNames) verdict(name string) state.Verdict {
	for verdict, ours := range n {
		if ours == name {
			return verdict
		}
	}
	return state.Pending
}

func pullRef(number int) string { return fmt.Sprintf("refs/pull/%d/head", number) }

// convert maps an SDK's list to ours, leaving out any null.
func convert[From, To any](list []*From, to func(*From) To) []To {
	converted := make([]To, 0, len(list))
	for _, item := range list {
		if item != nil {
			converted = append(converted, to(item))
		}
	}
	return converted
}

func optional(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}
