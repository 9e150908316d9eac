package remote

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sorsa-gitops/sorsa/internal/api"
	"github.com/sorsa-gitops/sorsa/internal/cli/term"
	"github.com/sorsa-gitops/sorsa/internal/core/phrase"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
)

// Commands returns the top-level commands that ask a server.
func Commands() []*cobra.Command {
	return []*cobra.Command{
		term.Group("commits", "Show commits, and whether each one worked", listCommits(), getCommit()),
		statusCommand(), syncCommand(), waitCommand(),
	}
}

func listCommits() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List commits and their verdicts, newest first",
		Example: `  sorsa commits list
  sorsa commits list --limit 0 -o json | jq -r '.[] | select(.state == "failed") | .sha'`,
		Args: cobra.NoArgs,
	}
	flags, format := AddFlags(cmd), outputFlag(cmd)
	limit := cmd.Flags().Uint32("limit", 50, "show the latest `N` commits, or all with 0")

	cmd.RunE = flags.Run(func(cmd *cobra.Command, client *api.Client, _ []string) error {
		commits, err := latestCommits(cmd.Context(), client, int(*limit))
		if err != nil {
			return err
		}
		if err := show(cmd.OutOrStdout(), format, commits, tabulate("COMMIT STATE WHEN BY SUBJECT REASON", commits, commitRow)); err != nil {
			return err
		}
		switch n := len(commits); {
		case format.String() == asJSON:
		case n == 0:
			remark(cmd, "No commit has been recorded yet. 'sorsa status' shows whether Git answers.")
		case commits[n-1].Number > 1:
			remark(cmd, "%d older not shown; --limit 0 shows all.", commits[n-1].Number-1)
		}
		return nil
	})
	return cmd
}

// latestCommits reads pages until it has limit commits, or all of them with 0.
func latestCommits(ctx context.Context, client *api.Client, limit int) ([]api.Commit, error) {
	commits := []api.Commit{}
	for before := uint64(0); ; before = commits[len(commits)-1].Number {
		size := api.MaxLimit
		if limit > 0 {
			size = min(size, limit-len(commits))
		}
		page, err := client.Commits(ctx, before, size)
		if commits = append(commits, page...); err != nil || len(page) < size || len(commits) == limit {
			return commits, err
		}
	}
}

func commitRow(commit *api.Commit) []term.Cell {
	// One long subject must not push every reason off the screen.
	subject := phrase.Clip(commit.Subject, 50)
	return []term.Cell{
		text(state.Short(commit.SHA)), verdictCell(commit.State), text(when(commit.RecordedAt)), text(commit.Actor), text(subject), text(commit.Reason),
	}
}

func getCommit() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "get REV",
		Short: "Show a commit's verdict, service by service",
		Long:  "Show a commit's verdict, service by service, and the problems that it brought in." + revisionHelp,
		Example: `  sorsa commits get HEAD
  sorsa commits get 3f2a9c1 -o json`,
		Args:              oneArgument(revisionExample),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	flags, format := AddFlags(cmd), outputFlag(cmd)

	cmd.RunE = flags.Run(func(cmd *cobra.Command, client *api.Client, args []string) error {
		sha, err := resolveRevision(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		commit, err := client.Commit(cmd.Context(), sha)
		if api.IsNotFound(err) {
			return fmt.Errorf("%w: if it has just been pushed, use 'sorsa wait %s'", err, args[0])
		} else if err != nil {
			return err
		}
		return show(cmd.OutOrStdout(), format, commit,
			commitFields(commit), tabulate("SERVICE CHANGE GEN STATE IMAGE DETAIL", commit.Services, resultRow), problemTable(commit.Problems))
	})
	return cmd
}

func commitFields(commit *api.Commit) (fields table) {
	fields.field("Commit", commit.SHA)
	fields.field("Subject", commit.Subject)
	fields.painted("State", verdictCell(commit.State))
	fields.field("Reason", commit.Reason)
	if overall := commit.Overall; overall.First < commit.Number {
		cell := verdictCell(overall.State)
		cell.Text = fmt.Sprintf("%d commits, %s: %s", commit.Number-overall.First+1, overall.State, overall.Reason)
		fields.painted("Whole fetch", cell)
	}
	for _, wave := range commit.Waves {
		fields.field(fmt.Sprint("Wave ", wave.Number), waveCounts(wave))
	}
	fields.field("Author", commit.Author)
	fields.field("Merged authors", strings.Join(commit.MergedAuthors, ", "))
	if commit.Committer != commit.Author {
		fields.field("Committer", commit.Committer)
	}
	fields.field("Signer", commit.Signer)
	if commit.Accepted {
		fields.field("Accepted", "with --accept-commit, in place of a trusted signature")
	}
	fields.field("Force-pushed over", commit.Rewrote)
	fields.field("Recorded", when(commit.RecordedAt))
	if commit.AnsweredAt != nil {
		fields.field("Answered", "after "+commit.AnsweredAt.Sub(commit.RecordedAt).Round(time.Millisecond).String())
	}
	fields.field("Root digest", commit.RootDigest)
	switch delivery := commit.Delivery; {
	case delivery.Owed:
		fields.field("Forge", joined(": ", "not yet told", delivery.Error))
	case delivery.Error != "":
		fields.painted("Forge", term.Cell{Text: "given up: " + delivery.Error, Colour: term.Red})
	case delivery.Delivered != "":
		fields.field("Forge", "told "+string(delivery.Delivered))
	}
	return fields
}

func waveCounts(wave api.Wave) string {
	count := func(n int, words string) string {
		if n == 0 {
			return ""
		}
		return fmt.Sprint(n, " ", words)
	}
	return joined(", ", count(wave.Succeeded, "done"), count(wave.Failed, "failed"), count(wave.Underway, "under way"), count(wave.Superseded, "superseded"), count(wave.Untouched, "untouched"))
}

func resultRow(result *api.Result) []term.Cell {
	kinds := make([]string, len(result.Kinds))
	for i, kind := range result.Kinds {
		kinds[i] = string(kind)
	}
	return []term.Cell{
		text(result.Key().String()), text(strings.Join(kinds, ",")), integer(result.Generation), verdictCell(result.State), text(result.Image), {Text: result.Detail},
	}
}
