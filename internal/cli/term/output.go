package term

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/sorsa-gitops/sorsa/internal/core/phrase"
)

// Format is the value of an -o flag.
type Format struct {
	value   string
	choices []string
}

// OutputFlag adds -o/--output to cmd. The first choice is the default.
func OutputFlag(cmd *cobra.Command, choices ...string) *Format {
	format := &Format{value: choices[0], choices: choices}
	cmd.Flags().VarP(format, "output", "o", "output format: "+strings.Join(choices, ", "))
	// Registering fails only for a flag that does not exist.
	_ = cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp))
	return format
}

func (f *Format) String() string { return f.value }

// Type names the flag's value in help.
func (f *Format) Type() string { return "format" }

// Set accepts only the command's own formats.
func (f *Format) Set(value string) error {
	if !slices.Contains(f.choices, value) {
		return fmt.Errorf("choose one of %s", strings.Join(f.choices, ", "))
	}
	f.value = value
	return nil
}

// Open opens the file that an argument names, or standard input for -.
func Open(cmd *cobra.Command, name string) (io.ReadCloser, error) {
	if name == "-" {
		return io.NopCloser(cmd.InOrStdin()), nil
	}
	return os.Open(name)
}

// JSON writes value indented, with a final newline.
func JSON[T any](w io.Writer, value T) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

// Plain makes text from Git or a cluster safe for one line of a terminal, by
// spelling out the characters that would move the cursor or reorder the line.
func Plain(text string) string {
	return phrase.Escape(text, func(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp) })
}

// Colour is an ANSI select-graphic-rendition code. The zero value leaves text as it is.
type Colour string

// The colours that commands use.
const (
	Bold   Colour = "1"
	Dim    Colour = "2"
	Red    Colour = "31"
	Green  Colour = "32"
	Yellow Colour = "33"
)

// Palette colours text, or does nothing where colour is not wanted.
type Palette bool

// IsTerminal reports whether w is a terminal.
func IsTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// PaletteFor colours only a terminal, and honours NO_COLOR.
func PaletteFor(w io.Writer) Palette {
	return Palette(IsTerminal(w) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb")
}

// Paint wraps text in a colour.
func (p Palette) Paint(colour Colour, text string) string {
	if !p || colour == "" {
		return text
	}
	return "\x1b[" + string(colour) + "m" + text + "\x1b[0m"
}

// Cell is one value in a table.
type Cell struct {
	Text   string
	Colour Colour
}

// Cells returns a row with no colour.
func Cells(texts ...string) []Cell {
	row := make([]Cell, len(texts))
	for i, text := range texts {
		row[i].Text = text
	}
	return row
}

// Table writes rows in aligned columns, each cell made Plain. It does its own
// padding because text/tabwriter counts colour codes as width.
func Table(w io.Writer, rows [][]Cell) error {
	var widths []int
	for _, row := range rows {
		for i, cell := range row {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], utf8.RuneCountInString(Plain(cell.Text)))
		}
	}
	palette := PaletteFor(w)
	var out strings.Builder
	for _, row := range rows {
		var line strings.Builder
		for i, cell := range row {
			text := Plain(cell.Text)
			line.WriteString(palette.Paint(cell.Colour, text))
			line.WriteString(strings.Repeat(" ", widths[i]-utf8.RuneCountInString(text)+3))
		}
		out.WriteString(strings.TrimRight(line.String(), " ") + "\n")
	}
	_, err := io.WriteString(w, out.String())
	return err
}
