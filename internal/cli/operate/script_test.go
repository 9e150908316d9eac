package operate_test

import (
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/sorsa-gitops/sorsa/internal/cli"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/forge"
	"github.com/sorsa-gitops/sorsa/internal/forge/forgetest"
	"github.com/sorsa-gitops/sorsa/internal/testenv"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"sorsa": func() { os.Exit(cli.Main()) }})
}

const gitConfig = `[user]
	name = Author
	email = author@example.com
[init]
	defaultBranch = main
`

// TestScripts runs whole flows with the real git. Beside testscript's commands there are:
//
//	publish           commit the folder work, push it to remote.git, and go there
//	exits CODE ARG... run sorsa, and check its exit code
//	forge             start a stand-in for GitHub, and point the SORSA_FORGE variables at it
//	pulls             print its pull requests
//	serve ENVIRONMENT start a control plane with no cluster, and point SORSA_SERVER at it
//	record            have it record the current folder as the commit HEAD
//	report SERVICE LIFECYCLE [DETAIL]   play its operator
//	keygen NAME...    write an age key to $WORK/NAME.key, and set $NAME to its public key
//	expand FROM TO    copy a file, and fill in its variables
//	unseal NAME ENVIRONMENT   print each of the environment's values that the key opens
func TestScripts(t *testing.T) {
	testenv.Program(t, "git")
	type slot struct{}
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata",
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			config := filepath.Join(env.WorkDir, "gitconfig")
			env.Setenv("GIT_CONFIG_GLOBAL", config)
			env.Setenv("GIT_CONFIG_NOSYSTEM", "1")
			env.Values[slot{}] = forgetest.New(forge.GitHub)
			env.Values[planeSlot{}] = &plane{}
			return os.WriteFile(config, []byte(gitConfig), 0o600)
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"publish": publish,
			"exits":   exits,
			"keygen":  keygen,
			"expand":  expand,
			"unseal":  unseal,
			"serve":   func(ts *testscript.TestScript, _ bool, args []string) { planeOf(ts).serve(ts, args[0]) },
			"record":  func(ts *testscript.TestScript, _ bool, _ []string) { planeOf(ts).record(ts) },
			"report": func(ts *testscript.TestScript, _ bool, args []string) {
				planeOf(ts).Report(args[0], state.Lifecycle(args[1]), strings.Join(args[2:], " "))
			},
			"forge": func(ts *testscript.TestScript, _ bool, _ []string) {
				server := httptest.NewServer(ts.Value(slot{}).(*forgetest.Server))
				ts.Defer(server.Close)
				ts.Setenv("SORSA_FORGE", "github")
				ts.Setenv("SORSA_FORGE_URL", server.URL+"/api/v3")
				ts.Setenv("SORSA_FORGE_REPO", forgetest.Repository)
				ts.Setenv("SORSA_FORGE_TOKEN", forgetest.Token)
			},
			"pulls": func(ts *testscript.TestScript, _ bool, _ []string) {
				for _, pull := range ts.Value(slot{}).(*forgetest.Server).State().Pulls {
					fmt.Fprintf(ts.Stdout(), "%s into %s: %s\n%s\n", pull.Branch, pull.Base, pull.Title, pull.Body)
				}
			},
		},
	})
}

func publish(ts *testscript.TestScript, _ bool, _ []string) {
	ts.Check(ts.Exec("git", "init", "--bare", "remote.git"))
	ts.Check(ts.Chdir("work"))
	for _, args := range [][]string{{"init"}, {"add", "."}, {"commit", "-m", "first"}, {"remote", "add", "origin", "../remote.git"}, {"push", "-u", "origin", "main"}} {
		ts.Check(ts.Exec("git", args...))
	}
}

func exits(ts *testscript.TestScript, _ bool, args []string) {
	if got, want := fmt.Sprint(ts.Exec("sorsa", args[1:]...)), "exit status "+args[0]; got != want {
		ts.Fatalf("got %s, want %s", got, want)
	}
}
