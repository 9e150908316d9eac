package scaffold

import (
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/sorsa-gitops/sorsa/internal/cli/checkout"
	"github.com/sorsa-gitops/sorsa/internal/cli/term"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/repo/edit"
	"github.com/sorsa-gitops/sorsa/internal/repo/resolve"
)

type initOptions struct {
	environments               []string
	baseDomain, service, image string
}

func initCommand() *cobra.Command {
	o := &initOptions{}
	cmd := &cobra.Command{
		Use:   "init [DIR]",
		Short: "Start a deployment repository",
		Long: `Start a deployment repository in DIR, with sorsa.yaml and one service to edit. Outside a Git
checkout it also runs git init. It commits nothing, and overwrites nothing.`,
		Example: `  sorsa init deploy
  sorsa init --environments staging,prod --service shop/cart --image registry.example.com/cart:1.4.2`,
		Args: cobra.MaximumNArgs(1),
		RunE: o.run,
	}
	flags := cmd.Flags()
	flags.StringSliceVar(&o.environments, "environments", nil, "the environments, such as staging,prod (default one, named default)")
	flags.StringVar(&o.baseDomain, "base-domain", "", "the domain under which exposed services answer")
	flags.StringVar(&o.service, "service", "example/hello", "the first service, as `PROJECT/NAME`")
	flags.StringVar(&o.image, "image", "registry.example.com/hello:1.0.0", "its image")
	return cmd
}

func (o *initOptions) run(cmd *cobra.Command, args []string) error {
	d, err := openDraft(args)
	if err != nil {
		return err
	}
	if len(d.existing) > 0 {
		return fmt.Errorf("%s is a deployment repository already (it has %s): add descriptors under projects/, or name another folder", d.dir, d.existing[0].Path)
	}
	if err := o.compose(d); err != nil {
		return err
	}
	if err := d.write(); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(d.added)) {
		say(cmd, "Wrote %s", d.locate(name))
	}
	if err := (checkout.Checkout{Dir: d.dir}).Init(cmd.Context()); err != nil {
		say(cmd, "No Git repository was started: %v", err)
	}
	say(cmd, "Next: edit the descriptor, check it with `sorsa validate`, commit and push, and start `sorsa run --repo URL`.")
	return nil
}

func (o *initOptions) compose(d *draft) error {
	key, err := manifest.ParseKey(o.service)
	if err != nil || len(validation.IsDNS1123Label(key.Project))+len(validation.IsDNS1123Label(key.Name)) > 0 {
		return term.Usagef("--service must be PROJECT/NAME, each in lower-case letters, digits and hyphens")
	}
	if err := d.addRoot(o.environments, o.baseDomain); err != nil {
		return err
	}
	service := manifest.DefaultContainer()
	service.Image, service.Port = o.image, 8080
	if d.added[descriptorPath(key)], err = edit.Descriptor(key.Name, service); err != nil {
		return err
	}
	for _, environment := range o.environments {
		d.added[resolve.EnvironmentFile(key.Project, environment)] = []byte(environmentHeader + "services: {}\n")
	}
	report, err := resolve.Validate(d.files(), "")
	if err != nil {
		return err
	}
	if len(report.Problems) > 0 {
		return term.Usagef("%s", report.Problems[0].Message)
	}
	if _, err := os.Lstat(d.locate(".gitignore")); err != nil {
		d.added[".gitignore"] = []byte("# The journal of a `sorsa run` started here.\n.sorsa/\n")
	}
	return nil
}
