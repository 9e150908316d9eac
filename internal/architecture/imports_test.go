package architecture

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/sorsa-gitops/sorsa/internal/testenv"
)

const module = "github.com/sorsa-gitops/sorsa/"

// In these patterns, a path that starts with ./ is one of the product's packages.
const (
	product  = `\./.*`
	inputs   = `os|os/.*|net|net/http|syscall|log|log/slog|math/rand.*|k8s\.io/client-go/.*|sigs\.k8s\.io/controller-runtime.*`
	pure     = `internal/(core|podtemplate|sealed|wallclock)`
	loops    = `controllers/internal/(recorder|releaser|projector|observer|timekeeper|reporter|notifier|reviewer|pruner)`
	operator = `(controllers/operator|cmd/sorsa-operator)`
)

var rules = []struct{ why, packages, forbidden, except string }{
	{"the public libraries stand alone", `journal`, product, `\./journal/.*`},
	{"the public libraries stand alone", `gitsource`, product, `\./gitsource/.*`},
	{"the operator shares only the resource", operator, product, `\./(internal/(resource|version|podtemplate|sealed|wallclock|kubeconfig|logging)|controllers/operator.*)`},
	{"the control plane shares only the resource", `controllers/internal|internal|cmd/sorsa`, `\./controllers/operator.*`, ""},
	{"loops never call each other", loops, `\./` + loops, ""},
	{"decisions do no I/O", pure, inputs + `|` + product, `\./internal/(core/.*|resource|podtemplate|sealed|wallclock)`},
	{"past the resolver nothing sees a file", pure + `|internal/(statestore|server)|controllers/internal/(projector|observer)`, `\./internal/repo/.*`, `\./internal/repo/plan`},
	{"the product needs no test bed", `cmd|controllers|internal|journal|gitsource`, `\./e2e/.*|k8s\.io/kubernetes/.*`, ""},
	{"only the reviewer starts a process: sorsa itself, to make a plan", `controllers/internal/(recorder|releaser|projector|observer|timekeeper|reporter|notifier|cluster|wake)|gitsource|journal|internal/(statestore|repo/resolve|repo/plan|server|forge|cli/run)`, `os/exec`, ""},
}

func matches(pattern, text string) bool {
	return regexp.MustCompile(`^(?:` + pattern + `)$`).MatchString(text)
}

// imports lists what each package imports, tests apart.
func imports(t *testing.T) map[string]map[string]bool {
	found, root := map[string]map[string]bool{}, os.DirFS(testenv.Root())
	err := fs.WalkDir(root, ".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go") || strings.HasSuffix(path.Dir(name), "test") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path.Join(testenv.Root(), name), nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		if found[path.Dir(name)] == nil {
			found[path.Dir(name)] = map[string]bool{}
		}
		for _, spec := range file.Imports {
			imported, _ := strconv.Unquote(spec.Path.Value) // it parsed
			found[path.Dir(name)][strings.Replace(imported, module, "./", 1)] = true
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return found
}

func TestImports(t *testing.T) {
	all := imports(t)
	for _, rule := range rules {
		checked := 0
		for pkg, imported := range all {
			if !matches(`(?:`+rule.packages+`)(?:/.*)?`, pkg) {
				continue
			}
			checked++
			for name := range imported {
				if matches(rule.forbidden, name) && !matches(rule.except, name) {
					t.Errorf("%s imports %s, but %s", pkg, name, rule.why)
				}
			}
		}
		if checked == 0 {
			t.Errorf("the rule that %s applies to no package", rule.why)
		}
	}
}
