package document

import (
	"bytes"
	"fmt"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const replacement = "\ufffd"

var newlines = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// Text returns a file as UTF-8 with no byte order mark and \n for every line ending.
func Text(data []byte) (string, *Error) {
	if len(data) >= 2 && (data[0] == 0) != (data[1] == 0) {
		return "", &Error{Start, "this looks like UTF-16 with no byte order mark: save the file as UTF-8"}
	}
	// This decoder cannot fail. It turns broken UTF-16 into U+FFFD, which is found below.
	decoded, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	text := newlines.Replace(strings.TrimLeft(string(decoded), "\ufeff"))
	if at := firstUnreadable(text, bytes.Contains(data, []byte(replacement))); at >= 0 {
		if text[at] < ' ' {
			return "", &Error{positionOf(text, at), fmt.Sprintf("the control character U+%04X is not text: remove it, or save the file as UTF-8", text[at])}
		}
		return "", &Error{positionOf(text, at), "this is neither UTF-8 nor UTF-16: save the file as UTF-8"}
	}
	if IsLFSPointer(data) {
		return "", &Error{Start, "this is a Git LFS pointer, which is not followed: take the file out of LFS and commit its content"}
	}
	if strings.HasPrefix(text, "```") {
		return "", &Error{Start, "this is a Markdown code fence: remove it, and the one at the end"}
	}
	for _, marker := range []string{"<<<<<<<", "=======", ">>>>>>>"} {
		if at := strings.Index("\n"+text, "\n"+marker); at >= 0 {
			return "", &Error{positionOf(text, at), "this is a merge conflict marker: resolve the conflict and remove the markers"}
		}
	}
	return text, nil
}

// IsLFSPointer reports whether a file is what Git holds in place of content that is in Git LFS.
func IsLFSPointer(data []byte) bool {
	return bytes.HasPrefix(data, []byte("version https://git-lfs.github.com/spec/"))
}

// firstUnreadable returns the offset of the first control character or broken sequence, or -1.
// U+FFFD counts as broken unless the file itself held that character.
func firstUnreadable(text string, allowReplacement bool) int {
	for at, r := range text {
		isControl := r < ' ' && r != '\n' && r != '\t'
		isBroken := r == utf8.RuneError && (!allowReplacement || !strings.HasPrefix(text[at:], replacement))
		if isControl || isBroken {
			return at
		}
	}
	return -1
}

func positionOf(text string, offset int) Position { return Start.advance(text[:offset]) }

// advance returns the position that follows text.
func (p Position) advance(text string) Position {
	if last := strings.LastIndexByte(text, '\n'); last >= 0 {
		p, text = Position{p.Line + int32(strings.Count(text, "\n")), 1}, text[last+1:]
	}
	p.Column += int32(utf8.RuneCountInString(text))
	return p
}
