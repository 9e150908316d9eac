package reader

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
	"github.com/sorsa-gitops/sorsa/internal/testenv/manual"
)

// notRun has the only commands in the manual's blocks that no test runs, each with the reason. docs/contributing.md names them too.
var notRun = map[string]string{
	"make test": "it is the run of the tests itself, which CI makes",
}

var (
	// line is one line of shell, with those that continue it.
	line = regexp.MustCompile(`(?:.*\\\n)*.*\n`)
	// endless matches a command that runs until it is stopped, for which a person opens another terminal.
	endless = regexp.MustCompile(`^(sorsa run|make demo|sorsa .* --watch)\b`)
	// shown is a command of a console block, and its output.
	shown = regexp.MustCompile(`(?m)^\$ (.*\n)((?:[^$].*\n)*)`)
)

// Page is a page that is being followed. Its methods take blocks in the page's order, each block once.
// Those with patterns run commands, save the files that name themselves, and check the output as [Shell.Run] does.
type Page struct {
	shell *Shell
	path  string
	left  manual.Blocks
}

// Open begins a page, by its path from docs/. The test fails if it ends with one of the page's examples unused.
func (s *Shell) Open(name string) *Page {
	page := manual.Read(s.t, name)
	p := &Page{shell: s, path: page.Path, left: page.Blocks.Where(func(b manual.Block) bool { return b.Language != "" })}
	s.t.Cleanup(func() {
		for _, b := range p.left.Where(manual.Block.NeedsFollowing) {
			if !s.t.Failed() && !s.t.Skipped() {
				s.t.Errorf("%s:%d: the test of this page does nothing with this %s block", p.path, b.Line, b.Language)
			}
		}
	})
	return p
}

// Next follows the page to the end of its next block of commands.
func (p *Page) Next(patterns ...string) string {
	p.shell.t.Helper()
	last := p.left[p.find("commands", manual.Block.IsCommands)].Line
	return p.follow(func(b manual.Block) bool { return b.Line <= last }, patterns)
}

// Under follows what is left directly under a heading.
func (p *Page) Under(heading string, patterns ...string) string {
	p.shell.t.Helper()
	under := func(b manual.Block) bool { return b.Heading == heading }
	p.find("example under "+heading, under)
	return p.follow(under, patterns)
}

// Rest follows all that is left.
func (p *Page) Rest(patterns ...string) string {
	p.shell.t.Helper()
	return p.follow(func(manual.Block) bool { return true }, patterns)
}

// Save saves the next block that names a file.
func (p *Page) Save(file string) {
	p.shell.t.Helper()
	p.shell.Write(file, p.take(file, func(b manual.Block) bool { return b.File == file }))
}

// Omit passes over the next block that names a file. Other tests check all such blocks.
func (p *Page) Omit(file string) {
	p.shell.t.Helper()
	i := p.find(file, func(b manual.Block) bool { return b.File == file })
	p.left = slices.Delete(p.left, i, i+1)
}

// Take returns the next example in a language, for the test to give to whatever reads it. It never returns commands.
func (p *Page) Take(language string) string {
	p.shell.t.Helper()
	return p.take(language, func(b manual.Block) bool { return b.Language == language && !b.IsCommands() })
}

func (p *Page) take(what string, match func(manual.Block) bool) string {
	p.shell.t.Helper()
	i := p.find(what, match)
	text := p.left[i].Text
	p.left = slices.Delete(p.left, i, i+1)
	return p.shell.personal(text)
}

func (p *Page) find(what string, match func(manual.Block) bool) int {
	p.shell.t.Helper()
	i := slices.IndexFunc(p.left, match)
	if i < 0 {
		p.shell.t.Fatalf("%s has no %s left", p.path, what)
	}
	return i
}

func (p *Page) follow(match func(manual.Block) bool, patterns []string) (output string) {
	s := p.shell
	s.t.Helper()
	for _, b := range p.left.Where(func(b manual.Block) bool { return match(b) && (b.IsCommands() || b.File != "") }) {
		p.left = p.left.Where(func(other manual.Block) bool { return other != b })
		switch b.Language {
		case "sh":
			output += s.Enter(b.Text)
		case "console":
			output += s.compare(b.Text)
		default:
			s.Write(b.File, s.personal(b.Text))
		}
	}
	s.expect(output, patterns)
	return output
}

// Enter runs lines of the manual, with Own applied, and returns their output.
func (s *Shell) Enter(block string) (output string) {
	s.t.Helper()
	script := ":\n"
	for _, command := range line.FindAllString(s.personal(block), -1) {
		bare, _, _ := strings.Cut(command, "#")
		if reason, excepted := notRun[strings.TrimSpace(bare)]; excepted {
			s.t.Logf("not run: %s, since %s", strings.TrimSpace(bare), reason)
		} else if endless.MatchString(command) {
			output += s.Run(script) + s.Background(s.command("-c", "exec "+command))
			script = ":\n"
		} else {
			script += command
		}
	}
	return output + s.Run(script)
}

// compare runs a console block. Each command must print what the block shows, in which … stands for any text.
func (s *Shell) compare(block string) (output string) {
	s.t.Helper()
	if !strings.HasPrefix(block, "$ ") {
		s.t.Fatalf("this console block does not start with a command:\n%s", block)
	}
	for _, step := range shown.FindAllStringSubmatch(s.personal(block), -1) {
		want := regexp.QuoteMeta(strings.TrimSuffix(step[2], "\n"))
		output += s.Run(step[1], "^"+strings.NewReplacer("…\n", ".*", "…", ".*").Replace(want)+"\n?$")
	}
	return output
}

// Shows takes the next JSON example, which must have the fields of a real document and no others.
func (p *Page) Shows(document string) {
	t := p.shell.t
	t.Helper()
	fields := func(text string) []string {
		var value any
		testbed.Must(t, json.Unmarshal([]byte(text), &value))
		return slices.Compact(slices.Sorted(slices.Values(paths("", value))))
	}
	if shown, actual := fields(p.Take("json")), fields(document); !slices.Equal(shown, actual) {
		t.Errorf("%s shows the fields\n%v\nand the real ones are\n%v", p.path, shown, actual)
	}
}

// paths lists a JSON value's path and all those beneath it. A list's items have the path of the list.
func paths(path string, value any) []string {
	all := []string{path}
	switch value := value.(type) {
	case map[string]any:
		for key, field := range value {
			all = append(all, paths(path+"."+key, field)...)
		}
	case []any:
		for _, item := range value {
			all = append(all, paths(path, item)...)
		}
	}
	return all
}
