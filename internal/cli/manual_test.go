package cli_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"github.com/sorsa-gitops/sorsa/internal/cli"
	"github.com/sorsa-gitops/sorsa/internal/cli/term"
	"github.com/sorsa-gitops/sorsa/internal/notify"
	"github.com/sorsa-gitops/sorsa/internal/secret"
	"github.com/sorsa-gitops/sorsa/internal/testenv"
	"github.com/sorsa-gitops/sorsa/internal/testenv/manual"
)

// These tests check every page. Those that need a cluster or Helm are listed in docs/contributing.md.

func TestEveryLinkLeadsSomewhereAndEveryPageIsInTheIndex(t *testing.T) {
	pages, anchors := manual.Pages(t), map[string]bool{}
	for _, page := range pages {
		for _, heading := range page.Headings {
			anchor := regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(heading), "")
			anchors[page.Path+"#"+strings.ReplaceAll(anchor, " ", "-")] = true
		}
	}
	indexed := map[string]bool{"README.md": true, "docs/README.md": true}
	for _, page := range pages {
		for _, link := range regexp.MustCompile(`\]\(([^):#\s]*)(#[^)]*)?\)`).FindAllStringSubmatch(page.Prose, -1) {
			target := page.Path
			if link[1] != "" {
				target = path.Join(path.Dir(page.Path), link[1])
			}
			if _, err := os.Stat(filepath.Join(testenv.Root(), target)); err != nil || link[2] != "" && !anchors[target+link[2]] {
				t.Errorf("%s links to %s, which does not exist", page.Path, target+link[2])
			}
			indexed[target] = indexed[target] || page.Path == "docs/README.md"
		}
	}
	for _, page := range pages {
		if !indexed[page.Path] {
			t.Errorf("docs/README.md lacks %s", page.Path)
		}
	}
}

var (
	// invocation matches sorsa's arguments in a line of shell, up to whatever ends the command.
	invocation = regexp.MustCompile(`(?m)(?:^ *|\$ |\| |&& |-- )sorsa ((?:'[^']*'|"[^"]*"|[^|&;<>#\n])+)`)
	word       = regexp.MustCompile(`(?:'[^']*'|"[^"]*"|\S)+`)
	mention    = regexp.MustCompile("`sorsa ([^`]+)`")
)

// parse reads arguments as the program does, and runs nothing. Unless whole is set, they may be only some of what the command needs.
func parse(line string, whole bool) error {
	args := word.FindAllString(line, -1)
	for i, arg := range args {
		args[i] = strings.Trim(arg, `'"`)
	}
	root := cli.Root()
	root.InitDefaultCompletionCmd()
	cmd, rest, err := root.Find(args)
	if err != nil {
		return err
	}
	cmd.InitDefaultHelpFlag()
	if !whole {
		if cmd.HasSubCommands() && len(rest) > 0 && regexp.MustCompile(`^[a-z-]+$`).MatchString(rest[0]) {
			return fmt.Errorf("there is no command %s", rest[0])
		}
		for _, arg := range rest {
			if name, isFlag := strings.CutPrefix(strings.Split(arg, "=")[0], "--"); isFlag && cmd.Flags().Lookup(name) == nil {
				return fmt.Errorf("there is no flag %s", arg)
			}
		}
		return nil
	}
	if cmd.HasSubCommands() {
		return fmt.Errorf("%v is no command of %s", rest, cmd.CommandPath())
	}
	if err := cmd.ParseFlags(rest); err != nil {
		return err
	}
	if err := cmd.ValidateFlagGroups(); err != nil {
		return err
	}
	return cmd.ValidateArgs(cmd.Flags().Args())
}

func TestEveryCommandParses(t *testing.T) {
	count := 0
	check := func(place string, found [][]string, whole bool) {
		for _, command := range found {
			count++
			if err := parse(command[1], whole); err != nil {
				t.Errorf("%s: sorsa %s: %v", place, command[1], err)
			}
		}
	}
	checkShell := func(place, script string) {
		check(place, invocation.FindAllStringSubmatch(strings.ReplaceAll(script, "\\\n", " "), -1), true)
	}
	for _, page := range manual.Pages(t) {
		check(page.Path, mention.FindAllStringSubmatch(page.Prose, -1), false)
		for _, block := range page.Blocks {
			if block.IsCommands() {
				checkShell(fmt.Sprint(page.Path, ":", block.Line), block.Text)
			}
		}
	}
	var walk func(*cobra.Command)
	walk = func(cmd *cobra.Command) {
		checkShell("the help of "+cmd.CommandPath(), cmd.Example)
		for _, child := range cmd.Commands() {
			walk(child)
		}
	}
	walk(cli.Root())
	if count < 200 || parse("services pause a --nwo", true) == nil || parse("services paws", false) == nil {
		t.Errorf("only %d commands were found, or a wrong one parses", count)
	}
}

