package operate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sorsa-gitops/sorsa/internal/cli/checkout"
	"github.com/sorsa-gitops/sorsa/internal/cli/preview"
	"github.com/sorsa-gitops/sorsa/internal/cli/remote"
	"github.com/sorsa-gitops/sorsa/internal/cli/term"
	"github.com/sorsa-gitops/sorsa/internal/core/phrase"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/repo/edit"
	"github.com/sorsa-gitops/sorsa/internal/repo/plan"
)

const howItWorks = `The command edits the right file and keeps its comments and layout, checks the result, shows
the plan, and commits that edit alone with your own git. Nothing is deployed until the commit is pushed.`

const howToName = `SERVICE is PROJECT/NAME, a NAME that only one project has, or a pattern such as 'shop/*'. Several
make one commit.`

const projectUsage = "the services' project, in place of writing PROJECT/NAME"

// A command makes one edit, and takes it to a commit.
type command struct {
	*cobra.Command
	// operation is given the arguments that follow the services, of which there are as many as values returns.
	operation func(values []string) (edit.Operation, error)
	values    func() int

	dir, project, environment string
	subject, message, branch  string
	dryRun, push, propose     bool
	server                    *remote.Flags
	forge                     forgeFlags
	// from is the environment that promote reads.
	from string

	// The rest is set while the command runs.
	// services are the arguments that name services, as they were typed.
	services   []string
	repository *checkout.Repository
	// base is the SHA of the commit that is being edited.
	base string
	// live is what the server knows of its environment. It is zero without one.
	live plan.Options
}

func newCommand(use, short, more string, examples ...string) *command {
	c := &command{Command: &cobra.Command{Use: use, Short: short}, values: func() int { return 0 }}
	if strings.Contains(use, "SERVICE") {
		more = strings.TrimSpace(more + "\n\n" + howToName)
	}
	c.Long = strings.TrimSpace(short+".\n\n"+more) + "\n\n" + howItWorks
	for _, example := range examples {
		c.Example = strings.TrimPrefix(c.Example+"\n  sorsa services "+c.Name()+" "+example, "\n")
	}
	c.RunE = func(_ *cobra.Command, args []string) error { return c.run(args) }
	c.ValidArgsFunction = c.completeService

	flags := c.Flags()
	flags.SortFlags = false
	flags.StringVarP(&c.environment, "environment", "e", "", "the environment; needed only if sorsa.yaml lists several")
	flags.StringVarP(&c.project, "project", "p", "", projectUsage+"; with no SERVICE, all of the project")
	flags.StringVarP(&c.dir, "dir", "C", ".", "the `DIR` of the checkout that holds projects/")
	flags.StringVar(&c.subject, "subject", "", "the commit's first line, and the pull request's title, in place of sorsa's own")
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

// run makes the command's operation on the services that the arguments name.
func (c *command) run(args []string) error {
	values, err := c.split(args)
	if err != nil {
		return err
	}
	operation, err := c.operation(values)
	if err != nil {
		return err
	}
	return c.commit(func(tree plan.Tree) (*edit.Edit, error) {
		keys, err := c.find(tree)
		if err != nil {
			return nil, err
		}
		return edit.Make(tree, c.environment, keys, operation)
	})
}

// A maker works out an edit of a tree.
type maker func(plan.Tree) (*edit.Edit, error)

// commit takes an edit to a commit here, on the remote's branch, or in a pull request.
func (c *command) commit(makeEdit maker) (err error) {
	if c.branch != "" && !c.push && !c.propose {
		return term.Usagef("--branch needs --push or --pr")
	}
	if isOneLine := strings.TrimSpace(c.subject) != "" && !strings.ContainsAny(c.subject, "\r\n"); c.Flags().Changed("subject") && !isOneLine {
		return term.Usagef("--subject must be one line of text; the rest goes in --message")
	}
	if c.repository, err = checkout.Open(c.Context(), c.dir, c.ErrOrStderr()); err != nil {
		return err
	}
	defer c.repository.Close()
	head, err := c.repository.Head(c.Context())
	if err != nil {
		return err
	}
	c.live = c.askServer()
	prepare := func(base string) (*edit.Edit, error) { return c.prepare(base, makeEdit) }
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
	options, err := preview.Ask(ctx, c.server, "")
	if err == nil { // All are read now, so that no later request can fail.
		var statuses []state.Status
		statuses, err = options.Live.Services("")
		options.Live.Services = plan.Listing(statuses...)
	}
	if err != nil {
		c.PrintErrln(term.Plain("note: planning without the server: " + err.Error()))
		return plan.Options{}
	}
	if served := options.Environment; c.environment != "" && served != c.environment && served != c.from {
		c.PrintErrln(term.Plain(fmt.Sprintf("note: planning %s without the server, which serves the environment %s", c.environment, served)))
	}
	return options
}

// A preparer makes and shows the edit on a commit. It returns nil if there is nothing to commit.
type preparer func(base string) (*edit.Edit, error)

func (c *command) prepare(base string, makeEdit maker) (*edit.Edit, error) {
	c.base = base
	tree := c.repository.Tree(base)
	made, err := makeEdit(tree)
	switch {
	case errors.Is(err, edit.ErrChooseEnvironment), errors.Is(err, plan.ErrNoEnvironment):
		return nil, term.Usagef("%v", err)
	case err != nil:
		return nil, err
	case len(made.Files) == 0:
		c.say("%s Nothing to commit.", strings.Join(made.Notes, " "))
		return nil, nil
	}
	made.Subject = cmp.Or(c.subject, made.Subject)
	if i := slices.IndexFunc(made.Plans, func(p *plan.Plan) bool { return p.Environment == c.live.Environment }); i >= 0 {
		plans, err := plan.Compute(tree, made.Files, c.live)
		if err != nil {
			return nil, err
		}
		made.Plans[i] = plans[0]
	}
	for _, p := range made.Plans {
		if _, err := fmt.Fprintln(c.OutOrStdout(), preview.Text(p, term.PaletteFor(c.OutOrStdout()))); err != nil {
			return nil, err
		}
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

func pathsOf(made *edit.Edit) string { return phrase.Some(plan.Paths(made.Files), 10) }

func (c *command) messageFor(made *edit.Edit) string {
	return strings.TrimSpace(strings.TrimSpace(made.Subject+"\n\n"+c.message) + "\n\n" + made.Body)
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
