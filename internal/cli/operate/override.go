package operate

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"

	"github.com/sorsa-gitops/sorsa/internal/cli/term"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/projection"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/kubeconfig"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

const (
	// fieldManager is the actor that a service's history names.
	fieldManager = "sorsa-cli"
	pollInterval = 100 * time.Millisecond
)

// An override is pause or resume with --now.
type override struct {
	*command
	pause, now         bool
	kubeconfig, prefix string
	timeout            time.Duration

	key       manifest.Key
	namespace string
	resources dynamic.ResourceInterface
}

func withOverride(c *command, pause bool) *command {
	o := &override{command: c, pause: pause}
	flags := c.Flags()
	flags.BoolVar(&o.now, "now", false, "use the emergency override in the cluster, and leave Git alone")
	flags.StringVar(&o.kubeconfig, "kubeconfig", "", "for --now: "+kubeconfig.Usage)
	flags.StringVar(&o.prefix, "namespace-prefix", projection.DefaultPrefix, "for --now: each project's namespace is PREFIX-PROJECT")
	flags.DurationVar(&o.timeout, "timeout", 30*time.Second, "for --now: how long to wait for the cluster and the control plane")
	c.Example += "\n  sorsa services " + c.Name() + " shop/cart --now --kubeconfig prod.kubeconfig"
	c.RunE = func(_ *cobra.Command, args []string) error {
		if err := o.checkFlags(); err != nil {
			return err
		}
		if !o.now {
			return c.run(args)
		}
		return o.run(args[0])
	}
	return c
}

// checkFlags refuses a flag that would be ignored: the user must not believe, in an emergency, that it chose the target.
func (o *override) checkFlags() error {
	for _, name := range []string{"environment", "push", "pr", "branch", "message", "subject"} {
		if o.now && o.Flags().Changed(name) {
			return term.Usagef("--%s has no meaning with --now, which makes no commit and acts on the kubeconfig's cluster", name)
		}
	}
	for _, name := range []string{"kubeconfig", "namespace-prefix", "timeout"} {
		if !o.now && o.Flags().Changed(name) {
			return term.Usagef("--%s needs --now", name)
		}
	}
	if err := projection.CheckPrefix(o.prefix); err != nil {
		return term.Usagef("--namespace-prefix %v", err)
	}
	return nil
}

func (o *override) run(name string) (err error) {
	if o.key, err = fullName(name, o.project); err != nil {
		return err
	}
	config, _, err := kubeconfig.Load(o.kubeconfig)
	if err != nil {
		return err
	}
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return err
	}
	o.namespace = projection.Target{Prefix: o.prefix}.Namespace(o.key.Project)
	o.resources = client.Resource(resource.GroupVersionResource).Namespace(o.namespace)

	ctx, cancel := context.WithTimeout(o.Context(), o.timeout)
	defer cancel()
	live, err := o.get(ctx)
	switch {
	case apierrors.IsNotFound(err):
		return fmt.Errorf("%s has no service %s in the namespace %s: check the name, --kubeconfig and --namespace-prefix", config.Host, o.key.Name, o.namespace)
	case err != nil:
		return err
	case live.Labels[projection.LabelOwner] == "":
		return fmt.Errorf("no sorsa manages %s, so nothing would follow the override", o.key)
	case projection.OverrideOf(live) == state.OverrideHandsOff:
		return fmt.Errorf("%s is under the hands-off override, which this would end: edit the resource yourself, or end it with `kubectl -n %s annotate asvc %s %s-`",
			o.key, o.namespace, o.key.Name, projection.AnnotationOverride)
	case o.pause:
		return o.set(ctx, config.Host)
	default:
		return o.remove(ctx, config.Host, live)
	}
}

func (o *override) get(ctx context.Context) (*resource.AnkkaService, error) {
	object, err := o.resources.Get(ctx, o.key.Name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	live := &resource.AnkkaService{}
	return live, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, live)
}

// annotate gives the override a value, written as JSON.
func (o *override) annotate(ctx context.Context, value string) error {
	options := metav1.PatchOptions{FieldManager: fieldManager}
	if o.dryRun {
		options.DryRun = []string{metav1.DryRunAll}
	}
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%s}}}`, projection.AnnotationOverride, value)
	_, err := o.resources.Patch(ctx, o.key.Name, types.MergePatchType, patch, options)
	return err
}

// await returns the resource once the control plane has followed the annotation.
func (o *override) await(ctx context.Context, followed func(*resource.AnkkaService) bool) (live *resource.AnkkaService, err error) {
	err = wait.PollUntilContextCancel(ctx, pollInterval, true, func(ctx context.Context) (bool, error) {
		live, err = o.get(ctx)
		return err == nil && followed(live), err
	})
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("no control plane has followed within %s: check that 'sorsa run' is up; it will follow as soon as it is", o.timeout)
	}
	return live, err
}

func (o *override) set(ctx context.Context, cluster string) error {
	if err := o.annotate(ctx, `"`+string(state.OverridePaused)+`"`); err != nil {
		return err
	}
	if o.dryRun {
		o.say("Dry run: the override would be set on %s in %s.", o.key, cluster)
		return nil
	}
	o.say("Set the emergency override on %s in %s.", o.key, cluster)
	if _, err := o.await(ctx, func(live *resource.AnkkaService) bool { return live.Spec.Paused }); err != nil {
		return err
	}
	o.say("%s is paused, whatever Git says, until `sorsa services resume %[1]s --now`.", o.key)
	return nil
}

func (o *override) remove(ctx context.Context, cluster string, live *resource.AnkkaService) error {
	released := func(live *resource.AnkkaService) bool {
		return live.Annotations[projection.AnnotationPausedByOverride] == ""
	}
	pausedInGit := fmt.Sprintf("Git has it paused or suspended, which --now does not undo: run `sorsa services resume %s` without it", o.key)
	if _, overridden := live.Annotations[projection.AnnotationOverride]; !overridden && released(live) {
		if live.Spec.Paused {
			return fmt.Errorf("%s has no emergency override. %s", o.key, pausedInGit)
		}
		o.say("%s has no emergency override, and is not paused.", o.key)
		return nil
	}
	if err := o.annotate(ctx, "null"); err != nil {
		return err
	}
	if o.dryRun {
		o.say("Dry run: the override would be removed from %s in %s.", o.key, cluster)
		return nil
	}
	o.say("Removed the emergency override from %s in %s.", o.key, cluster)
	switch live, err := o.await(ctx, released); {
	case err != nil:
		return err
	case live.Spec.Paused:
		o.say("%s stays paused. %s.", o.key, pausedInGit)
	default:
		o.say("%s follows Git again, and is starting.", o.key)
	}
	return nil
}
