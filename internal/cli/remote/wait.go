package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sorsa-gitops/sorsa/internal/api"
	"github.com/sorsa-gitops/sorsa/internal/cli/term"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/pace"
)

const (
	// firstContact is how long wait tries a server that has never answered.
	firstContact = 10 * time.Second
	// fetchTimeout is how long wait lets a fetch run before it trusts a verdict that is older than itself.
	fetchTimeout = 30 * time.Second
)

func waitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "wait REV | REV..REV",
		Short: "Wait for a commit's verdict, and exit 0 only if it succeeded",
		Long: `Wait for a commit's verdict, showing each service's progress. It prompts a fetch,
waits for a commit that is not recorded yet, and carries on through a restart of
the control plane.

The last commit of a fetch covers all that came with it, so one wait covers a push.
A..B covers every commit that was recorded after A, up to B.

It exits with 0 if all succeeded, and with 1 if one failed, was superseded by a
commit outside them, is pruned, or had no verdict in time.

A commit that waits for a freeze, a window, a wave or another environment is not
stuck, and the line says what it waits for. To go on waiting for one, raise --timeout.` + revisionHelp,
		Example: `  git push && sorsa wait HEAD
  sorsa wait v1.4.0..HEAD
  sorsa wait "$GITHUB_SHA" --server https://sorsa.example.com --timeout 15m`,
		Args:              oneArgument(revisionExample),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	flags, format := AddFlags(cmd), outputFlag(cmd)
	timeout := cmd.Flags().Duration("timeout", 30*time.Minute, "give up after this long, or never with 0")

	cmd.RunE = flags.Run(func(cmd *cobra.Command, client *api.Client, args []string) error {
		if *timeout < 0 {
			return term.Usagef("--timeout cannot be negative")
		}
		after, sha, err := resolveRange(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		w := &waiter{client: client, after: after, sha: sha, progress: newProgress(cmd.OutOrStdout())}
		if format.String() == asJSON {
			w.progress = newProgress(cmd.ErrOrStderr())
		}
		if err := w.wait(cmd, *timeout); err != nil {
			return err
		}
		if err := show(cmd.OutOrStdout(), format, w.commit, problemTable(w.problems), verdictLine(w.commit)); err != nil {
			return err
		}
		if w.commit.Overall.State != state.Succeeded {
			return term.Failed
		}
		return nil
	})
	return cmd
}

func verdictLine(commit *api.Commit) table {
	line := verdictCell(commit.Overall.State)
	line.Text = fmt.Sprintf("commit %s %s: %s", state.Short(commit.SHA), commit.Overall.State, commit.Overall.Reason)
	return table{{line}}
}

// waiter follows a commit, and the others that it covers, to their verdict.
type waiter struct {
	client *api.Client
	// after is the commit before a range, and is empty for no range.
	after, sha string
	progress   *progress

	// commit is its last known state, with an Overall for all that the wait covers.
	commit *api.Commit
	// problems are those of the commit that failed, and obstacle says why there is no verdict yet.
	problems []manifest.Problem
	obstacle string
}

var errDecided = errors.New("the commit has its verdict")

func (w *waiter) wait(cmd *cobra.Command, timeout time.Duration) error {
	ctx := cmd.Context()
	if timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	err := follower{
		cmd: cmd, client: w.client, firstContact: firstContact,
		connecting: func() error {
			w.obstacle = "no answer from " + w.client.Server()
			return w.prompt(ctx)
		},
		changed: func() error { return w.look(ctx) },
	}.follow(ctx)
	switch {
	case w.commit != nil && w.commit.Overall.State != state.Pending:
		return nil
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		if w.commit != nil && w.commit.WaitingFor != "" {
			return fmt.Errorf("commit %s has no verdict after %s, since it still waits its turn: %s", state.Short(w.sha), timeout, w.obstacle)
		}
		return fmt.Errorf("commit %s has no verdict after %s: %s", state.Short(w.sha), timeout, w.obstacle)
	default:
		return err
	}
}

// prompt asks for a fetch. A force-push may have just brought back a commit that the
// server knows from earlier, and its old verdict must not be taken for the new one.
func (w *waiter) prompt(ctx context.Context) error {
	commit, err := w.client.Commit(ctx, w.sha)
	passed := api.IsPassed(err)
	if !passed && api.IsNotFound(err) {
		return w.sync(ctx)
	} else if !passed && err != nil {
		return err
	}
	status, err := w.client.Status(ctx)
	if err != nil {
		return err
	}
	if !passed && status.Head == commit.SHA {
		return w.sync(ctx)
	}
	// The first fetch to finish may have begun before the push. The second began after
	// it, and what it brought is recorded before the third begins.
	deadline := time.Now().Add(fetchTimeout)
	for range 3 {
		if status, err = w.fetch(ctx, status, deadline); err != nil {
			return err
		}
	}
	return nil
}

