package doctor

import (
	"fmt"
	"io"
	"slices"

	"github.com/sorsa-gitops/sorsa/internal/cli/term"
	"github.com/sorsa-gitops/sorsa/internal/core/phrase"
)

// State is how a check came out.
type State string

// The states. Only a Fault makes a report unhealthy.
const (
	OK State = "ok"
	// Skipped says that the part is not in use, or that another fault hides it.
	Skipped State = "skipped"
	// Warning says that deployments work, but that something is limited or cannot be seen.
	Warning State = "warning"
	Fault   State = "fault"
)

// Finding is one thing that a check found. A Warning or a Fault has a Fix.
type Finding struct {
	Check  string `json:"check"`
	State  State  `json:"state"`
	Detail string `json:"detail"`
	Fix    string `json:"fix,omitempty"`
}

func ok(detail string) []Finding      { return []Finding{{State: OK, Detail: detail}} }
func skipped(detail string) []Finding { return []Finding{{State: Skipped, Detail: detail}} }

func warning(detail, fix string) []Finding {
	return []Finding{{State: Warning, Detail: detail, Fix: fix}}
}

func fault(detail, fix string) []Finding { return []Finding{{State: Fault, Detail: detail, Fix: fix}} }

// orOK returns the findings or, if there are none, one that says that all is well.
func orOK(findings []Finding, detail string) []Finding {
	if len(findings) == 0 {
		return ok(detail)
	}
	return findings
}

// Report is all the findings.
type Report struct {
	Healthy  bool      `json:"healthy"`
	Findings []Finding `json:"findings"`
}

func newReport(findings []Finding) Report {
	return Report{Healthy: !slices.ContainsFunc(findings, func(f Finding) bool { return f.State == Fault }), Findings: findings}
}

// BadSettings reports an error that would stop run at its start, before any check can be made.
func BadSettings(err error) Report {
	return newReport([]Finding{{
		Check: "settings", State: Fault, Detail: err.Error(), Fix: "correct that flag or its file, and run doctor again for the other checks",
	}})
}

var colours = map[State]term.Colour{OK: term.Green, Skipped: term.Dim, Warning: term.Yellow, Fault: term.Red}

// Write prints the report as text or json.
func (r Report) Write(w io.Writer, format string) error {
	if format == "json" {
		return term.JSON(w, r)
	}
	var rows [][]term.Cell
	faults := 0
	for _, f := range r.Findings {
		rows = append(rows, []term.Cell{{Text: f.Check}, {Text: string(f.State), Colour: colours[f.State]}, {Text: f.Detail}})
		if f.Fix != "" {
			rows = append(rows, term.Cells("", "", "fix: "+f.Fix))
		}
		if f.State == Fault {
			faults++
		}
	}
	if err := term.Table(w, rows); err != nil {
		return err
	}
	_, err := fmt.Fprintf(w, "\n%s\n", phrase.Count(faults, "fault"))
	return err
}

// some names the first few items of a list.
func some(items []string) string { return phrase.Some(items, 3) }
