package preview

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sorsa-gitops/sorsa/internal/api"
	"github.com/sorsa-gitops/sorsa/internal/cli/remote"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/repo/plan"
)

// ServerFlags gives --server to a command that can do without one.
func ServerFlags(cmd *cobra.Command) *remote.Flags {
	flags := remote.AddFlags(cmd)
	cmd.Flags().Lookup("server").Usage = "`URL` of a control plane, to add what only its journal knows (default $SORSA_SERVER)"
	return flags
}

// Served returns the environment that a server serves. It fails if another was wanted.
func Served(ctx context.Context, client *api.Client, wanted string) (string, error) {
	switch status, err := client.Status(ctx); {
	case err != nil:
		return "", err
	case status.Head == "":
		return "", fmt.Errorf("%s has recorded no commit yet: wait, or name no server", client.Server())
	case wanted != "" && wanted != status.Source.Environment:
		return "", fmt.Errorf("%s serves the environment %s, not %s: name the right server, or none", client.Server(), status.Source.Environment, wanted)
	default:
		return status.Source.Environment, nil
	}
}

// Ask returns the options for a plan with a server's knowledge.
func Ask(ctx context.Context, server *remote.Flags, environment string) (plan.Options, error) {
	client, err := server.Client()
	if err != nil {
		return plan.Options{}, err
	}
	options := plan.Options{Live: &plan.Live{
		Services: func(project string) ([]api.Service, error) {
			services, err := client.Services(ctx, project)
			return services, remote.Explain(err)
		},
		Content: func(digest string) *manifest.Service {
			content, _ := client.Content(context.WithoutCancel(ctx), digest) // without it, the plan compares with the base
			return content
		},
	}}
	options.Environment, err = Served(ctx, client, environment)
	return options, remote.Explain(err)
}
