package operate

import (
	"cmp"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/pflag"

	"github.com/sorsa-gitops/sorsa/internal/cli/checkout"
	"github.com/sorsa-gitops/sorsa/internal/cli/term"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/forge"
	"github.com/sorsa-gitops/sorsa/internal/repo/edit"
	"github.com/sorsa-gitops/sorsa/internal/repo/plan"
	"github.com/sorsa-gitops/sorsa/internal/secret"
)

// forgeFlags have the names and the variables that they have for run.
type forgeFlags struct {
	forge.Location
	tokenFile string
}

func (f *forgeFlags) addFlags(flags *pflag.FlagSet) {
	flags.StringVar((*string)(&f.Kind), "forge", "", "for --pr: github, gitlab or gitea (default $SORSA_FORGE, or from the remote's URL)")
	flags.StringVar(&f.API, "forge-url", "", "for --pr: the root of the forge's API (default $SORSA_FORGE_URL, or from the remote's URL)")
	flags.StringVar(&f.Repository, "forge-repo", "", "for --pr: OWNER/NAME (default $SORSA_FORGE_REPO, or from the remote's URL)")
	flags.StringVar(&f.tokenFile, "forge-token-file", "", "for --pr: the `FILE` that holds your token (default $SORSA_FORGE_TOKEN_FILE, or the token in $SORSA_FORGE_TOKEN)")
}

func (c *command) connectForge(up checkout.Upstream) (forge.Forge, error) {
	url, err := c.repository.URL(c.Context(), up)
	if err != nil {
		return nil, err
	}
	location, err := forge.Locate(url, forge.Location{
		Kind:       cmp.Or(c.forge.Kind, forge.Kind(os.Getenv("SORSA_FORGE"))),
		API:        cmp.Or(c.forge.API, os.Getenv("SORSA_FORGE_URL")),
		Repository: cmp.Or(c.forge.Repository, os.Getenv("SORSA_FORGE_REPO")),
	})
	if err != nil {
		return nil, term.Usagef("%v", err)
	}
	token, err := secret.Checked("--forge-token-file", cmp.Or(c.forge.tokenFile, os.Getenv("SORSA_FORGE_TOKEN_FILE")), "SORSA_FORGE_TOKEN")
	if err != nil {
		return nil, err
	}
	if token == nil {
		return nil, term.Usagef("--pr needs a token: give --forge-token-file, or set SORSA_FORGE_TOKEN")
	}
	return forge.New(forge.Config{Location: location, Token: token})
}

// commitAndPropose never moves the checkout.
func (c *command) commitAndPropose(prepare preparer) error {
	ctx, git := c.Context(), c.repository
	up, err := git.Upstream(ctx, c.branch)
	if err != nil {
		return err
	}
	var client forge.Forge
	if !c.dryRun {
		if client, err = c.connectForge(up); err != nil {
			return err
		}
	}
	tip, err := git.Fetch(ctx, up)
	if err != nil {
		return err
	}
	made, err := prepare(tip)
	if made == nil {
		return err
	}
	sha, err := git.CommitAside(ctx, tip, made.Files, c.messageFor(made))
	if err != nil {
		return err
	}
	branch := "sorsa/" + strings.Join(strings.Fields(fmt.Sprintln(c.Name(), made.Key.Project, made.Key.Name, state.Short(sha))), "-")
	if err := git.Push(ctx, up.Remote, sha, branch); err != nil {
		return err
	}
	pull, err := client.OpenPullRequest(ctx, forge.Proposal{Branch: branch, Base: up.Branch, Title: made.Subject, Body: c.description(made)})
	if err != nil {
		return fmt.Errorf("%w; the branch %s is pushed, so you can open the pull request by hand", err, branch)
	}
	c.say("Opened pull request %d from %s into %s: %s", pull.Number, branch, up.Branch, pull.URL)
	return nil
}

// description is a pull request's body: the user's reason, which is Markdown, then the notes and the plans.
// The notes may fill a quarter of what a forge accepts, and the plans half.
func (c *command) description(made *edit.Edit) string {
	var notes strings.Builder
	for i, note := range made.Notes {
		if notes.Len() > forge.CommentLimit/4 {
			fmt.Fprintf(&notes, "    And %d more.\n", len(made.Notes)-i)
			break
		}
		// Indented lines are code, so no text from the repository is read as markup or as a command.
		fmt.Fprintf(&notes, "    %.1000s\n", term.Plain(note))
	}
	parts := []string{strings.TrimSpace(c.message)}
	if notes.Len() > 0 {
		parts = append(parts, "**Notes**", notes.String())
	}
	for _, p := range made.Plans {
		parts = append(parts, p.Markdown(max(forge.CommentLimit/2/len(made.Plans), plan.MinMarkdown)))
	}
	return strings.TrimSpace(strings.Join(parts, "\n\n"))
}
