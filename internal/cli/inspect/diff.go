package inspect

import (
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/sorsa-gitops/sorsa/internal/cli/term"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
)

func diffCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "diff A.json B.json",
		Short: "Compare two rendered files, field by field",
		Long: `Compare two files that 'sorsa render -o json' wrote, field by field. Either may be -
for standard input. Where a value came from is no difference.`,
		Example: `  sorsa render -e staging > staging.json
  sorsa render -e prod | sorsa diff staging.json -`,
		Args: cobra.ExactArgs(2),
	}
	format := term.OutputFlag(cmd, "text", "json")
	exitCode := cmd.Flags().Bool("exit-code", false, "exit with 1 if the files differ")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if args[0] == "-" && args[1] == "-" {
			return term.Usagef("only one of the files can be standard input")
		}
		before, err := ReadRendered(cmd, args[0])
		if err != nil {
			return err
		}
		after, err := ReadRendered(cmd, args[1])
		if err != nil {
			return err
		}
		d := compare(before, after)
		if out := cmd.OutOrStdout(); format.String() == "json" {
			err = term.JSON(out, d)
		} else {
			err = writeLines(out, d.lines(term.PaletteFor(out)))
		}
		if err == nil && *exitCode && !d.isEmpty() {
			return term.Failed
		}
		return err
	}
	return cmd
}

// ReadRendered reads the rendered file that an argument names.
func ReadRendered(cmd *cobra.Command, name string) (*manifest.Rendered, error) {
	source, err := term.Open(cmd, name)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	rendered, err := manifest.ReadRendered(source)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return rendered, nil
}

type difference struct {
	// Settings holds what differs outside the services.
	Settings []manifest.FieldChange `json:"settings"`
	Services []serviceDifference    `json:"services"`
}

type serviceDifference struct {
	ProjectID string `json:"projectId"`
	Name      string `json:"name"`
	// Change is created, changed or deleted.
	Change    string                 `json:"change"`
	OldDigest string                 `json:"oldDigest,omitempty"`
	NewDigest string                 `json:"newDigest,omitempty"`
	Fields    []manifest.FieldChange `json:"fields"`
}

func (d difference) isEmpty() bool { return len(d.Settings)+len(d.Services) == 0 }

func compare(before, after *manifest.Rendered) difference {
	d := difference{Settings: appendIfChanged([]manifest.FieldChange{}, "baseDomain", before.BaseDomain, after.BaseDomain), Services: []serviceDifference{}}
	d.Settings = append(d.Settings, manifest.DiffPolicy(before.Release, after.Release)...)
	pairs := map[manifest.Key][2]*manifest.Manifest{}
	for side, rendered := range []*manifest.Rendered{before, after} {
		for i := range rendered.Manifests {
			m := &rendered.Manifests[i].Manifest
			pair := pairs[m.Key()]
			pair[side] = m
			pairs[m.Key()] = pair
		}
	}
	for _, key := range slices.SortedFunc(maps.Keys(pairs), manifest.Key.Compare) {
		if service, differs := compareService(key, pairs[key][0], pairs[key][1]); differs {
			d.Services = append(d.Services, service)
		}
	}
	return d
}

func compareService(key manifest.Key, before, after *manifest.Manifest) (serviceDifference, bool) {
	d := serviceDifference{ProjectID: key.Project, Name: key.Name, Change: "changed"}
	switch nothing := (&manifest.Manifest{Service: manifest.DefaultService()}); {
	case before == nil:
		d.Change, before = "created", nothing
	case after == nil:
		d.Change, after = "deleted", nothing
	case before.Digest == after.Digest && before.State.Equal(after.State) && before.Refusal == after.Refusal && len(manifest.DiffRelease(before, after)) == 0:
		return d, false
	}
	d.OldDigest, d.NewDigest = before.Digest, after.Digest
	d.Fields = slices.Concat(manifest.Diff(&before.Service, &after.Service), manifest.DiffState(before.State, after.State), manifest.DiffRelease(before, after))
	d.Fields = appendIfChanged(d.Fields, "refusal", before.Refusal, after.Refusal)
	// A missing service was compared as if it had every default. Do not show those values.
	for i := range d.Fields {
		switch d.Change {
		case "created":
			d.Fields[i].Old = ""
		case "deleted":
			d.Fields[i].New = ""
		}
	}
	return d, true
}

func appendIfChanged(changes []manifest.FieldChange, path, before, after string) []manifest.FieldChange {
	if before == after {
		return changes
	}
	return append(changes, manifest.FieldChange{Path: path, Old: before, New: after})
}

var marks = map[string]term.Cell{"created": {Text: "+", Colour: term.Green}, "changed": {Text: "~", Colour: term.Yellow}, "deleted": {Text: "-", Colour: term.Red}}

func (d difference) lines(palette term.Palette) []string {
	if d.isEmpty() {
		return []string{"No differences"}
	}
	lines := fieldLines(palette, "", d.Settings)
	counts := map[string]int{}
	for _, service := range d.Services {
		counts[service.Change]++
		mark := marks[service.Change]
		lines = append(lines, palette.Paint(mark.Colour, mark.Text+" "+term.Plain(service.ProjectID+"/"+service.Name)))
		lines = append(lines, fieldLines(palette, "    ", service.Fields)...)
	}
	return append(lines, fmt.Sprintf("%d created, %d changed, %d deleted", counts["created"], counts["changed"], counts["deleted"]))
}

func fieldLines(palette term.Palette, indent string, changes []manifest.FieldChange) []string {
	lines := make([]string, len(changes))
	for i, change := range changes {
		mark, value := marks["changed"], change.Old+" -> "+change.New
		switch {
		case change.Old == "":
			mark, value = marks["created"], change.New
		case change.New == "":
			mark, value = marks["deleted"], change.Old
		}
		lines[i] = indent + palette.Paint(mark.Colour, mark.Text) + " " + term.Plain(change.Path+": "+value)
	}
	return lines
}
