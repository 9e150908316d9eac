package remote

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sorsa-gitops/sorsa/internal/api"
	"github.com/sorsa-gitops/sorsa/internal/cli/term"
	"github.com/sorsa-gitops/sorsa/internal/core/phrase"
)

func statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show what the control plane follows, and what stands in its way",
		Example: `  sorsa status
  sorsa status -o json | jq -e '.git.reachable and .cluster.reachable'`,
		Args: cobra.NoArgs,
	}
	flags, format := AddFlags(cmd), outputFlag(cmd)
	cmd.RunE = flags.Run(func(cmd *cobra.Command, client *api.Client, _ []string) error {
		status, err := client.Status(cmd.Context())
		if err != nil {
			return err
		}
		return show(cmd.OutOrStdout(), format, status, statusFields(client.Server(), status), problemTable(status.Problems))
	})
	return cmd
}

func statusFields(server string, status *api.Status) (fields table) {
	fields.field("Server", server)
	fields.field("Version", status.Version)
	if status.Standby {
		fields.painted("Standby", term.Cell{Text: "another instance holds the Lease, so what follows may be old", Colour: term.Yellow})
	}
	fields.field("Repository", status.Source.Repository)
	fields.field("Branch", status.Source.Branch)
	fields.field("Path", status.Source.Path)
	fields.field("Environment", status.Source.Environment)
	fields.field("Head", cmp.Or(status.Head, "no commit recorded yet"))
	fields.field("Root digest", status.RootDigest)
	fields.field("Journal", fmt.Sprintf("at event %d, commit %d", status.Sequence, status.Commits))
	fields.painted("Disk", term.Cell{Text: status.Disk.Error, Colour: term.Red})
	fields.painted("Git", reachability(status.Git.Reachable, status.Git.Error))
	if status.Git.FetchedAt != nil {
		fields.field("Last fetch", when(*status.Git.FetchedAt))
	}
	fields.painted("Stalled", term.Cell{Text: status.Stalled, Colour: term.Red})
	if status.Backlog > 0 {
		fields.field("Commits to record", fmt.Sprint(status.Backlog))
	}
	fields.painted("Cluster", reachability(status.Cluster.Reachable, status.Cluster.Error))
	fields.painted("Operator", term.Cell{Text: status.Operator.Error, Colour: term.Red})
	fields.painted("Upstream", term.Cell{Text: status.Upstream.Error, Colour: term.Red})
	if status.PrunedUpTo != nil {
		fields.field("Pruned up to", when(*status.PrunedUpTo))
	}
	fields.painted("Pruning", term.Cell{Text: status.Pruning.Error, Colour: term.Red})
	switch n := status.Differing; {
	case n == 1:
		fields.painted("Services", term.Cell{Text: "1 service differs from Git; see 'sorsa services list'", Colour: term.Yellow})
	case n > 1:
		fields.painted("Services", term.Cell{Text: fmt.Sprintf("%d services differ from Git; see 'sorsa services list'", n), Colour: term.Yellow})
	}
	fields.painted("Forge", term.Cell{Text: status.Forge.Error, Colour: term.Red})
	if status.Forge.Owed > 0 {
		fields.field("Statuses to send", fmt.Sprint(status.Forge.Owed))
	}
	for _, r := range status.Receivers {
		if r.Error != "" {
			fields.painted("Receiver "+r.Name, term.Cell{Text: fmt.Sprintf("%s; %s owed", r.Error, phrase.Count(r.Owed, "notice")), Colour: term.Red})
		}
	}
	return fields
}

func reachability(reachable bool, reason string) term.Cell {
	if reachable {
		return term.Cell{Text: "reachable", Colour: term.Green}
	}
	return term.Cell{Text: "unreachable: " + reason, Colour: term.Red}
}

func syncCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "sync",
		Short: "Prompt the control plane to fetch now",
		Long: `Prompt the control plane to fetch now, instead of at its next poll. This returns
at once; 'sorsa wait' prompts a fetch too, and waits for the verdict.`,
		Example: "  git push && sorsa sync",
		Args:    cobra.NoArgs,
	}
	cmd.RunE = AddFlags(cmd).Run(func(cmd *cobra.Command, client *api.Client, _ []string) error {
		if err := client.Sync(cmd.Context()); err != nil {
			return err
		}
		_, err := fmt.Fprintln(cmd.OutOrStdout(), "Fetch prompted.")
		return err
	})
	return cmd
}
