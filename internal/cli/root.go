// Package cli assembles the sorsa command from the packages below it, one for each family of commands.
package cli

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/sorsa-gitops/sorsa/internal/cli/inspect"
	"github.com/sorsa-gitops/sorsa/internal/cli/journalcmd"
	"github.com/sorsa-gitops/sorsa/internal/cli/notifycmd"
	"github.com/sorsa-gitops/sorsa/internal/cli/operate"
	"github.com/sorsa-gitops/sorsa/internal/cli/preview"
	"github.com/sorsa-gitops/sorsa/internal/cli/remote"
	"github.com/sorsa-gitops/sorsa/internal/cli/run"
	"github.com/sorsa-gitops/sorsa/internal/cli/scaffold"
	"github.com/sorsa-gitops/sorsa/internal/cli/term"
	"github.com/sorsa-gitops/sorsa/internal/version"
)

// Main runs the command line and returns its exit code.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// A second signal ends the process at once.
	context.AfterFunc(ctx, stop)
	return term.Execute(ctx, Root(), os.Args[1:])
}

// Root returns the whole command tree.
func Root() *cobra.Command {
	root := term.Group("sorsa", "Deploy services to Kubernetes from Git, and answer on every commit whether it worked")
	root.AddCommand(versionCommand())
	root.AddCommand(run.Command(), run.DoctorCommand(), run.ReconcileCommand(), run.ReviewWorkerCommand())
	root.AddCommand(scaffold.Commands()...)
	root.AddCommand(inspect.Commands()...)
	root.AddCommand(preview.Command())
	root.AddCommand(remote.Commands()...)
	root.AddCommand(term.Group("services", "Show services, and change them through Git", append(remote.ServiceCommands(), operate.Commands()...)...))
	root.AddCommand(journalcmd.Command(), notifycmd.Command())
	return root
}

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := fmt.Fprintln(cmd.OutOrStdout(), "sorsa", version.String())
			return err
		},
	}
}
