package plan

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/phrase"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// maxDiffLines bounds the lines shown of one file's diff.
const maxDiffLines = 200

// fileDiffs holds each diff by the two versions that it compares, since a layer may mount one file in every service.
type fileDiffs map[[2]string][]string

// of returns the lines of a unified diff if the change is to the text of a mounted file.
func (known fileDiffs) of(t *transition, change manifest.FieldChange) []string {
	path, isFile := strings.CutPrefix(change.Path, "files.")
	if !isFile {
		return nil
	}
	versions := [2]string{change.Old, change.New}
	if _, done := known[versions]; !done {
		known[versions] = diffFiles(fileOf(t.before, path), fileOf(t.after, path))
	}
	return known[versions]
}

func fileOf(s *state.Service, path string) resource.File {
	if !s.Deployed() {
		return resource.File{}
	}
	return s.Asked.Service.Files[path]
}

// diffFiles shows nothing unless the new version is text and the old is text or absent.
// Above all, it must not print a file that the change seals or replaces by a Secret.
func diffFiles(before, after resource.File) []string {
	if after.Content == nil || before.Content == nil && before != (resource.File{}) {
		return nil
	}
	old, _ := before.Bytes()
	unified := string(diff.Diff("old", maskFile(string(old)), "new", maskFile(*after.Content)))
	_, hunks, differs := strings.Cut(unified, "+++ new\n")
	if !differs {
		return nil
	}
	lines := strings.Split(strings.TrimSuffix(hunks, "\n"), "\n")
	if more := len(lines) - maxDiffLines; more > 0 {
		lines = append(lines[:maxDiffLines], fmt.Sprintf("@@ and %s @@", phrase.Count(more, "more line")))
	}
	for i, line := range lines {
		lines[i] = phrase.Clip(line, maxValue)
	}
	return lines
}

var (
	privateKey = regexp.MustCompile(`(?s)(-----BEGIN [A-Z ]*PRIVATE KEY-----).*?(-----END [A-Z ]*PRIVATE KEY-----|$)`)
	// assignment finds a name and its value in YAML, JSON, INI, TOML, properties, shell and the like.
	assignment = regexp.MustCompile(`^(\W*(?:export )?([\w.-]+)["']?[ \t]*[:= \t][ \t]*)\S.*`)
)

// maskFile hides what looks like a credential before the versions are compared, so that no hunk can start inside one.
func maskFile(text string) []byte {
	var out []byte
	for line := range strings.Lines(privateKey.ReplaceAllString(text, "${1}"+masked)) {
		content, hasEnd := strings.CutSuffix(line, "\n")
		if parts := assignment.FindStringSubmatch(content); parts != nil && manifest.LooksSecret(parts[2]) {
			content = parts[1] + masked
		}
		if out = append(out, maskText(content)...); hasEnd {
			out = append(out, '\n')
		}
	}
	return out
}

// SplitDiffLine returns the sign of a line of Field.Diff, which is +, - or a space, and its text with tabs as spaces.
func SplitDiffLine(line string) (sign, text string) {
	line = strings.ReplaceAll(line, "\t", "    ")
	if strings.IndexAny(line, "+- ") == 0 {
		return line[:1], line[1:]
	}
	return " ", line
}
