package run

import (
	"io"
	"log/slog"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/sorsa-gitops/sorsa/controllers"
	"github.com/sorsa-gitops/sorsa/internal/cli/inspect"
	"github.com/sorsa-gitops/sorsa/internal/cli/term"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/projection"
	"github.com/sorsa-gitops/sorsa/internal/kubeconfig"
)

// ReconcileCommand returns the reconcile command.
func ReconcileCommand() *cobra.Command {
	var once controllers.Once
	var file, config string
	cmd := &cobra.Command{
		Use:   "reconcile -f RENDERED.json",
		Short: "Write rendered manifests to a cluster, once, with no repository",
		Long: `Write the output of 'sorsa render -o json' to a cluster as the control plane would.

It deletes nothing, and refuses the resources that a control plane owns. Only a
control plane waits as a release block asks: this writes every service at once, and says so.`,
		Example: `  sorsa render -o json | sorsa reconcile -f - --dry-run`,
		Args:    cobra.NoArgs,
	}
	cmd.Flags().StringVarP(&file, "file", "f", "", "rendered manifests, or - for standard input (required)")
	cmd.Flags().BoolVar(&once.DryRun, "dry-run", false, "say what would be written, and write nothing")
	cmd.Flags().BoolVar(&once.Adopt, "adopt", false, "take over resources that no sorsa wrote")
	cmd.Flags().StringVar(&config, "kubeconfig", "", kubeconfig.Usage)
	cmd.Flags().StringVar(&once.NamespacePrefix, "namespace-prefix", projection.DefaultPrefix, prefixUsage)
	format := term.OutputFlag(cmd, "table", "json")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if file == "" {
			return term.Usagef("-f is required")
		}
		if err := projection.CheckPrefix(once.NamespacePrefix); err != nil {
			return term.Usagef("--namespace-prefix %v", err)
		}
		manifests, err := readManifests(cmd, file)
		if err != nil {
			return err
		}
		routeLibraryLogs(slog.New(slog.DiscardHandler))
		if once.Cluster, _, err = kubeconfig.Load(config); err != nil {
			return err
		}
		results, err := once.Run(cmd.Context(), manifests)
		if err != nil {
			return err
		}
		if format.String() == "json" {
			err = term.JSON(cmd.OutOrStdout(), results)
		} else {
			err = printResults(cmd.OutOrStdout(), results, once.DryRun)
		}
		if err == nil && slices.ContainsFunc(results, func(r controllers.Result) bool { return r.Action == controllers.Refused }) {
			return term.Failed
		}
		return err
	}
	return cmd
}

func readManifests(cmd *cobra.Command, name string) ([]*manifest.Manifest, error) {
	rendered, err := inspect.ReadRendered(cmd, name)
	if err != nil {
		return nil, err
	}
	manifests := make([]*manifest.Manifest, len(rendered.Manifests))
	for i := range rendered.Manifests {
		manifests[i] = &rendered.Manifests[i].Manifest
	}
	if !rendered.Release.IsZero() || slices.ContainsFunc(manifests, func(m *manifest.Manifest) bool { return !m.Release.IsZero() }) {
		cmd.PrintErrln("warning: reconcile writes every service at once: only sorsa run waits for the needs, waves, bakes, canaries, windows and freezes of release")
	}
	return manifests, nil
}

func printResults(w io.Writer, results []controllers.Result, dryRun bool) error {
	rows := [][]term.Cell{term.Cells("PROJECT", "NAME", "ACTION", "GEN", "DETAIL")}
	for _, r := range results {
		action := string(r.Action)
		if dryRun {
			action += " (dry run)"
		}
		rows = append(rows, term.Cells(r.ProjectID, r.Name, action, strconv.FormatInt(r.Generation, 10), r.Detail))
	}
	return term.Table(w, rows)
}
