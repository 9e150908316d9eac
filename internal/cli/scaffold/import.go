package scaffold

import (
	"github.com/spf13/cobra"

	"github.com/sorsa-gitops/sorsa/internal/cli/term"
	"github.com/sorsa-gitops/sorsa/internal/core/projection"
	"github.com/sorsa-gitops/sorsa/internal/kubeconfig"
	"github.com/sorsa-gitops/sorsa/internal/repo/resolve"
)

type importOptions struct {
	kubeconfig, prefix      string
	environment, baseDomain string
	projects                []string
}

func importCommand() *cobra.Command {
	o := &importOptions{}
	cmd := &cobra.Command{
		Use:   "import [DIR]",
		Short: "Write a deployment repository from the services in a cluster",
		Long: `Write a descriptor for each AnkkaService in a cluster, and check that the files would give every
resource the spec that it has, so that 'sorsa run --adopt' rolls no pod. It only reads the cluster.

It never overwrites a file. Where DIR already describes a service, say from another environment, what
differs goes into the new environment file. It exits with 1 if adopting would change any service.`,
		Example: `  sorsa import deploy
  sorsa import deploy --environment prod --kubeconfig prod.kubeconfig`,
		Args: cobra.MaximumNArgs(1),
		RunE: o.run,
	}
	flags := cmd.Flags()
	flags.StringVar(&o.kubeconfig, "kubeconfig", "", kubeconfig.Usage)
	flags.StringVar(&o.prefix, "namespace-prefix", projection.DefaultPrefix, "each project's namespace is PREFIX-PROJECT")
	flags.StringVarP(&o.environment, "environment", "e", resolve.DefaultEnvironment, "the environment that this cluster is")
	flags.StringSliceVarP(&o.projects, "project", "p", nil, "the projects to import (default all)")
	flags.StringVar(&o.baseDomain, "base-domain", "", "the domain under which exposed services answer, for a new sorsa.yaml")
	return cmd
}

func (o *importOptions) run(cmd *cobra.Command, args []string) error {
	if err := projection.CheckPrefix(o.prefix); err != nil {
		return term.Usagef("--namespace-prefix %v", err)
	}
	d, err := openDraft(args)
	if err != nil {
		return err
	}
	found, err := o.readCluster(cmd.Context())
	if err != nil {
		return err
	}
	r := &recovery{draft: d, inventory: found, environment: o.environment}
	if err := r.compose(o.baseDomain); err != nil {
		return err
	}
	verdict, err := r.verify()
	if err != nil {
		return err
	}
	if err := d.write(); err != nil {
		return err
	}
	say(cmd, "Services found: %d. Files written to %s: %d.", len(found.services), d.dir, len(d.added))
	list(cmd, "Not recovered:", append(r.unrecovered, neverInAResource...))
	list(cmd, "Check before you commit:", verdict.warnings)
	list(cmd, "Adopting would change these, so mend them first:", verdict.changes)
	if len(verdict.changes) > 0 {
		return term.Failed
	}
	say(cmd, "")
	say(cmd, "The files give every service the spec that it has, so `sorsa run --adopt` will roll no pod.")
	say(cmd, "Stop ankka's control plane first: it deletes the resources that it does not know.")
	return nil
}

var neverInAResource = []string{
	"runtime and rollout.autoRollback: no resource has them; add them where you use them",
	"organizations, and the platform's version and protocol: add them to sorsa.yaml",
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
