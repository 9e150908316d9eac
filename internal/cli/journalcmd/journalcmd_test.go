package journalcmd

import (
	"context"
	"os"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/sorsa-gitops/sorsa/internal/cli/term"
	"github.com/sorsa-gitops/sorsa/internal/server/servertest"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"sorsa": func() {
		os.Exit(term.Execute(context.Background(), term.Group("sorsa", "", Command()), os.Args[1:]))
	}})
}

func TestScripts(t *testing.T) { servertest.RunScripts(t) }
