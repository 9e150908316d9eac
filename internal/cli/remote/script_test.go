package remote

import (
	"context"
	"os"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/spf13/cobra"

	"github.com/sorsa-gitops/sorsa/internal/cli/term"
	"github.com/sorsa-gitops/sorsa/internal/server/servertest"
)

func root() *cobra.Command {
	return term.Group("sorsa", "", append(Commands(), term.Group("services", "", ServiceCommands()...))...)
}

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"sorsa": func() { os.Exit(term.Execute(context.Background(), root(), os.Args[1:])) }})
}

func TestScripts(t *testing.T) { servertest.RunScripts(t) }
