// Package checkout works on a user's Git checkout with the user's own git program,
// so that their ignore rules, filters, signing, hooks and credentials all apply.
package checkout

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
	"time"
)

// Checkout is the deployment root inside a working tree. Paths are relative to it.
type Checkout struct {
	// Dir is the deployment root, and Prefix its path from the top of the working tree.
	Dir, Prefix string
	// Stderr receives what git and its hooks say while they commit, fetch and push.
	Stderr io.Writer

	// top is the top of the working tree, where git runs. Only Open sets it: Init runs in Dir.
	top string
	// location holds the variables that name the repository, if top does not lead to it.
	location []string
	// options go before git's command.
	options []string
}

// interruptGrace is how long an interrupted git has to remove its locks.
const interruptGrace = 5 * time.Second

func (c Checkout) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "git", slices.Concat([]string{"--no-literal-pathspecs"}, c.options, args)...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = cmp.Or(c.top, c.Dir), c.environment(), interruptGrace
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	return cmd
}

// run runs git on an input. If it fails with a message, that is the error.
func (c Checkout) run(ctx context.Context, input []byte, stdout io.Writer, args ...string) error {
	var stderr bytes.Buffer
	cmd := c.command(ctx, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(input), stdout, &stderr
	err := cmd.Run()
	if err != nil && stderr.Len() > 0 {
		return fmt.Errorf("git: %s", strings.Join(strings.Fields(stderr.String()), " "))
	}
	return explain(err)
}

// pipe is run, and returns git's output.
func (c Checkout) pipe(ctx context.Context, input []byte, args ...string) ([]byte, error) {
	var stdout bytes.Buffer
	if err := c.run(ctx, input, &stdout, args...); err != nil {
		return nil, err
	}
	return stdout.Bytes(), nil
}

// output returns what git prints, without the last line break.
func (c Checkout) output(ctx context.Context, args ...string) (string, error) {
	out, err := c.pipe(ctx, nil, args...)
	return strings.TrimSuffix(string(out), "\n"), err
}

// interactive runs a git command that may print to the user, or prompt for a password.
func (c Checkout) interactive(ctx context.Context, args ...string) error {
	cmd := c.command(ctx, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, c.Stderr, c.Stderr
	return explain(cmd.Run())
}

func explain(err error) error {
	if errors.Is(err, exec.ErrNotFound) {
		return errors.New("this needs the git program, which is not on PATH: install it")
	}
	return err
}

// Init starts a repository on the branch main, unless the folder is inside one.
func (c Checkout) Init(ctx context.Context) error {
	_, err := c.output(ctx, "rev-parse", "--git-dir")
	if err != nil {
		_, err = c.output(ctx, "init", "--quiet", "--initial-branch=main")
	}
	return err
}

// Head returns the commit that is checked out.
func (c Checkout) Head(ctx context.Context) (string, error) {
	sha, err := c.output(ctx, "rev-parse", "--quiet", "--verify", "HEAD")
	if saidNo(err) {
		return "", errors.New("this repository has no commit yet: commit its files first")
	}
	return sha, err
}

// Branch returns the branch that is checked out, or "" if there is none.
func (c Checkout) Branch(ctx context.Context) string {
	ref, _ := c.output(ctx, "symbolic-ref", "--quiet", "HEAD")
	return strings.TrimPrefix(ref, branchPrefix)
}

// fromTop turns paths in the deployment root into paths from the top of the working tree.
func (c Checkout) fromTop(paths []string) []string {
	full := make([]string, len(paths))
	for i, name := range paths {
		full[i] = path.Join(c.Prefix, name)
	}
	return full
}

// pathspecs names paths in the deployment root, at the end of a git command.
func (c Checkout) pathspecs(paths []string) []string { return literal(c.fromTop(paths)) }

// literal ends a command's options, and keeps git from reading a path as a pattern. The empty path is the top.
func literal(paths []string) []string {
	specs := []string{"--"}
	for _, name := range paths {
		specs = append(specs, ":(literal)"+cmp.Or(name, "."))
	}
	return specs
}
