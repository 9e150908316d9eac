package inspect

import (
	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"github.com/sorsa-gitops/sorsa/internal/cli/term"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/repo/resolve"
)

func renderCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "render [DIR]",
		Short: "Print the effective manifests of one environment",
		Long: `Print the effective manifests of one environment: every service after layering,
with its defaults, its digest and the source of each field.

If the environment has any problem, nothing is printed but the problems, since a
service that is missing from the output would look deleted.`,
		Example: `  sorsa render --environment prod -o json > prod.json
  sorsa render -o table`,
		Args: cobra.MaximumNArgs(1),
	}
	environment := environmentFlag(cmd, oneEnvironment)
	format := term.OutputFlag(cmd, "json", "yaml", "table")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		v, err := openView(cmd, args, *environment)
		if err != nil {
			return err
		}
		if problems := v.resolution.Problems(); len(problems) > 0 {
			return v.fail(cmd, problems)
		}
		switch out := cmd.OutOrStdout(); format.String() {
		case "table":
			return term.Table(out, v.table())
		case "yaml":
			data, err := yaml.Marshal(v.render())
			if err == nil {
				_, err = out.Write(data)
			}
			return err
		default:
			return term.JSON(out, v.render())
		}
	}
	return cmd
}

func (v *view) render() *manifest.Rendered {
	manifests := make([]manifest.RenderedManifest, len(v.resolution.Services))
	for i, outcome := range v.resolution.Services {
		explanation, _ := v.resolver.Explain(outcome.Key)
		manifests[i] = rendered(explanation)
	}
	all := manifest.NewRendered(v.environment, v.resolution.Settings.BaseDomain, manifests)
	all.Release = v.resolution.Settings.Release
	return all
}

func rendered(e resolve.Explanation) manifest.RenderedManifest {
	return manifest.RenderedManifest{Manifest: *e.Manifest, ProvenanceDigest: e.Provenance.Digest(), Provenance: e.Provenance}
}

func (v *view) table() [][]term.Cell {
	rows := [][]term.Cell{term.Cells("SERVICE", "DIGEST", "IMAGE", "STATE")}
	for _, outcome := range v.resolution.Services {
		m := outcome.Manifest
		rows = append(rows, term.Cells(m.Key().String(), m.Digest[:len("sha256:")+12], m.Service.Image, describeState(m)))
	}
	return rows
}

func describeState(m *manifest.Manifest) string {
	switch {
	case m.Refusal != "":
		return "refused"
	case m.State.Paused:
		return "paused"
	case m.State.Suspended:
		return "suspended"
	case m.State.Exposed:
		return "exposed"
	}
	return "-"
}
