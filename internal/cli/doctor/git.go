package doctor

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/sorsa-gitops/sorsa/gitsource"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/forge"
	"github.com/sorsa-gitops/sorsa/internal/repo/plan"
	"github.com/sorsa-gitops/sorsa/internal/repo/resolve"
)

func (s Subject) checkGit(ctx context.Context) []Finding {
	// The control plane's clone is not ours to write to.
	options := s.Git
	var err error
	if options.Dir, err = os.MkdirTemp("", "sorsa-doctor-"); err != nil {
		return fault(err.Error(), "set TMPDIR to a folder that doctor may write to")
	}
	defer os.RemoveAll(options.Dir)
	remote, err := gitsource.Open(options)
	if err != nil {
		return fault(err.Error(), "correct --repo, --branch, or the flag that names that file")
	}
	defer remote.Close()

	ref := "refs/heads/" + options.Branch
	refs, err := remote.ListRefs(ctx, ref)
	if err != nil {
		return fault(reason(ctx, err), fixForFetch(err))
	}
	// In the control plane's container, a second clone would take its memory and disk. Reading the first takes neither.
	options.URL = s.Git.Dir
	if clone, err := gitsource.Open(options); err == nil {
		defer clone.Close()
		if tip, err := clone.Fetch(ctx); err == nil && tip == refs[ref] {
			return s.checkTip(clone, tip)
		}
	}
	tip, err := remote.Fetch(ctx)
	if err != nil {
		return fault(reason(ctx, err), fixForFetch(err))
	}
	return s.checkTip(remote, tip)
}

func fixForFetch(err error) string {
	switch {
	case errors.Is(err, gitsource.ErrDenied):
		return "give a token that may read the repository in --git-token-file; for SSH, check --ssh-key-file and --known-hosts-file"
	case errors.Is(err, gitsource.ErrNotFound):
		return "correct --repo; a forge also says this of a private repository that the credentials may not see"
	case errors.Is(err, gitsource.ErrEmpty):
		return "push a first commit; sorsa init writes one's files"
	case errors.Is(err, gitsource.ErrNoBranch):
		return "set --branch to one of those, or push the branch"
	default:
		return "check --repo, and that the server can be reached from here; it may take --proxy, or --ca-file for its certificate"
	}
}

// checkTip looks for what stops every deployment. A mistake in one service's file is for sorsa validate.
func (s Subject) checkTip(git *gitsource.Source, tip string) (findings []Finding) {
	source := s.Loops.Source
	if s.Loops.RequireSignatures && tip != s.Loops.AcceptCommit {
		if _, err := git.Verify(tip); err != nil {
			findings = fault(err.Error(), "add the signer's key to --trusted-keys, or review the commit and give --accept-commit "+tip)
		}
	}
	hasFolders := false
	files, err := plan.Changed(git, "", tip, source.Path)(func(dir string) bool {
		hasFolders = hasFolders || resolve.Descend(dir)
		return false
	}, resolve.Relevant)
	if errors.Is(err, gitsource.ErrNoPath) || err == nil && !hasFolders && len(files) == 0 {
		return append(findings, fault(fmt.Sprintf("the folder %q of %s has no projects/ or sorsa.yaml", source.Path, source.Branch),
			"set --path to the folder that has them, or write them with sorsa init and push")...)
	} else if err != nil {
		return append(findings, fault(err.Error(), "run git fsck in a clone of the repository")...)
	}
	switch environments, problems, err := resolve.Environments(files); {
	case err != nil:
		findings = append(findings, fault(err.Error(), "run git fsck in a clone of the repository")...)
	case len(problems) > 0:
		findings = append(findings, fault(problems[0].String(), "mend sorsa.yaml and push; sorsa validate lists every problem")...)
	case !slices.Contains(environments, source.Environment):
		findings = append(findings, fault(fmt.Sprintf("the repository has no environment %q, only %s", source.Environment, strings.Join(environments, ", ")),
			"set --environment to one of those, or add it to sorsa.yaml")...)
	}
	return orOK(findings, fmt.Sprintf("%s is at %s in %s", source.Branch, state.Short(tip), gitsource.Redact(s.Git.URL)))
}

func (s Subject) checkForge(ctx context.Context) []Finding {
	config := s.Loops.Forge
	if config == nil {
		return skipped("no commit status is posted; --forge-token-file turns them on")
	}
	err := config.Client.CheckRights(ctx, s.Git.Branch, config.Reviews)
	answer, _ := errors.AsType[*forge.Error](err)
	switch {
	case err == nil && config.Reviews:
		return ok("the token may set commit statuses, and comment on pull requests")
	case err == nil:
		return ok("the token may set commit statuses")
	case answer.Class == forge.Throttled:
		return warning(err.Error(), "run doctor again when the limit ends; if it keeps coming, give sorsa an account of its own")
	case answer.Code == http.StatusUnauthorized:
		return fault(err.Error(), "the token is wrong or has expired: put a new one in --forge-token-file")
	case answer.Code == http.StatusNotFound:
		return fault(err.Error(), "check --forge-url and --forge-repo, and that the token may see the repository and has "+config.Client.RightsNeeded())
	case answer.Class == forge.Denied:
		return fault(err.Error(), "use a token with "+config.Client.RightsNeeded())
	default:
		return fault(reason(ctx, err), "check --forge-url, the GitHub App's flags if you use one, and that the forge can be reached from here")
	}
}
