// Package journalcmd holds the commands that check, copy and restore the journal,
// through a running control plane or in the data directory of a stopped one.
package journalcmd

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/sorsa-gitops/sorsa/internal/api"
	"github.com/sorsa-gitops/sorsa/internal/archive"
	"github.com/sorsa-gitops/sorsa/internal/cli/term"
	"github.com/sorsa-gitops/sorsa/internal/core/phrase"
	"github.com/sorsa-gitops/sorsa/internal/wholefile"
)

// Command returns `sorsa journal`.
func Command() *cobra.Command {
	return term.Group("journal", "Check, export, back up and restore the journal", verifyCommand(), exportCommand(), backupCommand(), restoreCommand())
}

func verifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify",
		Short: "Check the hash chain, and that a replay gives the stored state",
		Long: `Check the journal's hash chain, and that replaying its events gives the state
that is stored beside them. It names the first bad event, and then exits with 1.
With --archive-dir, it also checks that the archived events lead up to the journal.`,
		Example: `  sorsa journal verify
  sorsa journal verify --data-dir /var/lib/sorsa --archive-dir /mnt/archive`,
		Args: cobra.NoArgs,
	}
	format := term.OutputFlag(cmd, "text", "json")
	archiveDir := cmd.Flags().String("archive-dir", "", "also check the pruned events that 'sorsa run' archived in `DIR`")
	withSource(cmd, func(cmd *cobra.Command, from source, _ []string) error {
		result, err := from.Verify(cmd.Context())
		if err != nil {
			return err
		}
		if result.Intact && *archiveDir != "" {
			if result.ArchivedFrom, err = archive.Verify(*archiveDir, result.Pruned); err != nil {
				result.Intact, result.Damage, err = false, err.Error(), nil
			}
		}
		if format.String() == "json" {
			err = term.JSON(cmd.OutOrStdout(), result)
		} else if result.Intact {
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "The journal is intact: %s.\n", extent(result))
		}
		if !result.Intact {
			return errors.New(result.Damage)
		}
		return err
	})
	return cmd
}

func extent(result *api.Verification) string {
	if result.Events == 0 {
		return "it holds no event"
	}
	text := fmt.Sprintf("it ends at event %d, with hash %s", result.Events, term.Plain(result.Hash))
	if pruned := result.Pruned.Sequence; pruned > 0 {
		text += fmt.Sprintf(".\nEvents 1 to %d are pruned", pruned)
	}
	if result.ArchivedFrom > 0 {
		text += fmt.Sprintf("; the archive holds those from %d on, and is intact", result.ArchivedFrom)
	}
	if result.Lost > 0 {
		text += fmt.Sprintf(".\nIt has lost %s to damage in the past, and carried on from Git and the cluster", phrase.Count(int(result.Lost), "event"))
	}
	return text
}

func exportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "export [FILE]",
		Short: "Write every event as a line of JSON",
		Long: `Write every event that is not pruned as a line of JSON, oldest first, to FILE or
to standard output. An export is for audits and searches; to restore, use a backup.`,
		Example: `  sorsa journal export | jq -c 'select(.type == "rolled-back")'
  sorsa journal export events.jsonl --data-dir /var/lib/sorsa`,
		Args: cobra.MaximumNArgs(1),
	}
	withSource(cmd, func(cmd *cobra.Command, from source, args []string) error { return save(cmd, args, from.Export) })
	return cmd
}

func backupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "backup [FILE]",
		Short: "Copy the journal to one file, even while it is in use",
		Long: `Copy the journal, as of one instant, to FILE or to standard output. FILE appears,
or is replaced, only once the backup is whole and on disk.`,
		Example: `  sorsa journal backup sorsa.backup
  sorsa journal backup | gzip > sorsa.backup.gz`,
		Args: cobra.MaximumNArgs(1),
	}
	withSource(cmd, func(cmd *cobra.Command, from source, args []string) error {
		if isStandard(args) && term.IsTerminal(cmd.OutOrStdout()) {
			return term.Usagef("a backup is not text: name a file, or redirect the output")
		}
		return save(cmd, args, from.Backup)
	})
	return cmd
}

// isStandard reports whether the arguments name standard output, and no file.
func isStandard(args []string) bool { return len(args) == 0 || args[0] == "-" }

func save(cmd *cobra.Command, args []string, write func(context.Context, io.Writer) error) error {
	if isStandard(args) {
		return write(cmd.Context(), cmd.OutOrStdout())
	}
	if err := wholefile.Write(args[0], func(w io.Writer) error { return write(cmd.Context(), w) }); err != nil {
		return err
	}
	cmd.PrintErrf("Wrote %s.\n", term.Plain(args[0]))
	return nil
}
