package operate

import (
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/sorsa-gitops/sorsa/internal/cli/checkout"
	"github.com/sorsa-gitops/sorsa/internal/cli/term"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/repo/edit"
	"github.com/sorsa-gitops/sorsa/internal/repo/plan"
	"github.com/sorsa-gitops/sorsa/internal/repo/resolve"
)

// split sets c.services, and returns the arguments that follow them.
func (c *command) split(args []string) (values []string, err error) {
	switch at := len(args) - c.values(); {
	case at > 0:
		c.services, values = args[:at], args[at:]
	case at == 0 && c.project != "":
		c.services, values = []string{"*"}, args
	default:
		return nil, term.Usagef("too few arguments: write %s", strings.TrimSuffix(c.UseLine(), " [flags]"))
	}
	return values, nil
}

// fullName reads PROJECT/NAME, or a NAME and its project. Either may be a pattern.
func fullName(name, project string) (manifest.Key, error) {
	if project != "" {
		name = project + "/" + strings.TrimPrefix(name, project+"/")
	}
	key, err := manifest.ParseKey(name)
	if err != nil {
		return key, term.Usagef("%v", err)
	}
	if _, err := path.Match(name, ""); err != nil || strings.ContainsAny(name, ":@,") {
		return key, term.Usagef("%q is not a service or a pattern: write each as an argument of its own, such as shop/cart or 'shop/*'", name)
	}
	return key, nil
}

func isPattern(name string) bool { return edit.IsPattern(manifest.Key{Name: name}) }

// find reads c.services. It also reads a NAME that only one project has, and a pattern of names in any project.
func (c *command) find(tree plan.Tree) (keys []manifest.Key, err error) {
	all := sync.OnceValues(func() ([]manifest.Key, error) { return declared(tree) })
	for _, name := range c.services {
		var key manifest.Key
		switch {
		case c.project != "" || strings.ContainsAny(name, "/:@,"):
			key, err = fullName(name, c.project)
		case isPattern(name):
			key, err = fullName(name, "*")
		default:
			key, err = onlyNamed(name, all)
		}
		if err != nil {
			return nil, err
		}
		keys = append(keys, key)
	}
	return keys, nil
}

func onlyNamed(name string, declared func() ([]manifest.Key, error)) (manifest.Key, error) {
	all, err := declared()
	if err != nil {
		return manifest.Key{}, err
	}
	switch keys := slices.DeleteFunc(slices.Clone(all), func(key manifest.Key) bool { return key.Name != name }); {
	case len(keys) == 1:
		return keys[0], nil
	case len(keys) > 1:
		return manifest.Key{}, term.Usagef("%d projects have a service named %s: write it in full, such as %s", len(keys), name, keys[0])
	case slices.ContainsFunc(all, func(key manifest.Key) bool { return key.Project == name }):
		return manifest.Key{}, fmt.Errorf("%s is a project, and no service has that name: for all of its services, write '%[1]s/*'", name)
	default:
		return manifest.Key{}, fmt.Errorf("no committed descriptor has the name %s: check it, and that this folder is the deployment root", name)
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
	if len(args) > 0 && c.values() > 0 { // what comes next is most likely the value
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
		return slices.DeleteFunc(names, func(name string) bool { return slices.Contains(args, name) })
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
