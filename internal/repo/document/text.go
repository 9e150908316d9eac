package document

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

var newlines = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// decodeText returns a file as UTF-8 with no byte order mark and \n for every line ending.
func decodeText(data []byte) (string, *Error) {
	if order := utf16Order(data); order != nil {
		data = fromUTF16(data, order)
	}
	text := strings.TrimLeft(string(data), "\ufeff")
	if strings.Contains(text, "\r") {
		text = newlines.Replace(text)
	}
	if at := firstUnreadable(text); at >= 0 {
		if text[at] < ' ' {
			return "", &Error{positionOf(text, at), fmt.Sprintf("the control character U+%04X is not text: remove it, or save the file as UTF-8", text[at])}
		}
		return "", &Error{positionOf(text, at), "this is neither UTF-8 nor UTF-16: save the file as UTF-8"}
	}
	if strings.HasPrefix(text, "version https://git-lfs.github.com/spec/") {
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

// utf16Order tells UTF-16 by its mark, or else by the zero half of a first
// character that is ASCII. It returns nil for anything else.
func utf16Order(data []byte) binary.ByteOrder {
	switch {
	case len(data) < 2:
		return nil
	case bytes.HasPrefix(data, []byte{0xff, 0xfe}), data[0] != 0 && data[1] == 0:
		return binary.LittleEndian
	case bytes.HasPrefix(data, []byte{0xfe, 0xff}), data[0] == 0 && data[1] != 0:
		return binary.BigEndian
	}
	return nil
}

// fromUTF16 ends its result with a byte that is not UTF-8 where data is broken.
// Library decoders put U+FFFD there, which would change a value in silence.
func fromUTF16(data []byte, order binary.ByteOrder) []byte {
	const broken = 0xff
	out := make([]byte, 0, len(data)/2)
	for len(data) >= 2 {
		r := rune(order.Uint16(data))
		data = data[2:]
		if utf16.IsSurrogate(r) {
			if len(data) < 2 {
				return append(out, broken)
			}
			if r = utf16.DecodeRune(r, rune(order.Uint16(data))); r == utf8.RuneError {
				return append(out, broken)
			}
			data = data[2:]
		}
		out = utf8.AppendRune(out, r)
	}
	if len(data) > 0 {
		return append(out, broken)
	}
	return out
}

// firstUnreadable returns the offset of the first control character or broken sequence, or -1.
func firstUnreadable(text string) int {
	for at, r := range text {
		if r < ' ' && r != '\n' && r != '\t' || r == utf8.RuneError && !strings.HasPrefix(text[at:], "\ufffd") {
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
