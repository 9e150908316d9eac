// Package preview holds the plan command, and the parts of it that the editing commands share.
package preview

import (
	"cmp"
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sorsa-gitops/sorsa/internal/cli/checkout"
	"github.com/sorsa-gitops/sorsa/internal/cli/remote"
	"github.com/sorsa-gitops/sorsa/internal/cli/term"
	"github.com/sorsa-gitops/sorsa/internal/forge"
	"github.com/sorsa-gitops/sorsa/internal/repo/plan"
)

// exitChanges is the exit code that --exit-code gives a valid plan with changes.
const exitChanges term.Exit = 3

type options struct {
	comparison
	environment string
	exitCode    bool
	maxBytes    int
	format      *term.Format
	server      *remote.Flags
}

// Command returns plan.
func Command() *cobra.Command {
	o := &options{}
	cmd := &cobra.Command{
		Use:   "plan --base REV [--head REV] [DIR]",
		Short: "Show what a change would do to each service",
		Long: `Show what a change would do in each environment: the services created, changed and
deleted, each changed field with the file behind it, and the effect on the pods.

Without --head, the working tree is planned. No cluster and no credentials are needed;
--server adds what only the journal knows. It exits with 1 if the change is invalid.`,
		Example: `  sorsa plan --base HEAD
  sorsa plan --base origin/main --head HEAD --merge-base -o markdown
  sorsa plan --base origin/main --server https://sorsa.example.com deploy/`,
		Args: cobra.MaximumNArgs(1),
		RunE: o.run,
	}
	flags := cmd.Flags()
	flags.StringVar(&o.base, "base", "", "the `REV` to compare with, such as HEAD or origin/main (required)")
	flags.StringVar(&o.head, "head", "", "the `REV` to plan (default the working tree)")
	flags.BoolVar(&o.mergeBase, "merge-base", false, "compare with the point where the head left the base, as a pull request does")
	flags.StringVarP(&o.environment, "environment", "e", "", "the one environment to plan (default all, or the server's)")
	flags.BoolVar(&o.exitCode, "exit-code", false, "exit with 3 if there are changes")
	flags.IntVar(&o.maxBytes, "max-bytes", forge.CommentLimit, "the most Markdown to write, or 0 for all")
	o.format, o.server = term.OutputFlag(cmd, "text", "markdown", "json"), ServerFlags(cmd)
	return cmd
}

// report is the JSON that plan prints. Head is empty for the working tree.
type report struct {
	Base         string       `json:"base"`
	Head         string       `json:"head"`
	Environments []*plan.Plan `json:"environments"`
}

func (o *options) run(cmd *cobra.Command, args []string) error {
	if o.base == "" {
		return term.Usagef("say what to compare with: --base HEAD for uncommitted work, or --base origin/main for a branch")
	}
	repository, err := checkout.Open(cmd.Context(), cmp.Or(append(args, ".")...), cmd.ErrOrStderr())
	if err != nil {
		return err
	}
	defer repository.Close()
	change, err := o.compare(cmd, repository)
	if err != nil {
		return err
	}
	settings := plan.Options{Environment: o.environment}
	if o.server.Given() {
		if settings, err = Ask(cmd.Context(), o.server, o.environment); err != nil {
			return err
		}
	}
	settings.Now = time.Now()
	plans, err := plan.Compute(repository.Tree(change.base), change.files, settings)
	if errors.Is(err, plan.ErrNoEnvironment) {
		return term.Usagef("%v", err)
	} else if err != nil {
		return err
	}
	switch err := o.write(cmd.OutOrStdout(), report{Base: change.base, Head: change.head, Environments: plans}); {
	case err != nil:
		return err
	case slices.ContainsFunc(plans, (*plan.Plan).Invalid):
		return term.Failed
	case o.exitCode && slices.ContainsFunc(plans, (*plan.Plan).Changes):
		return exitChanges
	}
	return nil
}

func (o *options) write(w io.Writer, r report) error {
	if o.format.String() == "json" {
		return term.JSON(w, r)
	}
	sections := make([]string, len(r.Environments))
	// Each section has a share of the limit, less the blank line that follows it.
	share := max(o.maxBytes/len(sections)-1, 0)
	for i, p := range r.Environments {
		switch {
		case o.format.String() == "text":
			sections[i] = Text(p, term.PaletteFor(w))
		case o.maxBytes != 0 && share < plan.MinMarkdown:
			return term.Usagef("--max-bytes must be 0, or at least %d", (plan.MinMarkdown+1)*len(sections))
		default:
			sections[i] = p.Markdown(share)
		}
	}
	_, err := io.WriteString(w, strings.Join(sections, "\n"))
	return err
}
