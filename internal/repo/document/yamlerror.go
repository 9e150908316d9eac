package document

import (
	"regexp"
	"sort"
	"strconv"
	"strings"
)

var yamlError = regexp.MustCompile(`(?s)^yaml: (?:line (\d+): )?(.*)$`)

// yamlAdvice replaces the parser's words, which describe its state and not the mistake.
var yamlAdvice = []struct{ parser, advice string }{
	{"unknown anchor", "this alias has no anchor before it: define the anchor, or quote a value that starts with *"},
	{"mapping values are not allowed", "a key cannot start here: check the indentation, and quote a value that holds \": \""},
	{"did not find expected key", "this line does not fit the map that it is in: check its indentation and its quotes"},
	{"did not find expected '-'", "this line does not fit the list that it is in: check its indentation"},
	{"block sequence entries are not allowed", "a list item cannot start here: put it on a line of its own, or quote the value"},
	{"could not find expected ':'", "a key needs a colon and a space after it: add them, or check the indentation"},
	{"did not find expected ',' or", "a { or [ is not closed: add the missing comma or bracket"},
	{"did not find expected node content", "a value is missing: close every { and [, and remove any spare comma"},
	{"found unexpected end of stream", "a quote is not closed: close it"},
	{"found unexpected document indicator", "a quote is not closed: close it"},
	{"escape", "this is not an escape that YAML has: write a backslash as \\\\, or use single quotes"},
	{"cannot start any token", "a value cannot start with @, ` or %: quote it"},
	{"document start", "more follows the end of the document: check the indentation, or put --- between documents"},
}

// searchLimit bounds the files in which a failing line is searched for, at a parse for each halving.
const searchLimit = 128 << 10

func explainYAML(text string, err error) *Error {
	parts := yamlError.FindStringSubmatch(err.Error())
	if parts == nil {
		return &Error{Start, "this is not YAML: check the file's syntax"}
	}
	lines := strings.SplitAfter(text, "\n")
	line, _ := strconv.Atoi(parts[1])
	if strings.Contains(parts[2], "max depth") {
		return tooDeep(Position{int32(max(line, 1)), 1})
	}
	if len(text) <= searchLimit {
		// The parser names the start of the enclosing block, or no line at all. The
		// mistake is on the first line with which the file fails in the same way.
		line = 1 + sort.Search(len(lines), func(i int) bool {
			_, again := LoadYAML(strings.Join(lines[:i+1], ""))
			return again != nil && again.Error() == err.Error()
		})
	}
	line = min(max(line, 1), len(lines))
	content := strings.TrimLeft(lines[line-1], " ")
	at := Position{int32(line), int32(len(lines[line-1]) - len(content) + 1)}
	// Such a key reads as text that runs on, so the parser fails only on a later line.
	afterColon := strings.Index(strings.Join(lines[:line], ""), ":\u00a0")
	switch {
	case afterColon >= 0:
		return &Error{positionOf(text, afterColon+1), "a no-break space follows the colon: replace it with an ordinary one"}
	case strings.HasPrefix(content, "\t"):
		return &Error{at, "YAML is indented with spaces: replace the tab"}
	case strings.HasPrefix(content, "\u00a0"):
		return &Error{at, "YAML is indented with ordinary spaces: replace the no-break space"}
	}
	for _, known := range yamlAdvice {
		if strings.Contains(parts[2], known.parser) {
			return &Error{at, known.advice}
		}
	}
	return &Error{at, "this is not YAML (" + parts[2] + "): check the indentation, and quote values that hold punctuation"}
}
