package forge

import (
	"strings"
	"unicode"

	"github.com/sorsa-gitops/sorsa/internal/core/phrase"
)

// The limits, in characters, of the strictest forge.
const (
	descriptionLimit = 140
	titleLimit       = 255
)

// Describe returns text as a status will show it: one line that every forge takes.
func Describe(text string) string {
	return phrase.OneLine(strings.Map(func(r rune) rune {
		if r > 0xFFFF { // GitHub refuses these, which are most emoji
			return unicode.ReplacementChar
		}
		return r
	}, text), descriptionLimit)
}

// escapeQuickActions returns Markdown as forges store it, with no line that GitLab would run, under
// our token, as a quick action. GitLab drops carriage returns before it looks for those.
func escapeQuickActions(markdown string) string {
	markdown = strings.TrimSpace(strings.ReplaceAll(markdown, "\r", ""))
	return strings.ReplaceAll("\n"+markdown, "\n/", "\n\\/")[1:]
}