func sorsa(t *testing.T, args ...string) (output string, code int) {
	var out bytes.Buffer
	root := cli.Root()
	root.SetOut(&out)
	root.SetErr(&out)
	code = term.Execute(t.Context(), root, args)
	return out.String(), code
}

// A block of commands under another label would be left out when its page is followed.
func TestEveryBlockHasItsLabel(t *testing.T) {
	command := regexp.MustCompile(`^(\$|sorsa|kubectl|helm|make|go|curl|export|cd) `)
	for _, page := range manual.Pages(t) {
		for _, block := range page.Blocks {
			known := slices.Contains([]string{"", "sh", "console", "yaml", "json", "go", "markdown", "text"}, block.Language)
			if !known || !block.IsCommands() && command.MatchString(block.Text) && page.Path != "docs/reference/cli.md" {
				t.Errorf("%s:%d: label commands as sh or console, and no block as %q", page.Path, block.Line, block.Language)
			}
		}
	}
}

func write(t *testing.T, files map[string]string) (dir string) {
	dir = t.TempDir()
	for name, content := range files {
		file := filepath.Join(dir, name)
		if os.MkdirAll(filepath.Dir(file), 0o755) != nil || os.WriteFile(file, []byte(content), 0o600) != nil {
			t.Fatalf("cannot write %s", file)
		}
	}
	return dir
}

// readers check the files that are no part of a deployment repository. Helm and kustomize check theirs in manifests/, and Prometheus in e2e/operate.
var readers = map[string]func(file string) error{
	"notify.yaml":                   func(file string) error { _, err := notify.Load(file); return err },
	"tokens.yaml":                   readTokens,
	"values.yaml":                   nil,
	"my-cluster/kustomization.yaml": nil,
	"prometheus.yml":                nil,
}

// readTokens fills in the example's tokens, which are too short to work so that nobody can serve with them by mistake.
func readTokens(file string) error {
	text, err := os.ReadFile(file)
	if err == nil {
		err = os.WriteFile(file, []byte(strings.ReplaceAll(string(text), "TOKEN_", "0123456789abcdef")), 0o600)
	}
	if err == nil {
		_, err = secret.Tokens(file)()
	}
	return err
}

func TestEveryFileIsValid(t *testing.T) {
	for _, page := range manual.Pages(t) {
		repository := map[string]string{}
		for _, block := range page.Blocks {
			var err error
			name := strings.TrimPrefix(block.File, "../deploy/")
			switch read, known := readers[name]; {
			case block.Language == "json" && !json.Valid([]byte(block.Text)):
				err = fmt.Errorf("it is not JSON")
			case block.Language != "yaml":
			case read != nil:
				err = read(filepath.Join(write(t, map[string]string{name: block.Text}), name))
			case known || strings.HasPrefix(block.Text, "apiVersion:"):
				_, err = yaml.YAMLToJSONStrict([]byte(block.Text))
			case !regexp.MustCompile(`^(sorsa\.yaml$|projects/|layers/|files/)`).MatchString(name):
				err = fmt.Errorf("its first line must name a file that this test can check, as in # sorsa.yaml")
			default:
				if _, again := repository[name]; again {
					validate(t, page, repository)
				}
				repository[name] = block.Text
			}
			if err != nil {
				t.Errorf("%s:%d: %v", page.Path, block.Line, err)
			}
		}
		if len(repository) > 0 {
			validate(t, page, repository)
		}
	}
}

// validate adds what a page takes for granted: an exposed shop/cart, the services that its environment files name, and each project's file for each environment.
func validate(t *testing.T, page manual.Page, shown map[string]string) {
	var root struct{ Environments map[string]any }
	_ = yaml.Unmarshal([]byte(shown["sorsa.yaml"]), &root) // sorsa validate reports a mistake
	files, services := map[string]string{}, []string{"shop/cart"}
	for name, text := range shown {
		if parts := strings.Split(name, "/"); parts[0] == "projects" {
			var environment struct{ Services map[string]any }
			_ = yaml.Unmarshal([]byte(text), &environment)
			for service := range environment.Services {
				services = append(services, parts[1]+"/"+service)
			}
			files["projects/"+parts[1]+"/project.yaml"] = "{}"
		}
	}
	for _, service := range services {
		files["projects/"+service+".yaml"] = "{name: " + path.Base(service) + ", service: {image: app:1, hosting: container}}"
	}
	for _, name := range slices.Collect(maps.Keys(files)) {
		for environment := range root.Environments {
			files[path.Dir(name)+"/environments/"+environment+".yaml"] = ""
		}
	}
	if root.Environments == nil {
		files["projects/shop/environments/default.yaml"] = "services: {cart: {exposed: true}}"
	}
	maps.Copy(files, shown)
	if output, code := sorsa(t, "validate", "--strict", write(t, files)); code != 0 {
		t.Errorf("the files of %s:\n%s", page.Path, output)
	}
}
