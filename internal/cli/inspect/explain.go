package inspect

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sorsa-gitops/sorsa/internal/cli/term"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/phrase"
	"github.com/sorsa-gitops/sorsa/internal/repo/resolve"
)

func explainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain PROJECT/NAME [DIR]",
		Short: "Show each field of a service, where it came from and what it displaced",
		Example: `  sorsa explain shop/cart --environment prod
  sorsa explain shop/cart -o canonical | sha256sum        # the digest`,
		Args: cobra.RangeArgs(1, 2),
	}
	environment := environmentFlag(cmd, oneEnvironment)
	format := term.OutputFlag(cmd, "text", "json", "canonical")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		key, err := manifest.ParseKey(args[0])
		if err != nil {
			return term.Usagef("%w", err)
		}
		v, err := openView(cmd, args[1:], *environment)
		if err != nil {
			return err
		}
		explanation, declared := v.resolver.Explain(key)
		switch out := cmd.OutOrStdout(); {
		case !declared:
			return v.notFound(cmd, key)
		case explanation.Fault != nil:
			return v.fail(cmd, explanation.Fault.Problems)
		case explanation.Manifest == nil:
			return fmt.Errorf("%s does not run in %s: %s", key, v.environment, explanation.Absence)
		case format.String() == "json":
			return term.JSON(out, rendered(explanation))
		case format.String() == "canonical":
			_, err = out.Write(manifest.Canonical(key, explanation.Manifest.Service))
			return err
		default:
			return v.writeExplanation(out, explanation)
		}
	}
	return cmd
}

// notFound blames the project's unreadable files, if it has any: one may be the service's.
func (v *view) notFound(cmd *cobra.Command, key manifest.Key) error {
	var problems []manifest.Problem
	for _, fault := range v.resolution.Faults {
		if fault.Project == key.Project {
			problems = append(problems, fault.Problems...)
		}
	}
	if len(problems) > 0 {
		return v.fail(cmd, problems)
	}
	if near, ok := v.resolver.Nearest(key); ok {
		return fmt.Errorf("no descriptor declares %s: did you mean %s?", key, near)
	}
	return fmt.Errorf("no descriptor declares %s: 'sorsa render -o table' lists the services", key)
}

func (v *view) writeExplanation(w io.Writer, e resolve.Explanation) error {
	m := e.Manifest
	heading := [][]term.Cell{
		term.Cells("Service:", m.Key().String()),
		term.Cells("Environment:", v.environment),
		term.Cells("Digest:", m.Digest),
	}
	if hostname := manifest.Hostname(m.Key(), v.resolution.Settings.BaseDomain); m.State.Exposed && hostname != "" {
		heading = append(heading, term.Cells("Hostname:", hostname))
	}
	if m.Refusal != "" {
		heading = append(heading, []term.Cell{{Text: "Refused:"}, {Text: m.Refusal, Colour: term.Red}})
	}
	if err := term.Table(w, append(heading, nil)); err != nil {
		return err
	}
	if err := term.Table(w, fieldRows(m, e.Provenance)); err != nil || v.resolution.Settings.Release.IsZero() {
		return err
	}
	return term.Table(w, v.policyRows())
}

// policyRows lists the environment's release block, which holds for every service in it.
func (v *view) policyRows() [][]term.Cell {
	rows := [][]term.Cell{nil, term.Cells("ENVIRONMENT", "VALUE", "FROM")}
	for _, field := range v.resolution.Settings.Release.Fields() {
		rows = append(rows, term.Cells(field.Path, field.Value, v.resolver.PolicyPlace(strings.TrimPrefix(field.Path, "release."))))
	}
	return rows
}

// fieldRows lists the fields that files set, then those that they remove, then the defaults.
func fieldRows(m *manifest.Manifest, provenance manifest.Provenance) [][]term.Cell {
	rows := [][]term.Cell{term.Cells("FIELD", "VALUE", "PRECEDENCE", "FROM")}
	var defaults [][]term.Cell
	unlisted := maps.Clone(provenance)
	for _, field := range slices.Concat(m.Service.Fields(), m.State.Fields(), m.ReleaseFields()) {
		if origin, ok := provenance[field.Path]; ok {
			rows = append(rows, originRows(field.Path, origin)...)
			delete(unlisted, field.Path)
		} else {
			defaults = append(defaults, dim(term.Cells(field.Path, field.Value, "", "default")))
		}
	}
	for _, path := range slices.Sorted(maps.Keys(unlisted)) {
		rows = append(rows, originRows(path, provenance[path])...)
	}
	return append(rows, defaults...)
}

func originRows(path string, origin manifest.Origin) [][]term.Cell {
	rows := [][]term.Cell{sourceRow(path, origin.Source)}
	for _, loser := range origin.Displaced {
		verb := "  displaces"
		if loser.Value == origin.Value {
			verb = "  agrees with"
		}
		rows = append(rows, dim(sourceRow(verb, loser)))
	}
	return rows
}

func sourceRow(label string, source manifest.Source) []term.Cell {
	precedence := fmt.Sprint(source.Precedence)
	if strings.HasPrefix(label, "state.") || label == "urgent" {
		// State has one source, and is not layered.
		precedence = ""
	}
	return term.Cells(label, phrase.Clip(cmp.Or(source.Value, "<removed>"), valueWidth), precedence, fmt.Sprintf("%s:%d", source.File, source.Line))
}

// valueWidth keeps one long value from pushing every source off the screen. An image with its digest fits.
const valueWidth = 140

func dim(row []term.Cell) []term.Cell {
	for i := range row {
		row[i].Colour = term.Dim
	}
	return row
}
