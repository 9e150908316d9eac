package remote

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"
	"github.com/spf13/cobra"

	"github.com/sorsa-gitops/sorsa/internal/api"
	"github.com/sorsa-gitops/sorsa/internal/cli/term"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
)

// lister returns the services of every project.
type lister func() ([]api.Service, error)

// findService reads PROJECT/NAME, or a NAME in a given project, or a NAME that only one project has.
func findService(name, project string, list lister) (manifest.Key, error) {
	if project != "" && !strings.Contains(name, "/") {
		name = project + "/" + name
	}
	if name != "" && !strings.Contains(name, "/") {
		services, err := list()
		if err != nil {
			return manifest.Key{}, err
		}
		return onlyOneNamed(name, services)
	}
	key, err := manifest.ParseKey(name)
	switch {
	case err != nil:
		return key, term.Usagef("%v", err)
	case project != "" && key.Project != project:
		return key, term.Usagef("%s is not in project %s: leave out --project", key, project)
	}
	return key, nil
}

func onlyOneNamed(name string, services []api.Service) (key manifest.Key, err error) {
	var matches []string
	hint, nearest := "see 'sorsa services list', or write PROJECT/NAME for one that is deleted or was rejected", 3
	for i := range services {
		candidate := services[i].Key()
		if candidate.Name == name {
			key, matches = candidate, append(matches, candidate.String())
		} else if distance := levenshtein.ComputeDistance(name, candidate.Name); distance < nearest {
			hint, nearest = fmt.Sprintf("did you mean %s?", candidate), distance
		}
	}
	const shown = 5
	switch n := len(matches); {
	case n == 0:
		return key, fmt.Errorf("no service is named %s: %s", name, hint)
	case n > 1:
		return key, fmt.Errorf("%d projects have a service named %s: write it as one of %s", n, name, strings.Join(matches[:min(n, shown)], ", "))
	}
	return key, nil
}

// projectFlag gives a command -p, with completion.
func (f *Flags) projectFlag(cmd *cobra.Command, usage string) *string {
	project := cmd.Flags().StringP("project", "p", "", usage)
	// Registering fails only for a flag that does not exist.
	_ = cmd.RegisterFlagCompletionFunc("project", func(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		return f.complete(cmd, "", typed, func(key manifest.Key) string { return key.Project })
	})
	return project
}

// CompleteService is a cobra ValidArgsFunction for a command whose first argument names a service.
func (f *Flags) CompleteService(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	project, _ := cmd.Flags().GetString("project") // a command without the flag has no project
	return f.complete(cmd, project, typed, func(key manifest.Key) string {
		if project == "" && strings.HasPrefix(key.String(), typed) {
			return key.String()
		}
		return key.Name
	})
}

// complete offers nothing, and quickly, if the server does not answer: a shell is waiting.
func (f *Flags) complete(cmd *cobra.Command, project, typed string, spell func(manifest.Key) string) ([]string, cobra.ShellCompDirective) {
	client, err := f.Client()
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), 3*time.Second)
	defer cancel()
	services, _ := client.Services(ctx, project)

	var offers []string
	offered := map[string]bool{}
	for i := range services {
		if offer := term.Plain(spell(services[i].Key())); strings.HasPrefix(offer, typed) && !offered[offer] {
			offers, offered[offer] = append(offers, offer), true
		}
	}
	return offers, cobra.ShellCompDirectiveNoFileComp
}
