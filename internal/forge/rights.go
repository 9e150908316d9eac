package forge

import (
	"context"
	"net/http"
	"strings"

	"github.com/sorsa-gitops/sorsa/internal/core/state"
)

// No forge lists the rights of every kind of token. But each checks the right to write before it looks
// for the commit or the pull request. So a write to one that cannot exist tests the right, and changes nothing.
var noCommit = strings.Repeat("0", 40)

const noPullRequest = 0

func (c *client) CheckRights(ctx context.Context, base string, reviews bool) error {
	err := c.driver.setStatus(ctx, Status{SHA: noCommit, Name: "sorsa/doctor", Verdict: state.Pending})
	if err != nil && !refused(err) {
		return failed("set a commit status", err)
	}
	if !reviews {
		return nil
	}
	if _, _, err := c.driver.pullRequests(ctx, base, 1); err != nil {
		return failed("list pull requests", err)
	}
	if _, err := c.driver.self(ctx); err != nil {
		return failed("find the account of the token", err)
	}
	// The repository has been seen by now, so a 404 is about the pull request.
	if err := c.driver.writeComment(ctx, noPullRequest, 0, "sorsa doctor"); !refused(err) && !answered(err, http.StatusNotFound) {
		return failed("comment on a pull request", err)
	}
	return nil
}

func refused(err error) bool {
	class, _ := Classify(err)
	return class == Refused
}

var rightsNeeded = map[Kind]string{
	GitHub: "read and write access to Commit statuses and Pull requests, or the scope repo if it is a classic token",
	GitLab: "the scope api, and a role that may push or merge to the branch",
	Gitea:  "the scopes write:repository, write:issue and read:user, and a user with write access",
}

func (c *client) RightsNeeded() string { return rightsNeeded[c.kind] }
