package journalcmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/sorsa-gitops/sorsa/internal/api"
	"github.com/sorsa-gitops/sorsa/internal/cli/term"
	"github.com/sorsa-gitops/sorsa/internal/statestore"
	"github.com/sorsa-gitops/sorsa/journal"
)

func restoreCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore FILE --data-dir DIR",
		Short: "Make a journal from a backup, and verify it",
		Long: `Make a journal from a backup, or from standard input if FILE is -, and verify it.
Stop the control plane first. A journal that holds events is never overwritten:
move DIR/journal away.

An old backup is safe to start from. sorsa compares it with Git and the cluster
before it writes anything.`,
		Example: `  sorsa journal restore sorsa.backup --data-dir /var/lib/sorsa
  gunzip < sorsa.backup.gz | sorsa journal restore - --data-dir /var/lib/sorsa`,
		Args: cobra.ExactArgs(1),
	}
	dataDir := dataDirFlag(cmd, "the `DIR` that 'sorsa run' will be given")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *dataDir == "" {
			return term.Usagef("say with --data-dir where to restore to")
		}
		backup, err := term.Open(cmd, args[0])
		if err != nil {
			return err
		}
		defer backup.Close()
		result, err := folder(*dataDir).restore(cmd.Context(), backup)
		if err != nil {
			return err
		}
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "The journal is restored and intact: %s.\n", extent(result))
		return err
	}
	return cmd
}

func (f folder) restore(ctx context.Context, backup io.Reader) (*api.Verification, error) {
	if err := os.MkdirAll(string(f), 0o700); err != nil {
		return nil, err
	}
	if err := journal.Restore(f.journal(), backup, journal.Options{NewestViews: statestore.ViewsVersion}); errors.Is(err, journal.ErrLocked) {
		return nil, fmt.Errorf("%w: stop it first", err)
	} else if err != nil {
		return nil, fmt.Errorf("nothing was restored: %w", err)
	}
	result, err := f.Verify(ctx)
	if err != nil || result.Intact {
		return result, err
	}
	// Left in place it would be started from, and the events in it may still be wanted.
	aside := f.journal() + ".damaged-" + time.Now().UTC().Format("20060102T150405")
	if err := os.Rename(f.journal(), aside); err != nil {
		return nil, fmt.Errorf("%s; move %s away before starting sorsa, since that failed here: %w", result.Damage, f.journal(), err)
	}
	return nil, fmt.Errorf("the backup was made from a damaged journal, which is set aside in %s; try an earlier one: %s", aside, result.Damage)
}
