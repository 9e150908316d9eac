package forge

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/sorsa-gitops/sorsa/internal/core/phrase"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
)

// driver is what differs between forges. A list comes a page at a time, from
// page 1, with the number of the next page or 0.
type driver interface {
	setStatus(ctx context.Context, status Status) error
	// statuses lists the statuses that the given one could replace, and perhaps others.
	statuses(ctx context.Context, like Status, page int) ([]listedStatus, int, error)
	// pullRequests lists the open ones. It may leave out those that do not lead into base.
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
	kind   Kind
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
	return c.status(ctx, Status{SHA: sha, Name: name})
}

// status reads the status that the given one would replace.
func (c *client) status(ctx context.Context, like Status) (Status, error) {
	var latest listedStatus
	err := eachPage(func(page int) (int, error) {
		statuses, next, err := c.driver.statuses(ctx, like, page)
		for _, status := range statuses {
			if strings.EqualFold(status.Name, like.Name) && status.id >= latest.id {
				latest = status
			}
		}
		return next, err
	})
	if err != nil {
		return Status{}, failed("read the status of "+state.Short(like.SHA), err)
	}
	return Status{SHA: like.SHA, Name: like.Name, Verdict: latest.Verdict, Description: latest.Description, Link: latest.Link}, nil
}

func (c *client) KeepStatus(ctx context.Context, status Status) error {
	existing, err := c.status(ctx, status)
	if err == nil && (existing.Verdict != status.Verdict || existing.Description != Describe(status.Description)) {
		err = c.SetStatus(ctx, status)
	}
	if class, _ := Classify(err); class == Denied && status.Pipeline.Fork != 0 {
		// The token has no rights in the fork. In this project the status can at least be seen.
		status.Pipeline = Pipeline{}
		return c.KeepStatus(ctx, status)
	}
	return err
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
	return leadingInto(base, pulls), nil
}

// leadingInto keeps the pull requests into a branch, those into their branches, and so on up each stack.
func leadingInto(base string, pulls []PullRequest) []PullRequest {
	stackedOn := map[string][]string{}
	for _, pull := range pulls {
		if pull.Branch != "" {
			stackedOn[pull.Base] = append(stackedOn[pull.Base], pull.Branch)
		}
	}
	leads := map[string]bool{}
	for queue := []string{base}; len(queue) > 0; queue = queue[1:] {
		if branch := queue[0]; !leads[branch] {
			leads[branch], queue = true, append(queue, stackedOn[branch]...)
		}
	}
	return slices.DeleteFunc(pulls, func(pull PullRequest) bool { return !leads[pull.Base] })
}

func (c *client) QueuePrefix(base string) string {
	if c.kind != GitHub {
		return ""
	}
	return "refs/heads/gh-readonly-queue/" + base + "/"
}

func (c *client) HeadPipeline(ctx context.Context, pull PullRequest) (*Pipeline, error) {
	g, ok := c.driver.(*gitLab)
	if !ok {
		return nil, nil
	}
	pipeline, head, err := g.headPipeline(ctx, pull.Number)
	if err == nil && head != pull.Head {
		return nil, ErrMoved
	}
	return &pipeline, failed("find the merge request's pipeline", err)
}

func (c *client) OpenPullRequest(ctx context.Context, proposal Proposal) (PullRequest, error) {
	proposal.Title, proposal.Body = phrase.OneLine(proposal.Title, titleLimit), escapeQuickActions(proposal.Body)
	pull, err := c.driver.openPullRequest(ctx, proposal)
	return pull, failed("open a pull request", err)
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

// optional returns nil for a zero value, which the SDKs then leave out of a request.
func optional[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}
