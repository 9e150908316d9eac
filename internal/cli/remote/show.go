package remote

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sorsa-gitops/sorsa/internal/api"
	"github.com/sorsa-gitops/sorsa/internal/cli/term"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/server/health"
)

const asJSON = "json"

func outputFlag(cmd *cobra.Command) *term.Format { return term.OutputFlag(cmd, "table", asJSON) }

// table is rows of cells. One with no rows is left out.
type table [][]term.Cell

// show writes a value as JSON, or as its tables with a blank line between them.
func show[T any](w io.Writer, format *term.Format, value T, tables ...table) error {
	if format.String() == asJSON {
		return term.JSON(w, value)
	}
	for i, rows := range slices.DeleteFunc(tables, func(rows table) bool { return len(rows) == 0 }) {
		if i > 0 {
			rows = append(table{nil}, rows...)
		}
		if err := term.Table(w, rows); err != nil {
			return err
		}
	}
	return nil
}

// tabulate makes a row of each item, under a heading of space-separated titles; of no items, nothing.
func tabulate[T any](heading string, items []T, row func(*T) []term.Cell) table {
	if len(items) == 0 {
		return nil
	}
	rows := table{titles(heading)}
	for i := range items {
		rows = append(rows, row(&items[i]))
	}
	return rows
}

func titles(heading string) []term.Cell {
	row := term.Cells(strings.Fields(heading)...)
	for i := range row {
		row[i].Colour = term.Bold
	}
	return row
}

// field adds a labelled value, unless it is empty.
func (t *table) field(label, value string) { t.painted(label, term.Cell{Text: value}) }

func (t *table) painted(label string, value term.Cell) {
	if value.Text != "" {
		*t = append(*t, []term.Cell{{Text: label + ":"}, value})
	}
}

// text makes a cell, with a dash for nothing so that a row always splits into the same columns.
func text(value string) term.Cell { return term.Cell{Text: cmp.Or(value, "-")} }

func integer(n int64) term.Cell { return text(fmt.Sprint(n)) }

// when writes a time as --at reads it.
func when(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}

func shortDigest(digest string) string {
	hex := strings.TrimPrefix(digest, "sha256:")
	return hex[:min(len(hex), 12)]
}

func problemTable(problems []manifest.Problem) table {
	return tabulate("PROBLEMS", problems, func(p *manifest.Problem) []term.Cell { return term.Cells(p.String()) })
}

func verdictCell(verdict state.Verdict) term.Cell {
	colours := map[state.Verdict]term.Colour{state.Succeeded: term.Green, state.Failure: term.Red}
	return term.Cell{Text: string(verdict), Colour: cmp.Or(colours[verdict], term.Yellow)}
}

// statusCell is green only for a service that is known to run what Git says.
func statusCell(service *api.Service) term.Cell {
	status := string(service.Lifecycle)
	if isNew := service.Waiting != nil && service.Waiting.ReleasedDigest == ""; !service.Confirmed && !isNew {
		status += " (unconfirmed)"
	}
	if service.Deleting {
		status += ", being deleted"
	}
	for _, qualifier := range health.Of(service).Qualifiers {
		if qualifier != health.NotConfirmed {
			status += ", " + qualifier
		}
	}
	switch {
	case status == string(state.Ready):
		return term.Cell{Text: status, Colour: term.Green}
	case status == string(state.Paused), status == string(state.Suspended):
		return term.Cell{Text: status, Colour: term.Dim}
	case service.Lifecycle == state.Failed, service.Lifecycle == state.Unavailable:
		return term.Cell{Text: status, Colour: term.Red}
	default:
		return term.Cell{Text: status, Colour: term.Yellow}
	}
}

func instances(service *api.Service) string {
	return fmt.Sprintf("%d/%d", service.ReadyInstances, service.DesiredInstances)
}

// joined leaves out the empty parts.
func joined(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), separator)
}

// remark writes a line for the reader, and not for a pipe.
func remark(cmd *cobra.Command, format string, args ...any) {
	cmd.PrintErrln(term.Plain(fmt.Sprintf(format, args...)))
}
