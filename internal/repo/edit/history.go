package edit

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sorsa-gitops/sorsa/gitsource"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/repo/plan"
	"github.com/sorsa-gitops/sorsa/internal/repo/resolve"
)

// VersionAt returns a service's content at a commit.
func VersionAt(commit plan.Commit, target Target) (*Version, error) {
	name := "commit " + state.Short(commit.SHA)
	e, err := open(commit, target)
	if err != nil {
		return nil, fmt.Errorf("at %s: %w", name, err)
	}
	then, err := e.valid(e.Environment)
	if err != nil {
		return nil, fmt.Errorf("at %s: %w", name, err)
	}
	return &Version{Service: then.Service, Name: name}, nil
}

// PreviousVersion returns the last valid content other than the current, along a commit's first parents.
func PreviousVersion(ctx context.Context, commit plan.Commit, target Target, current *manifest.Manifest) (*Version, error) {
	for ctx.Err() == nil {
		child := commit
		described, err := commit.Source.Commit(commit.SHA)
		if err != nil {
			return nil, err
		}
		if len(described.Parents) == 0 {
			return nil, errNoEarlier(target)
		}
		commit.SHA = described.Parents[0]
		changed, err := child.Since(commit.SHA)
		switch {
		case errors.Is(err, gitsource.ErrNoPath):
			return nil, errNoEarlier(target)
		case errors.Is(err, gitsource.ErrUnknownCommit):
			return nil, fmt.Errorf("this clone's history ends before any other version of %s: run git fetch --unshallow, or use --server", target.Key)
		case err != nil:
			return nil, err
		case !slices.ContainsFunc(changed, func(file resolve.File) bool { return mayFeed(file.Path, target.Key) }):
			continue
		}
		then, err := manifestAt(commit, target)
		if err != nil {
			return nil, err
		}
		if then != nil && then.Digest != current.Digest {
			return &Version{Service: then.Service, Name: "commit " + state.Short(commit.SHA)}, nil
		}
	}
	return nil, ctx.Err()
}

func errNoEarlier(target Target) error {
	return fmt.Errorf("%s has had no other valid version in this branch, so there is nothing to roll back to", target.Key)
}

func mayFeed(path string, key manifest.Key) bool {
	return !strings.HasPrefix(path, "projects/") || strings.HasPrefix(path, "projects/"+key.Project)
}

// manifestAt returns nil where the service is absent or invalid.
func manifestAt(tree plan.Tree, target Target) (*manifest.Manifest, error) {
	files, err := loadProject(tree, target.Key)
	if err != nil {
		return nil, err
	}
	explanation, err := explain(files, target)
	return explanation.Manifest, err
}
