package checkout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
)

const branchPrefix = "refs/heads/"

// Upstream is a branch of a remote.
type Upstream struct {
	Remote, Branch string
	// Tracked says that the branch which is checked out follows this one.
	Tracked bool
}

// Upstream returns the named branch of the checkout's remote or, given "", the one that the checkout follows.
func (c Checkout) Upstream(ctx context.Context, branch string) (Upstream, error) {
	local := c.Branch(ctx)
	// Git fails for a setting that is absent.
	remote, _ := c.output(ctx, "config", "--get", "branch."+local+".remote")
	merge, _ := c.output(ctx, "config", "--get", "branch."+local+".merge")
	if remote == "" {
		// As git does, take the only remote, whatever its name.
		if names, _ := c.output(ctx, "remote"); !strings.Contains(names, "\n") {
			remote = names
		}
	}
	followed := cmp.Or(strings.TrimPrefix(merge, branchPrefix), local)
	up := Upstream{Remote: cmp.Or(remote, "origin"), Branch: cmp.Or(branch, followed)}
	if up.Branch == "" {
		return up, errors.New("no branch is checked out: check one out, or name the remote's with --branch")
	}
	if _, err := c.output(ctx, "check-ref-format", branchPrefix+up.Branch); err != nil {
		return up, fmt.Errorf("%q is not a valid branch name", up.Branch)
	}
	up.Tracked = up.Branch == followed
	return up, nil
}

// URL returns the remote's address, which may hold credentials.
func (c Checkout) URL(ctx context.Context, up Upstream) (string, error) {
	return c.output(ctx, "remote", "get-url", "--", up.Remote)
}

// Fetch returns the commit that the upstream branch is at now.
func (c Checkout) Fetch(ctx context.Context, up Upstream) (string, error) {
	if err := c.interactive(ctx, "fetch", "--quiet", "--no-tags", "--", up.Remote, branchPrefix+up.Branch); err != nil {
		return "", fmt.Errorf("git fetch of %s failed: %w", up.Branch, err)
	}
	return c.output(ctx, "rev-parse", "--verify", "FETCH_HEAD")
}

// Push moves a branch of the remote to a commit, never by force.
func (c Checkout) Push(ctx context.Context, remote, sha, branch string) error {
	if err := c.interactive(ctx, "-c", "advice.pushUpdateRejected=false", "push", "--quiet", "--no-follow-tags", "--", remote, sha+":"+branchPrefix+branch); err != nil {
		return fmt.Errorf("git push to %s failed: %w", branch, err)
	}
	return nil
}

// Contains reports whether a commit is tip or one of its ancestors.
func (c Checkout) Contains(ctx context.Context, tip, sha string) bool {
	_, err := c.output(ctx, "merge-base", "--is-ancestor", sha, tip)
	return err == nil
}

// FastForward brings the checkout up to a commit. Git refuses if that would touch uncommitted work.
func (c Checkout) FastForward(ctx context.Context, sha string) error {
	_, err := c.output(ctx, "merge", "--quiet", "--ff-only", "--no-autostash", "--no-overwrite-ignore", sha)
	return err
}
