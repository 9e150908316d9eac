// Package splice changes values in a JSON or YAML file by replacing only their own
// text. Comments, layout, line endings and encoding stay as they were.
package splice

import (
	"bytes"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
)

const byteOrderMark = "\ufeff"

// File is a file being edited.
type File struct {
	name     string
	isJSON   bool
	encoding encoding.Encoding
	marks    string
	text     string
	// newline and step are how the file ends a line and indents a level.
	newline, step string
	// documents leaves out the empty ones.
	documents []*node
}

// Open reads a file. Its name decides between JSON and YAML, and appears in errors.
func Open(name string, data []byte) (*File, error) {
	f := &File{name: name, isJSON: strings.EqualFold(path.Ext(name), ".json"), encoding: encodingOf(data), newline: "\n"}
	decoded, err := f.encoding.NewDecoder().Bytes(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	f.text = strings.TrimLeft(string(decoded), byteOrderMark)
	f.marks = string(decoded[:len(decoded)-len(f.text)])
	if !bytes.Equal(f.Bytes(), data) {
		return nil, fmt.Errorf("%s is neither UTF-8 nor UTF-16: save it as UTF-8", name)
	}
	if end := f.lineEnd(0); end < len(f.text) {
		f.newline = f.text[end:f.nextLine(end)]
	}
	if err := f.parse(); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	f.step = f.indentStep()
	return f, nil
}

// encodingOf goes by the byte order mark, as the resolver does.
func encodingOf(data []byte) encoding.Encoding {
	switch {
	case bytes.HasPrefix(data, []byte("\xff\xfe")):
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case bytes.HasPrefix(data, []byte("\xfe\xff")):
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	default:
		return unicode.UTF8
	}
}

// Bytes returns the file as it now is.
func (f *File) Bytes() []byte {
	// Every character has a form in each of the encodings.
	data, _ := f.encoding.NewEncoder().Bytes([]byte(f.marks + f.text))
	return data
}

// Documents counts the documents that are not empty.
func (f *File) Documents() int { return len(f.documents) }

// Find returns the document whose top-level key has this text.
func (f *File) Find(key, text string) (document int, ok bool) {
	document = slices.IndexFunc(f.documents, func(root *node) bool { return root.holds(key, text) })
	return document, document >= 0
}

func (f *File) parse() (err error) {
	if !f.isJSON {
		f.documents, err = f.parseYAML()
		return err
	}
	root, err := parseJSON(f.text)
	f.documents = []*node{root}
	return err
}

// indentStep measures the first level of nesting.
func (f *File) indentStep() string {
	for _, root := range f.documents {
		for _, m := range root.members {
			if inner := m.value.members; m.value.kind == object && len(inner) > 0 && f.startsLine(inner[0].start) {
				if step, ok := strings.CutPrefix(f.indent(inner[0].start), f.indent(m.start)); ok && step != "" {
					return step
				}
			}
		}
	}
	return "  "
}

// A cut replaces a range of the text. Its line breaks are written \n.
type cut struct {
	from, to int
	text     string
}

// apply makes cuts, which are in the order of the text, or else leaves the file as it was.
func (f *File) apply(cuts ...cut) error {
	before := *f
	for _, c := range slices.Backward(cuts) {
		f.text = f.text[:c.from] + strings.ReplaceAll(c.text, "\n", f.newline) + f.text[c.to:]
	}
	if f.parse() != nil {
		*f = before
		return f.errorAt(cuts[0].from, errLayout)
	}
	return nil
}

var errLayout = errors.New("this is laid out in a way that cannot be edited safely: edit the file by hand")

func (f *File) errorAt(offset int, err error) error {
	line := 1
	for at := f.lineEnd(0); at < offset; at = f.lineEnd(f.nextLine(at)) {
		line++
	}
	return fmt.Errorf("%s:%d: %w", f.name, line, err)
}

func (f *File) lineStart(at int) int { return strings.LastIndexAny(f.text[:at], "\r\n") + 1 }

func (f *File) lineEnd(at int) int {
	if n := strings.IndexAny(f.text[at:], "\r\n"); n >= 0 {
		return at + n
	}
	return len(f.text)
}

func (f *File) nextLine(at int) int {
	end := f.lineEnd(at)
	if strings.HasPrefix(f.text[end:], "\r\n") {
		return end + 2
	}
	return min(end+1, len(f.text))
}

// startsLine reports whether only white space comes before an offset on its line.
func (f *File) startsLine(at int) bool { return strings.Trim(f.text[f.lineStart(at):at], " \t") == "" }

// endsLine reports whether only white space or a comment follows an offset on its line.
func (f *File) endsLine(at int) bool { return f.skip(at) >= f.lineEnd(at) }

// indent returns the white space that reaches an offset's column.
func (f *File) indent(at int) string {
	return strings.Map(func(r rune) rune {
		if r == '\t' {
			return r
		}
		return ' '
	}, f.text[f.lineStart(at):at])
}

// skip passes white space and comments.
func (f *File) skip(at int) int {
	for at < len(f.text) {
		switch f.text[at] {
		case ' ', '\t', '\r', '\n':
			at++
		case '#':
			at = f.lineEnd(at)
		default:
			return at
		}
	}
	return at
}

// after returns the offset that follows a punctuation mark, if that is what comes next.
func (f *File) after(at int, mark string) (int, bool) {
	if next := f.skip(at); strings.HasPrefix(f.text[next:], mark) {
		return next + len(mark), true
	}
	return at, false
}
