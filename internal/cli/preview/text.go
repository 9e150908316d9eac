package preview

import (
	"fmt"
	"strings"

	"github.com/sorsa-gitops/sorsa/internal/cli/term"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/repo/plan"
)

var actionColours = map[plan.Action]term.Colour{
	plan.Reject: term.Red, plan.Hold: term.Red, plan.Delete: term.Red, plan.Create: term.Green, plan.Update: term.Bold,
}

var diffColours = map[string]term.Colour{"+": term.Green, "-": term.Red, " ": term.Dim}

// namesWidth is where a group's list of services wraps.
const namesWidth = 96

// A page is text for a terminal. All that is written to it is made plain.
type page struct {
	strings.Builder
	palette term.Palette
}

func (p *page) paint(colour term.Colour, text string) string {
	return p.palette.Paint(colour, term.Plain(text))
}

func (p *page) line(colour term.Colour, format string, args ...any) {
	p.WriteString(p.paint(colour, fmt.Sprintf(format, args...)) + "\n")
}

// Text writes a plan for a terminal.
func Text(planned *plan.Plan, palette term.Palette) string {
	p := &page{palette: palette}
	p.line(term.Bold, "Plan for %s: %s", planned.Environment, planned.Summary())
	for _, step := range planned.Rollout.Steps() {
		if step.Warns {
			p.line(term.Yellow, "  ! %s", step.Text)
		} else {
			p.line("", "  %-7s %s", step.Label, step.Text)
		}
	}
	if len(planned.Settings) > 0 {
		p.WriteString("\n")
		p.line(term.Bold, "Settings")
	}
	for _, setting := range planned.Settings {
		p.field(plan.GroupField{FieldChange: setting})
	}
	for _, group := range planned.Groups() {
		p.group(group)
	}
	p.problems(term.Yellow, "warning: ", planned.Warnings)
	p.problems(term.Red, "", planned.Problems)
	return p.String()
}

func (p *page) group(g plan.Group) {
	p.WriteString("\n")
	p.line(actionColours[g.Action], "%s", g.Title(term.Plain))
	if len(g.Services) > 1 {
		p.names(g.Services)
	}
	for _, field := range g.Fields {
		p.field(field)
	}
	for _, effect := range g.Effects {
		text := strings.TrimSuffix(effect.Text()+": "+effect.Detail, ": ")
		if effect.Warns() {
			p.line(term.Yellow, "  ! %s", text)
		} else {
			p.line("", "  > %s", text)
		}
	}
	for _, o := range g.Overridden {
		p.line(term.Yellow, "  ! the edit %s: %s (%s) is overridden by %s (%s)", o.Path, o.Value, o.Place, o.ByValue, o.ByPlace)
	}
}

func (p *page) names(keys []manifest.Key) {
	line := " "
	for _, key := range keys {
		if len(line) > 1 && len(line)+len(key.String()) >= namesWidth {
			p.line(term.Dim, "%s", line)
			line = " "
		}
		line += " " + key.String()
	}
	p.line(term.Dim, "%s", line)
}

func (p *page) field(f plan.GroupField) {
	switch {
	case f.Old == "":
		p.WriteString(p.paint(term.Green, "  + "+f.Path+": "+f.New))
	case f.New == "":
		p.WriteString(p.paint(term.Red, "  - "+f.Path+": "+f.Old))
	default:
		p.WriteString(p.paint("", "  ~ "+f.Path+": ") + p.paint(term.Red, f.Old) + " -> " + p.paint(term.Green, f.New))
	}
	if f.Place != "" {
		p.WriteString(p.paint(term.Dim, "  ("+f.Place+")"))
	}
	p.WriteString("\n")
	for _, line := range f.Diff {
		sign, text := plan.SplitDiffLine(line)
		p.line(diffColours[sign], "      %s%s", sign, text)
	}
}

func (p *page) problems(colour term.Colour, label string, problems []manifest.Problem) {
	if len(problems) > 0 {
		p.WriteString("\n")
	}
	for _, problem := range problems {
		problem.Message = label + problem.Message
		p.line(colour, "%s", problem)
	}
}
