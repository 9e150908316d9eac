package operate

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/sorsa-gitops/sorsa/internal/cli/checkout"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
)

const (
	maxAttempts = 10
	// backoff, times the attempt, bounds a random wait that lets racing pipelines take turns.
	backoff = 100 * time.Millisecond
)

// commitAndPush commits on the remote's tip, away from the checkout, which moves only once the push has succeeded.
func (c *command) commitAndPush(head string, prepare preparer) error {
	ctx, git := c.Context(), c.repository
	up, err := git.Upstream(ctx, c.branch)
	if err != nil {
		return err
	}
	tip, err := git.Fetch(ctx, up)
	if err != nil {
		return err
	}
	if up.Tracked && !git.Contains(ctx, tip, head) {
		return fmt.Errorf("the checkout has commits that the remote's %s lacks, and this plan would not show them: push them first, or leave out --push", up.Branch)
	}
	for attempt := range maxAttempts {
		made, err := prepare(tip)
		if made == nil {
			return err
		}
		sha, err := git.CommitAside(ctx, tip, made.Files, c.messageFor(made))
		if err != nil {
			return err
		}
		if refusal := git.Push(ctx, up.Remote, sha, up.Branch); refusal != nil {
			time.Sleep(rand.N(backoff * time.Duration(attempt+1)))
			switch now, err := git.Fetch(ctx, up); {
			case err != nil:
				return fmt.Errorf("%w; the checkout is as it was", refusal)
			case now == tip:
				return fmt.Errorf("%w; nothing has changed. If the branch is protected, use --pr", refusal)
			case !git.Contains(ctx, now, sha): // if it does, our push worked and only its response was lost
				c.say("Someone pushed to %s first. Redoing the edit on %s.", up.Branch, state.Short(now))
				tip = now
				continue
			}
		}
		c.say("Pushed %s to %s as %s: %s. `sorsa wait %[3]s` follows it.", pathsOf(made), up.Branch, state.Short(sha), made.Subject)
		c.fastForward(up, sha)
		return nil
	}
	return fmt.Errorf("others pushed to %s first, %d times running; nothing has changed: try again", up.Branch, maxAttempts)
}

func (c *command) fastForward(up checkout.Upstream, sha string) {
	if !up.Tracked {
		return
	}
	if err := c.repository.FastForward(c.Context(), sha); err != nil {
		c.say("The checkout was left as it is, behind the remote: %v", err)
	}
}
