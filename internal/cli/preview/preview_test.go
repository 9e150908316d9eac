package preview

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sorsa-gitops/sorsa/internal/cli/term"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/repo/plan"
	"github.com/sorsa-gitops/sorsa/internal/testenv"
)

func TestTextColoursOnlyItsOwnWords(t *testing.T) {
	p := &plan.Plan{
		Services: []plan.Service{{ProjectID: "shop", Name: "cart", Action: plan.Create}},
		Problems: []manifest.Problem{{File: "a\x1b[2J.yaml", Line: 1, Column: 1, Message: "bad"}},
	}
	if got := Text(p, false); strings.Contains(got, "\x1b") {
		t.Errorf("plain text holds an escape: %q", got)
	}
	if got := Text(p, true); !strings.Contains(got, "\x1b[32mCreate shop/cart\x1b[0m") || strings.Contains(got, "\x1b[2J") {
		t.Errorf("coloured text is %q", got)
	}
}

// BenchmarkOneChangeAmong10000 runs the whole command, on 200 projects of 50 services.
func BenchmarkOneChangeAmong10000(b *testing.B) {
	dir := b.TempDir()
	b.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	b.Setenv("SORSA_SERVER", "")
	git := func(args ...string) {
		if out, err := testenv.Git(b, dir, args...).CombinedOutput(); err != nil {
			b.Fatalf("git %s: %v: %s", args[0], err, out)
		}
	}
	write := func(n int, tag string) {
		name := filepath.Join(dir, "projects", fmt.Sprint("p", n/50), fmt.Sprintf("s%d.yaml", n))
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o777), os.WriteFile(name, fmt.Appendf(nil, "name: s%d\nservice: {image: app:%s}\n", n, tag), 0o666)); err != nil {
			b.Fatal(err)
		}
	}
	for n := range 10_000 {
		write(n, "1")
	}
	git("init")
	git("add", ".")
	git("commit", "-m", "first")
	write(1234, "2")
	git("commit", "-am", "second")
	git("gc")
	write(4321, "2")

	for name, args := range map[string][]string{"commits": {"--base", "HEAD~1", "--head", "HEAD", dir}, "working tree": {"--base", "HEAD", dir}} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				var out bytes.Buffer
				cmd := Command()
				cmd.SetOut(&out)
				if code := term.Execute(b.Context(), cmd, args); code != 0 || !strings.Contains(out.String(), ": 1 to update\n") {
					b.Fatalf("exit code %d: %s", code, &out)
				}
			}
		})
	}
}