// sync prompts a fetch if the token may. If it may only read, the server's next fetch will do.
func (w *waiter) sync(ctx context.Context) error {
	if err := w.client.Sync(ctx); !api.IsForbidden(err) {
		return err
	}
	return nil
}

// fetch prompts a fetch, and waits until one has finished since before, or it is plain that none will be.
func (w *waiter) fetch(ctx context.Context, before *api.Status, deadline time.Time) (*api.Status, error) {
	if err := w.sync(ctx); err != nil {
		return nil, err
	}
	for {
		status, err := w.client.Status(ctx)
		if err != nil {
			return nil, err
		}
		was, is := before.Git.FetchedAt, status.Git.FetchedAt
		fetched := is != nil && (was == nil || !is.Equal(*was))
		gitIsDown := !status.Git.Reachable && status.Git.Error != api.Connecting
		if fetched || gitIsDown || status.Stalled != "" || time.Now().After(deadline) {
			return status, nil
		}
		// A fetch that finds nothing is no change, so the event stream would not tell of it.
		if !pace.Sleep(ctx, 50*time.Millisecond) {
			return nil, ctx.Err()
		}
	}
}

// look reads the commit once, and returns errDecided if that ends the wait.
func (w *waiter) look(ctx context.Context) error {
	commit, err := w.client.Commit(ctx, w.sha)
	if api.IsNotFound(err) {
		return w.lookAtMissing(ctx, api.IsPassed(err))
	} else if err != nil {
		return err
	}
	var commits span
	// A push that added nothing leaves its tip to wait for.
	if w.after == "" || strings.HasPrefix(commit.SHA, w.after) {
		commits, err = readFetch(ctx, w.client, commit)
	} else if commits, err = readRange(ctx, w.client, w.after, commit); err == nil {
		commit.Overall = commits.overall()
	}
	if err != nil {
		return err
	}
	w.sha, w.commit, w.problems = commit.SHA, commit, nil
	if culprit := commits.find(commit.Overall.Culprit); culprit != nil {
		w.problems = culprit.Problems
	}
	if i := slices.IndexFunc(commits, func(c api.Commit) bool { return c.Counts.Pending > 0 }); i >= 0 {
		w.obstacle = fmt.Sprintf("%s; see 'sorsa commits get %s'", commits[i].Reason, state.Short(commits[i].SHA))
	}
	if err := w.progress.report(ctx, w.client, commits); err != nil || commit.Overall.State == state.Pending {
		return err
	}
	return errDecided
}

// lookAtMissing says why the commit is not in the journal, and ends the wait if the branch has passed it.
func (w *waiter) lookAtMissing(ctx context.Context, passed bool) error {
	status, err := w.client.Status(ctx)
	if err != nil {
		return err
	}
	pruned := ""
	if status.PrunedUpTo != nil {
		pruned = ", or was pruned with the events up to " + when(*status.PrunedUpTo)
	}
	trouble := recordingTrouble(status)
	// With trouble, a force-push back to the commit may be among what is not recorded.
	if passed && trouble == "" {
		return fmt.Errorf("commit %s will get no verdict: it came in through a merge, or is older than the journal%s; wait for the head of %s, %s",
			state.Short(w.sha), pruned, status.Source.Branch, state.Short(status.Head))
	}
	unrecorded := "it is not recorded yet" + pruned
	// Every commit is unrecorded at first, so the likely causes are shown only if the wait times out.
	guess := fmt.Sprintf("it may not be pushed, may not be a first-parent commit of branch %s, or may be older than the journal", status.Source.Branch)
	w.obstacle = joined(": ", unrecorded, cmp.Or(trouble, guess))
	return w.progress.note(joined(": ", "waiting for commit "+state.Short(w.sha), unrecorded, trouble))
}

// recordingTrouble says why no commit can be recorded just now, if that is so.
func recordingTrouble(status *api.Status) string {
	switch {
	case status.Disk.Error != "":
		return status.Disk.Error
	case status.Stalled != "":
		return status.Stalled
	case !status.Git.Reachable:
		return "Git cannot be reached: " + status.Git.Error
	case status.Backlog > 0:
		return "earlier commits are still being recorded"
	default:
		return ""
	}
}
