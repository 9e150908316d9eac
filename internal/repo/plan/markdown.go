package plan

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/phrase"
)

// Text from a repository appears only as code, where no forge looks for markup,
// links or mentions; and never at the start of a line, where it could close a
// fence or be a GitLab quick action.

const (
	// MinMarkdown is the smallest limit that Markdown can keep to.
	MinMarkdown = 1024
	// maxValue bounds the characters shown of one value.
	maxValue = 300
	// leadIn is how many of them come before the first difference between two long values.
	leadIn = 40
	// maxSpan bounds the characters of one code span.
	maxSpan = 2 * maxValue
	// fewNames is how many of a group's services are listed in its heading's paragraph.
	fewNames = 10
	// omissionRoom is kept for the lines that say what was left out.
	omissionRoom = 256
)

// Markdown writes the plan in at most limit bytes, or in full if limit is 0. What
// does not fit is first shortened, then left out and counted.
func (p *Plan) Markdown(limit int) string {
	room := max(limit, MinMarkdown) - omissionRoom
	if limit == 0 {
		room = 1 << 30
	}
	out := fmt.Sprintf("### Plan for %s: %s\n", code(phrase.Clip(p.Environment, 63)), p.Summary())
	out += rolloutList(p.Rollout, (room-len(out))/3)
	out += problemList("Problems", p.Problems, (room-len(out))/2)
	out += problemList("Warnings", p.Warnings, (room-len(out))/4)
	shortened := false
	if len(p.Settings) > 0 {
		settings := "\n**Settings**\n" + diffBlock(settingFields(p))
		if shortened = len(out)+len(settings) > room; !shortened {
			out += settings
		}
	}
	return out + fitGroups(p.Groups(), room-len(out), shortened)
}

func rolloutList(rollout *Rollout, room int) (out string) {
	for _, step := range rollout.Steps() {
		line := "- **" + step.Label + "** " + code(step.Text) + "\n"
		if step.Warns {
			line = "- ⚠️ " + step.Text + "\n"
		}
		if len(out)+len(line) >= room {
			break
		}
		out += line
	}
	if out == "" {
		return ""
	}
	return "\n" + out
}

func settingFields(p *Plan) []GroupField {
	fields := make([]GroupField, len(p.Settings))
	for i, setting := range p.Settings {
		fields[i].FieldChange = setting
	}
	return fields
}

func problemList(title string, problems []manifest.Problem, room int) string {
	if len(problems) == 0 {
		return ""
	}
	var out strings.Builder
	out.WriteString("\n**" + title + "**\n\n")
	for i, problem := range problems {
		line := "- " + code(problem.String()) + "\n"
		if out.Len()+len(line) > room {
			fmt.Fprintf(&out, "- and %d more\n", len(problems)-i)
			break
		}
		out.WriteString(line)
	}
	return out.String()
}

// fitGroups gives as many groups as it can their headline, then their changes, then all their names.
// It ends with a note if anything was left out, here or earlier.
func fitGroups(groups []Group, room int, shortened bool) string {
	var sections []string
	omitted := 0
	for _, g := range groups {
		if section := headline(g); omitted == 0 && len(section) <= room {
			sections, room = append(sections, section), room-len(section)
		} else {
			omitted += len(g.Services)
		}
	}
	for _, part := range []func(Group) string{changes, allNames} {
		for i := range sections {
			if more := part(groups[i]); len(more) <= room {
				sections[i], room = sections[i]+more, room-len(more)
			} else {
				shortened = true
			}
		}
	}
	switch out := strings.Join(sections, ""); {
	case omitted > 0:
		return out + fmt.Sprintf("\n_There is no room for %s. `sorsa plan` shows everything._\n", phrase.Count(omitted, "more service"))
	case shortened:
		return out + "\n_There is no room for every detail. `sorsa plan` shows everything._\n"
	default:
		return out
	}
}

func headline(g Group) string {
	out := "\n**" + g.Title(code) + "**"
	if len(g.Services) > 1 {
		out += ": " + names(g.Services[:min(len(g.Services), fewNames)])
	}
	if rest := len(g.Services) - fewNames; rest > 0 {
		out += fmt.Sprintf(" and %d more", rest)
	}
	out += "\n"
	if len(g.Effects) > 0 {
		out += "\n"
	}
	for _, effect := range g.Effects {
		out += "- "
		if effect.Warns() {
			out += "⚠️ "
		}
		out += effect.Text()
		if effect.Detail != "" {
			out += ": " + code(phrase.Clip(effect.Detail, maxValue))
		}
		out += "\n"
	}
	return out
}

func changes(g Group) string {
	var out strings.Builder
	out.WriteString(diffBlock(g.Fields))
	for _, o := range g.Overridden {
		fmt.Fprintf(&out, "\n⚠️ The edit %s in %s has no effect: %s in %s overrides it.\n",
			code(phrase.Clip(o.Path+": "+o.Value, maxValue)), code(o.Place), code(phrase.Clip(o.ByValue, maxValue)), code(o.ByPlace))
	}
	return out.String()
}

func allNames(g Group) string {
	if len(g.Services) <= fewNames {
		return ""
	}
	return fmt.Sprintf("\n<details><summary>All %d services</summary>\n\n%s\n\n</details>\n", len(g.Services), names(g.Services))
}

func names(keys []manifest.Key) string {
	spans := make([]string, len(keys))
	for i, key := range keys {
		spans[i] = code(key.String())
	}
	return strings.Join(spans, ", ")
}

func diffBlock(fields []GroupField) string {
	if len(fields) == 0 {
		return ""
	}
	var lines strings.Builder
	for _, f := range fields {
		line := func(sign, value, place string) {
			lines.WriteString(printable(sign + " " + phrase.Clip(f.Path, maxValue) + ": " + phrase.Clip(value, maxValue)))
			if place != "" {
				lines.WriteString("   # " + printable(place))
			}
			lines.WriteByte('\n')
		}
		before, after := fromDifference(f.Old, f.New)
		if after == "" {
			line("-", before, f.Place)
			continue
		}
		if before != "" {
			line("-", before, "")
		}
		line("+", after, f.Place)
		for _, text := range f.Diff {
			// The bar keeps the file's text from starting the line.
			sign, rest := SplitDiffLine(text)
			lines.WriteString(printable(sign+"   | "+rest) + "\n")
		}
	}
	return "\n```diff\n" + lines.String() + "```\n"
}

// fromDifference drops the start that two values share, if clipping would otherwise hide how they differ.
func fromDifference(before, after string) (string, string) {
	a, b := []rune(before), []rune(after)
	shared := 0
	for shared < min(len(a), len(b)) && a[shared] == b[shared] {
		shared++
	}
	if max(len(a), len(b)) <= maxValue || shared < maxValue-leadIn {
		return before, after
	}
	return "…" + string(a[shared-leadIn:]), "…" + string(b[shared-leadIn:])
}

// code makes any text one code span. Its delimiter is the shortest run of backticks that the
// text lacks, because GitHub and GitLab open no span with more than 80. To have every
// run up to 35 takes 664 characters, which is more than maxSpan.
func code(text string) string {
	text = printable(phrase.Clip(text, maxSpan))
	runs := strings.FieldsFunc(text, func(r rune) bool { return r != '`' })
	ticks := "`"
	for slices.Contains(runs, ticks) {
		ticks += "`"
	}
	if len(runs) > 0 || text == "" {
		text = " " + text + " "
	}
	return ticks + text + ticks
}

// printable spells out line breaks, invisible characters and broken UTF-8.
func printable(text string) string {
	return phrase.Escape(text, func(r rune) bool { return !strconv.IsPrint(r) })
}
