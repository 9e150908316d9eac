package operate

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sorsa-gitops/sorsa/internal/cli/checkout"
	"github.com/sorsa-gitops/sorsa/internal/cli/term"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/repo/plan"
	"github.com/sorsa-gitops/sorsa/internal/repo/resolve"
)

// fullName reads PROJECT/NAME, or a NAME and its project.
func fullName(name, project string) (manifest.Key, error) {
	if project != "" {
		name = project + "/" + strings.TrimPrefix(name, project+"/")
	}
	key, err := manifest.ParseKey(name)
	if err != nil {
		return key, term.Usagef("%v", err)
	}
	return key, nil
}

// findService also reads a NAME that only one project has.
func findService(name, project string, tree plan.Tree) (manifest.Key, error) {
	if project != "" || strings.Contains(name, "/") {
		return fullName(name, project)
	}
	keys, err := declared(tree)
	if err != nil {
		return manifest.Key{}, err
	}
	switch keys = slices.DeleteFunc(keys, func(key manifest.Key) bool { return key.Name != name }); len(keys) {
	case 0:
		return manifest.Key{}, fmt.Errorf("no committed descriptor has the name %s: check it, and that this folder is the deployment root", name)
	case 1:
		return keys[0], nil
	default:
		return manifest.Key{}, term.Usagef("%d projects have a service named %s: write it in full, such as %s", len(keys), name, keys[0])
	}
}

func declared(tree plan.Tree) ([]manifest.Key, error) {
	files, err := tree.Files(resolve.Descend)
	if err != nil {
		return nil, err
	}
	resolver := resolve.New(resolve.DefaultEnvironment)
	_, err = resolver.Apply(files)
	return resolver.Declared(), err
}

// offer completes a word from the last commit. A shell cannot show an error, so after one it offers nothing.
func (c *command) offer(typed string, list func(plan.Tree) []string) ([]string, cobra.ShellCompDirective) {
	var offers []string
	if repository, err := checkout.Open(c.Context(), c.dir, io.Discard); err == nil {
		defer repository.Close()
		if head, err := repository.Resolve("HEAD"); err == nil {
			offers = slices.DeleteFunc(list(repository.Tree(head)), func(offer string) bool { return !strings.HasPrefix(offer, typed) })
		}
	}
	return offers, cobra.ShellCompDirectiveNoFileComp
}

func (c *command) completeService(_ *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return c.offer(typed, func(tree plan.Tree) (names []string) {
		keys, _ := declared(tree)
		for _, key := range keys {
			switch c.project {
			case "":
				names = append(names, key.String())
			case key.Project:
				names = append(names, key.Name)
			}
		}
		return names
	})
}

func (c *command) completeEnvironments(flags ...string) {
	for _, flag := range flags {
		// Registering fails only for a flag that does not exist.
		_ = c.RegisterFlagCompletionFunc(flag, func(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
			return c.offer(typed, func(tree plan.Tree) []string {
				files, _ := tree.Files(func(string) bool { return false })
				names, _, _ := resolve.Environments(files)
				return names
			})
		})
	}
}
