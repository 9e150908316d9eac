package journalcmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/sorsa-gitops/sorsa/internal/api"
	"github.com/sorsa-gitops/sorsa/internal/cli/remote"
	"github.com/sorsa-gitops/sorsa/internal/cli/term"
	"github.com/sorsa-gitops/sorsa/internal/server"
	"github.com/sorsa-gitops/sorsa/journal"
)

// source is a journal, wherever it is.
type source interface {
	Verify(context.Context) (*api.Verification, error)
	Export(context.Context, io.Writer) error
	Backup(context.Context, io.Writer) error
}

// withSource gives a command the flags that choose its journal, and makes run its RunE.
func withSource(cmd *cobra.Command, run func(*cobra.Command, source, []string) error) {
	dataDir := dataDirFlag(cmd, "read the journal of a stopped control plane in `DIR`, instead of asking a server")
	viaServer := remote.AddFlags(cmd).Run(func(cmd *cobra.Command, client *api.Client, args []string) error { return run(cmd, client, args) })

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		switch {
		case !cmd.Flags().Changed("data-dir"):
			return viaServer(cmd, args)
		case cmd.Flags().Changed("server"):
			return term.Usagef("give --server for a control plane that runs, or --data-dir for one that is stopped, not both")
		default:
			return run(cmd, folder(*dataDir), args)
		}
	}
}

func dataDirFlag(cmd *cobra.Command, usage string) *string {
	dataDir := cmd.Flags().String("data-dir", "", usage)
	_ = cmd.MarkFlagDirname("data-dir") // it fails only for a flag that does not exist
	return dataDir
}

// folder is a stopped control plane's data directory.
type folder string

func (f folder) journal() string { return filepath.Join(string(f), "journal") }

func (f folder) open(use func(*journal.Journal) error) error {
	j, err := journal.Open(f.journal(), journal.Options{ReadOnly: true})
	switch {
	case errors.Is(err, journal.ErrLocked):
		return fmt.Errorf("%w: ask that process with --server, or stop it", err)
	case errors.Is(err, fs.ErrNotExist) && !errors.Is(err, journal.ErrCorrupt):
		return fmt.Errorf("there is no journal in %s: give the --data-dir that 'sorsa run' was given", f.journal())
	case err != nil:
		return err
	}
	defer j.Close() // nothing was written, so closing cannot lose anything
	return use(j)
}

func (f folder) Verify(context.Context) (result *api.Verification, err error) {
	err = f.open(func(j *journal.Journal) error {
		result, err = server.Verify(j)
		return err
	})
	if errors.Is(err, journal.ErrCorrupt) {
		return &api.Verification{Damage: err.Error()}, nil
	}
	return result, err
}

func (f folder) Export(_ context.Context, w io.Writer) error {
	return f.read(func(snapshot *journal.Snapshot) error { return snapshot.Export(w) })
}

func (f folder) Backup(_ context.Context, w io.Writer) error {
	return f.read(func(snapshot *journal.Snapshot) error { return snapshot.Backup(w) })
}

func (f folder) read(read func(*journal.Snapshot) error) error {
	return f.open(func(j *journal.Journal) error { return j.Read(read) })
}
