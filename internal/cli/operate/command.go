package operate

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sorsa-gitops/sorsa/internal/cli/preview"
	"github.com/sorsa-gitops/sorsa/internal/cli/remote"
	"github.com/sorsa-gitops/sorsa/internal/cli/term"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/repo/edit"
	"github.com/sorsa-gitops/sorsa/internal/repo/plan"
)

const howItWorks = `The command edits the right file and keeps its comments and layout, checks the result, shows
the plan, and commits that edit alone with your own git. Nothing is deployed until the commit is pushed.`

// A command makes one edit, and takes it to a commit.
type command struct {
	*cobra.Command
	operation func(args []string) (edit.Operation, error)

	dir, project, environment string
	message, branch           string
	dryRun, push, propose     bool
	server                    *remote.Flags
	forge                     forgeFlags

	// The rest is set while the command runs.
	repository *preview.Repository
	// base is the commit that is being edited.
	base plan.Commit
}

func newCommand(use, short, more string, examples ...string) *command {
	c := &command{Command: &cobra.Command{Use: use, Short: short, Args: cobra.ExactArgs(1)}}
	c.Long = strings.TrimSpace(short+".\n\n"+more) + "\n\n" + howItWorks
	for _, example := range examples {
		c.Example = strings.TrimPrefix(c.Example+"\n  sorsa services "+c.Name()+" "+example, "\n")
	}
	c.RunE = func(_ *cobra.Command, args []string) error { return c.run(args) }
	c.ValidArgsFunction = c.completeService

	flags := c.Flags()
	flags.SortFlags = false
	flags.StringVarP(&c.environment, "environment", "e", "", "the environment; needed only if sorsa.yaml lists several")
	flags.StringVarP(&c.project, "project", "p", "", "the service's project, in place of writing PROJECT/NAME")
	flags.StringVarP(&c.dir, "dir", "C", ".", "the `DIR` of the checkout that holds projects/")
	flags.StringVarP(&c.message, "message", "m", "", "the reason, for the body of the commit message")
	flags.BoolVar(&c.dryRun, "dry-run", false, "show the plan, and commit nothing")
	flags.BoolVar(&c.push, "push", false, "commit on top of the remote branch and push, redoing the edit if someone else pushes first")
	flags.BoolVar(&c.propose, "pr", false, "push the commit to a new branch, and open a pull request")
	flags.StringVar(&c.branch, "branch", "", "the remote branch for --push or --pr (default the one that the checkout follows)")
	c.forge.addFlags(flags)
	c.server = preview.ServerFlags(c.Command)
	c.MarkFlagsMutuallyExclusive("push", "pr")
	c.completeEnvironments("environment")
	return c
}

func (c *command) say(format string, args ...any) {
	_, _ = fmt.Fprintln(c.OutOrStdout(), term.Plain(fmt.Sprintf(format, args...))) // a closed output must not stop the commit
}

func (c *command) run(args []string) error {
	if c.branch != "" && !c.push && !c.propose {
		return term.Usagef("--branch needs --push or --pr")
	}
	operation, err := c.operation(args)
	if err != nil {
		return err
	}
	if c.repository, err = preview.Open(c.dir, c.ErrOrStderr()); err != nil {
		return err
	}
	defer c.repository.Close()
	head, err := c.repository.Head(c.Context())
	if err != nil {
		return err
	}
	live := c.askServer()
	prepare := func(base string) (*edit.Edit, error) { return c.prepare(base, args[0], operation, live) }
	switch {
	case c.push:
		return c.commitAndPush(head, prepare)
	case c.propose:
		return c.commitAndPropose(prepare)
	default:
		return c.commitHere(head, prepare)
	}
}

// askServer gets what the journal adds to a plan. A server that is down must not prevent a commit, so it cannot fail.
func (c *command) askServer() plan.Options {
	if !c.server.Given() {
		return plan.Options{}
	}
	ctx, cancel := context.WithTimeout(c.Context(), 10*time.Second)
	defer cancel()
	options, err := preview.Ask(ctx, c.server, c.environment)
	if err != nil {
		c.PrintErrln(term.Plain("note: planning without the server: " + err.Error()))
		return plan.Options{}
	}
	return options
}

// A preparer makes and shows the edit on a commit. It returns nil if there is nothing to commit.
type preparer func(base string) (*edit.Edit, error)

func (c *command) prepare(base, name string, operation edit.Operation, live plan.Options) (made *edit.Edit, err error) {
	if c.base, err = c.repository.At(base); err != nil {
		return nil, err
	}
	key, err := findService(name, c.project, c.base)
	if err != nil {
		return nil, err
	}
	made, err = edit.Make(c.base, edit.Target{Key: key, Environment: c.environment}, operation)
	switch {
	case errors.Is(err, edit.ErrChooseEnvironment), errors.Is(err, plan.ErrNoEnvironment):
		return nil, term.Usagef("%v", err)
	case err != nil:
		return nil, err
	case len(made.Files) == 0:
		c.say("%s Nothing to commit.", strings.Join(made.Notes, " "))
		return nil, nil
	}
	if live.Environment == made.Plan.Environment {
		plans, err := plan.Compute(c.base, made.Files, live)
		if err != nil {
			return nil, err
		}
		made.Plan = plans[0]
	}
	if _, err := fmt.Fprintln(c.OutOrStdout(), preview.Text(made.Plan, term.PaletteFor(c.OutOrStdout()))); err != nil {
		return nil, err
	}
	for _, note := range made.Notes {
		c.say("%s", note)
	}
	if c.dryRun {
		c.say("Dry run: %s would be committed as %q.", pathsOf(made), made.Subject)
		return nil, nil
	}
	return made, nil
}

func pathsOf(made *edit.Edit) string { return strings.Join(plan.Paths(made.Files), ", ") }

func (c *command) messageFor(made *edit.Edit) string {
	return strings.TrimSpace(made.Subject + "\n\n" + c.message)
}

func (c *command) commitHere(head string, prepare preparer) error {
	made, err := prepare(head)
	if made == nil {
		return err
	}
	if c.repository.Branch(c.Context()) == "" {
		return errors.New("no branch is checked out, so the commit would be lost: check one out, or use --push --branch NAME")
	}
	sha, err := c.repository.Commit(c.Context(), head, made.Files, c.messageFor(made))
	if err != nil {
		return err
	}
	c.say("Committed %s as %s: %s. Push it to deploy it.", pathsOf(made), state.Short(sha), made.Subject)
	return nil
}
