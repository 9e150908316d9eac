// Package inspect holds the commands that show what a repository means. They read
// a plain folder, and need neither Git nor a cluster.
package inspect

import (
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sorsa-gitops/sorsa/internal/cli/term"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/repo/resolve"
)

// Commands returns validate, render, explain, diff and schema.
func Commands() []*cobra.Command {
	return []*cobra.Command{validateCommand(), renderCommand(), explainCommand(), diffCommand(), schemaCommand()}
}

// A folder is a deployment root on disk.
type folder struct {
	dir   string
	files []resolve.File
}

// openFolder reads the folder that args names, or else the current one. A folder
// with no deployment file is more likely the wrong one than an empty repository.
func openFolder(args []string) (folder, error) {
	f := folder{dir: "."}
	if len(args) > 0 {
		f.dir = args[0]
	}
	var err error
	if f.files, err = resolve.ReadDir(f.dir); err != nil {
		return f, fmt.Errorf("%w: name the folder that holds projects/", err)
	}
	if len(f.files) == 0 {
		return f, fmt.Errorf("there is no deployment file in %s: name the folder that holds projects/<project>/<service>.yaml", f.dir)
	}
	return f, nil
}

// locate makes a problem's path lead from the working directory, where editors and CI look for it.
func (f folder) locate(problem manifest.Problem) manifest.Problem {
	problem.File = filepath.ToSlash(filepath.Join(f.dir, problem.File))
	return problem
}

// fail prints problems and ends the command.
func (f folder) fail(cmd *cobra.Command, problems []manifest.Problem) error {
	for _, problem := range manifest.SortProblems(problems) {
		cmd.PrintErrln(term.Plain(f.locate(problem).String()))
	}
	return term.Failed
}

// A view is a folder resolved for one environment.
type view struct {
	folder
	environment string
	resolver    *resolve.Resolver
	resolution  manifest.Resolution
}

func environmentFlag(cmd *cobra.Command, usage string) *string {
	return cmd.Flags().StringP("environment", "e", "", usage)
}

const oneEnvironment = "the environment; needed only if sorsa.yaml lists several"

// openView resolves a folder. It fails if the environment is not clear or the repository is halted.
func openView(cmd *cobra.Command, args []string, environment string) (*view, error) {
	f, err := openFolder(args)
	if err != nil {
		return nil, err
	}
	if environment == "" {
		names, problems, err := resolve.Environments(f.files)
		switch {
		case err != nil:
			return nil, err
		case len(problems) > 0:
			return nil, f.fail(cmd, problems)
		case len(names) > 1:
			return nil, term.Usagef("choose one of %s with --environment", strings.Join(names, ", "))
		}
		environment = names[0]
	}
	v := &view{folder: f, environment: environment, resolver: resolve.New(environment)}
	if v.resolution, err = v.resolver.Apply(f.files); err != nil {
		return nil, err
	}
	if v.resolution.Halted {
		return nil, f.fail(cmd, v.resolution.Problems())
	}
	return v, nil
}

// writeLines writes text that is already safe for a terminal.
func writeLines(w io.Writer, lines []string) error {
	_, err := io.WriteString(w, strings.Join(lines, "\n")+"\n")
	return err
}
