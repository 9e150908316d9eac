package operate

import (
	"fmt"
	"slices"

	"github.com/sorsa-gitops/sorsa/internal/api"
	"github.com/sorsa-gitops/sorsa/internal/cli/preview"
	"github.com/sorsa-gitops/sorsa/internal/cli/remote"
	"github.com/sorsa-gitops/sorsa/internal/cli/term"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/repo/edit"
)

func rollbackCommand() *command {
	c := newCommand("rollback SERVICE...", "Restore an earlier version of a service",
		`With a server, it restores the last other version that was Ready and stayed up, unless a version
in between may have migrated data. Without, it restores the last other one in Git's history.
Pause and exposure stay as they are. It names each field that a layer keeps different.`,
		"shop/cart --environment prod --push", "shop/cart --to-generation 12 --server https://sorsa.example.com", "--project shop --to v1.4.0")
	generation := c.Flags().Int64("to-generation", 0, "the generation to restore, as 'sorsa services history' numbers it; this asks the server")
	revision := c.Flags().String("to", "", "the `REV` whose version to restore")
	c.MarkFlagsMutuallyExclusive("to", "to-generation")

	choose := func(target edit.Target, current *manifest.Manifest) (*edit.Version, error) {
		switch {
		case *revision != "":
			return c.atRevision(*revision, target, current)
		case *generation > 0 || c.server.Given():
			version, err := c.fromJournal(target, current, *generation)
			if err != nil {
				return nil, fmt.Errorf("%w; --to REV needs only Git", remote.Explain(err))
			}
			return version, nil
		default:
			return c.previousInGit(target, current)
		}
	}
	c.operation = func([]string) (edit.Operation, error) {
		switch pattern := slices.ContainsFunc(c.services, isPattern) || isPattern(c.project); {
		case c.Flags().Changed("to-generation") && *generation < 1:
			return nil, term.Usagef("generations count from 1")
		case pattern && *revision == "":
			return nil, term.Usagef("a project or a pattern needs --to REV, or services that the last release did not touch would go back too")
		case *generation > 0 && len(c.services) > 1:
			return nil, term.Usagef("--to-generation is for one service, since each counts its own: use --to REV")
		}
		return edit.Rollback(choose), nil
	}
	return c
}

func (c *command) atRevision(revision string, target edit.Target, current *manifest.Manifest) (*edit.Version, error) {
	sha, err := preview.Resolve(c.Context(), c.repository, revision)
	if err != nil {
		return nil, err
	}
	then, err := edit.RequireManifestAt(c.repository.Tree(sha), target)
	if err != nil {
		return nil, fmt.Errorf("at commit %s: %w", state.Short(sha), err)
	}
	return gitVersion(sha, then, current), nil
}

// previousInGit returns the last valid version other than the current, along the base's first parents.
func (c *command) previousInGit(target edit.Target, current *manifest.Manifest) (_ *edit.Version, err error) {
	for sha := c.base; ; {
		switch sha, err = c.repository.Before(c.Context(), sha, edit.Inputs(target.Key)); {
		case err != nil:
			return nil, err
		case sha == "" && c.repository.IsShallow(c.Context()):
			return nil, fmt.Errorf("this clone's history ends before any other version of %s: run git fetch --unshallow, or use --server", target.Key)
		case sha == "":
			return nil, fmt.Errorf("%s has had no other valid version in this branch, so there is nothing to roll back to", target.Key)
		}
		then, err := edit.ManifestAt(c.repository.Tree(sha), target)
		if err != nil {
			return nil, err
		}
		if then != nil && then.Digest != current.Digest {
			return gitVersion(sha, then, current), nil
		}
	}
}

func gitVersion(sha string, then, current *manifest.Manifest) *edit.Version {
	version := &edit.Version{Service: then.Service, Name: "commit " + state.Short(sha)}
	if len(current.Service.Init) > 0 {
		version.Risk = "the present version has init steps, which may have migrated data"
	}
	return version
}

// fromJournal returns a generation's version or, given 0, the last safe one that differs from Git's.
func (c *command) fromJournal(target edit.Target, current *manifest.Manifest, generation int64) (*edit.Version, error) {
	client, err := c.server.Client()
	if err != nil {
		return nil, err
	}
	if _, err := preview.Served(c.Context(), client, target.Environment); err != nil {
		return nil, err
	}
	history, err := client.History(c.Context(), target.Key, 0)
	if err != nil {
		return nil, err
	}
	i, err := chooseEntry(history, target.Key, current.Digest, generation)
	if err != nil {
		return nil, err
	}
	service, err := client.Content(c.Context(), history[i].Digest)
	if err != nil {
		return nil, err
	}
	return &edit.Version{Service: *service, Name: fmt.Sprint("generation ", history[i].Generation), Risk: state.PastOf(history, i).Risk()}, nil
}

// chooseEntry returns the index in a history, newest first, of the entry to go back to.
func chooseEntry(history []api.HistoryEntry, key manifest.Key, currentDigest string, generation int64) (int, error) {
	if generation > 0 {
		// The oldest entry of a generation is the one that has its outcome.
		for i, entry := range slices.Backward(history) {
			if entry.Generation == generation {
				return i, nil
			}
		}
		return 0, fmt.Errorf("the history of %s has no generation %d: see 'sorsa services history %[1]s'", key, generation)
	}
	i, found := state.RollbackTarget(history, currentDigest)
	if !found {
		return 0, fmt.Errorf("no other version in the history of %s was ever Ready and stayed up: choose one with --to-generation", key)
	}
	// Whoever asks to leave the present version knows of its init steps, and is only warned. Those of a version in between are easy to forget.
	for _, between := range history[:i] {
		if between.Migrates && between.Digest != currentDigest && between.Digest != history[i].Digest {
			return 0, fmt.Errorf("generation %d has init steps, which may have migrated data since %s last worked: if the older version can read that data, use --to-generation %d",
				between.Generation, key, history[i].Generation)
		}
	}
	return i, nil
}
