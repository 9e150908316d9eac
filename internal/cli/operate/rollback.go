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
	c := newCommand("rollback SERVICE", "Restore an earlier version of a service",
		`With a server, it restores the last other version that was Ready; without, the last other one in
Git's history. Pause and exposure stay as they are. It names each field that a layer keeps different.`,
		"shop/cart --environment prod --push", "shop/cart --to-generation 12 --server https://sorsa.example.com", "shop/cart --to v1.4.0")
	generation := c.Flags().Int64("to-generation", 0, "the generation to restore, as 'sorsa services history' numbers it; this asks the server")
	revision := c.Flags().String("to", "", "the `REV` whose version to restore")
	c.MarkFlagsMutuallyExclusive("to", "to-generation")

	choose := func(target edit.Target, current *manifest.Manifest) (*edit.Version, error) {
		switch {
		case *revision != "":
			commit, err := c.repository.At(*revision)
			if err != nil {
				return nil, err
			}
			return edit.VersionAt(commit, target)
		case *generation > 0 || c.server.Given():
			version, err := c.fromJournal(target, current, *generation)
			if err != nil {
				return nil, fmt.Errorf("%w; --to REV needs only Git", remote.Explain(err))
			}
			return version, nil
		default:
			return edit.PreviousVersion(c.Context(), c.base, target, current)
		}
	}
	c.operation = func([]string) (edit.Operation, error) {
		if c.Flags().Changed("to-generation") && *generation < 1 {
			return nil, term.Usagef("generations count from 1")
		}
		return edit.Rollback(choose), nil
	}
	return c
}

// fromJournal returns a generation's content or, given 0, that of the last Ready one that differs from Git.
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
	i := slices.IndexFunc(history, func(entry api.HistoryEntry) bool {
		if generation > 0 {
			return entry.Generation == generation
		}
		return entry.Outcome == state.OutcomeReady && entry.Digest != current.Digest
	})
	switch {
	case i < 0 && generation > 0:
		return nil, fmt.Errorf("%s has no generation %d: see 'sorsa services history %[1]s'", target.Key, generation)
	case i < 0:
		return nil, fmt.Errorf("no other version of %s was ever Ready: choose one with --to-generation", target.Key)
	}
	service, err := client.Content(c.Context(), history[i].Digest)
	if err != nil {
		return nil, err
	}
	return &edit.Version{Service: *service, Name: fmt.Sprint("generation ", history[i].Generation)}, nil
}
