// Package manual reads the manual's pages, for the tests that run and check their examples.
package manual

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sorsa-gitops/sorsa/internal/testenv"
)

// Page is one Markdown file.
type Page struct {
	// Path is from the root of the repository.
	Path string
	// Prose is the text outside the blocks.
	Prose    string
	Headings []string
	Blocks   Blocks
}

// Block is fenced code.
type Block struct {
	Language, Text string
	Line           int
	// Heading is the last one above the block.
	Heading string
	// File is what a YAML block's first line names, as in "# sorsa.yaml". That line stays in Text.
	File string
}

// Blocks are in the page's order.
type Blocks []Block

// Pages returns the README and all of docs/.
func Pages(t testing.TB) []Page {
	t.Helper()
	pages := []Page{read(t, "README.md")}
	if err := fs.WalkDir(os.DirFS(testenv.Root()), "docs", func(name string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(name, ".md") {
			pages = append(pages, read(t, name))
		}
		return err
	}); err != nil {
		t.Fatal(err)
	}
	return pages
}

// Read returns the page at a path from docs/.
func Read(t testing.TB, name string) Page {
	t.Helper()
	return read(t, filepath.Join("docs", name))
}

var fileComment = regexp.MustCompile(`^# (\S+\.ya?ml)\n`)

func read(t testing.TB, path string) Page {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(testenv.Root(), path))
	if err != nil {
		t.Fatal(err)
	}
	page := Page{Path: path}
	var open *Block
	var heading, indent string
	for i, line := range slices.Collect(strings.Lines(string(text))) {
		switch before, language, isFence := strings.Cut(line, "```"); {
		case isFence && strings.TrimSpace(before) == "" && open == nil:
			open, indent = &Block{Language: strings.TrimSpace(language), Line: i + 1, Heading: heading}, before
		case isFence && before == indent && open != nil:
			if name := fileComment.FindStringSubmatch(open.Text); name != nil && open.Language == "yaml" {
				open.File = name[1]
			}
			page.Blocks, open = append(page.Blocks, *open), nil
		case open != nil:
			open.Text += strings.TrimPrefix(line, indent)
		case strings.HasPrefix(line, "#"):
			heading = strings.TrimSpace(strings.TrimLeft(line, "#"))
			page.Headings = append(page.Headings, heading)
		default:
			page.Prose += line
		}
	}
	return page
}

// Under returns the blocks directly under some headings. Each must have one.
func (p Page) Under(t testing.TB, headings ...string) (blocks Blocks) {
	t.Helper()
	for _, heading := range headings {
		found := p.Blocks.Where(func(b Block) bool { return b.Heading == heading })
		if len(found) == 0 {
			t.Fatalf("%s has no example under %q", p.Path, heading)
		}
		blocks = append(blocks, found...)
	}
	return blocks
}

// Inline returns the command in the page's text that starts with some words.
func (p Page) Inline(t testing.TB, start string) string {
	t.Helper()
	found := regexp.MustCompile("`(" + regexp.QuoteMeta(start) + "[^`]*)`").FindStringSubmatch(p.Prose)
	if found == nil {
		t.Fatalf("%s has no command %s", p.Path, start)
	}
	return found[1]
}

// Where returns the blocks that match.
func (blocks Blocks) Where(match func(Block) bool) Blocks {
	return slices.DeleteFunc(slices.Clone(blocks), func(b Block) bool { return !match(b) })
}

// IsCommands tells whether a reader types the block into a shell.
func (b Block) IsCommands() bool { return b.Language == "sh" || b.Language == "console" }

// NeedsFollowing tells whether only a test that follows the block's page can check it. The others are
// samples of output, which have no language, and files that name themselves, which internal/cli checks.
func (b Block) NeedsFollowing() bool { return b.Language != "" && b.File == "" }
