package scaffold

import (
	"github.com/spf13/cobra"

	"github.com/sorsa-gitops/sorsa/internal/core/projection"
	"github.com/sorsa-gitops/sorsa/internal/kubeconfig"
	"github.com/sorsa-gitops/sorsa/internal/repo/resolve"
)

type importOptions struct {
	kubeconfig, prefix      string
	environment, baseDomain string
	projects, files         []string
}

func importCommand() *cobra.Command {
	o := &importOptions{}
	cmd := &cobra.Command{
		Use:   "import [DIR]",
		Short: "Write descriptors from Kubernetes manifests, or from the services in a cluster",
		Long: `With --file, write a descriptor for each Deployment and CronJob in some manifests, with its Service,
ConfigMaps, account and autoscaler. It never copies a Secret's value. It lists each object and setting
that it left behind, and then exits with 1.

Without --file, write a descriptor for each AnkkaService in a cluster, which it only reads. It exits with 1
if 'sorsa run --adopt' would change any of them.

It never overwrites a file. Where DIR already describes a service for another environment, what differs
goes into the new environment file.`,
		Example: `  helm template shop ./chart | sorsa import -f - --project shop deploy
  sorsa import -f frontend.yaml -f cart.yaml --project shop --environment staging deploy
  sorsa import deploy --environment prod --kubeconfig prod.kubeconfig`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(o.files) > 0 {
				return o.fromManifests(cmd, args)
			}
			d, err := openDraft(args)
			if err != nil {
				return err
			}
			return o.fromCluster(cmd, d)
		},
		// After --file, a shell pattern gives further files as arguments.
		Args: func(cmd *cobra.Command, args []string) error {
			if len(o.files) > 0 {
				return nil
			}
			return cobra.MaximumNArgs(1)(cmd, args)
		},
	}
	flags := cmd.Flags()
	flags.StringArrayVarP(&o.files, "file", "f", nil, "a `FILE` of Kubernetes manifests, a folder of them, or - for standard input; repeatable")
	flags.StringVar(&o.kubeconfig, "kubeconfig", "", kubeconfig.Usage)
	flags.StringVar(&o.prefix, "namespace-prefix", projection.DefaultPrefix, "each project's namespace is PREFIX-PROJECT")
	flags.StringVarP(&o.environment, "environment", "e", resolve.DefaultEnvironment, "the environment that the manifests or the cluster are")
	flags.StringSliceVarP(&o.projects, "project", "p", nil, "with --file, the project to write; otherwise the projects to import (default all)")
	flags.StringVar(&o.baseDomain, "base-domain", "", "the domain under which exposed services answer, for a new sorsa.yaml")
	cmd.MarkFlagsMutuallyExclusive("file", "kubeconfig")
	return cmd
}

func list(cmd *cobra.Command, title string, lines []string) {
	if len(lines) == 0 {
		return
	}
	say(cmd, "")
	say(cmd, "%s", title)
	for _, line := range lines {
		say(cmd, "  %s", line)
	}
}
