package operate

import (
	"context"
	"errors"
	"fmt"
	"slices"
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

	// cluster and client are set while the command runs.
	cluster string
	client  dynamic.NamespaceableResourceInterface
}

// An overridden is one service's part of an override.
type overridden struct {
	*override
	key       manifest.Key
	namespace string
	resources dynamic.ResourceInterface
}

func (o *override) of(key manifest.Key) overridden {
	namespace := projection.Target{Prefix: o.prefix}.Namespace(key.Project)
	return overridden{o, key, namespace, o.client.Namespace(namespace)}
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
		return o.run(args)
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

// run annotates every service before it waits for any. In an emergency, one that fails must not spare the others.
func (o *override) run(args []string) error {
	if _, err := o.split(args); err != nil {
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
	o.cluster, o.client = config.Host, client.Resource(resource.GroupVersionResource)
	ctx, cancel := context.WithTimeout(o.Context(), o.timeout)
	defer cancel()
	keys, err := o.findLive(ctx)
	if err != nil {
		return err
	}
	var failures []error
	var annotated []overridden
	for _, key := range keys {
		service := o.of(key)
		changed, err := service.begin(ctx)
		if failures = append(failures, err); changed {
			annotated = append(annotated, service)
		}
	}
	for _, service := range annotated {
		failures = append(failures, service.confirm(ctx))
	}
	return errors.Join(failures...)
}

// findLive matches patterns against the cluster, since Git may be down.
func (o *override) findLive(ctx context.Context) (keys []manifest.Key, err error) {
	for _, name := range o.services {
		key, err := fullName(name, o.project)
		switch {
		case err != nil:
			return nil, err
		case isPattern(key.Project):
			return nil, term.Usagef("with --now, write each project in full, as in 'shop/*'")
		case !isPattern(key.Name):
			keys = append(keys, key)
			continue
		}
		project := o.of(key)
		list, err := project.resources.List(ctx, metav1.ListOptions{LabelSelector: projection.LabelOwner})
		if err != nil {
			return nil, err
		}
		before := len(keys)
		for _, live := range list.Items {
			if manifest.MatchesAny([]string{key.Name}, live.GetName()) {
				keys = append(keys, manifest.Key{Project: key.Project, Name: live.GetName()})
			}
		}
		if len(keys) == before {
			return nil, project.missing()
		}
	}
	slices.SortFunc(keys, manifest.Key.Compare)
	return slices.Compact(keys), nil
}

func (o overridden) missing() error {
	return fmt.Errorf("%s has no service %s in the namespace %s: check the name, --kubeconfig and --namespace-prefix", o.cluster, o.key.Name, o.namespace)
}

// begin sets or removes the annotation, and reports whether the control plane now has something to follow.
func (o overridden) begin(ctx context.Context) (changed bool, err error) {
	live, err := o.get(ctx)
	switch {
	case apierrors.IsNotFound(err):
		return false, o.missing()
	case err != nil:
		return false, err
	case live.Labels[projection.LabelOwner] == "":
		return false, fmt.Errorf("no sorsa manages %s, so nothing would follow the override", o.key)
	case projection.OverrideOf(live) == state.OverrideHandsOff:
		return false, fmt.Errorf("%s is under the hands-off override, which this would end: edit the resource yourself, or end it with `kubectl -n %s annotate asvc %s %s-`",
			o.key, o.namespace, o.key.Name, projection.AnnotationOverride)
	case o.pause:
		return o.annotate(ctx, `"`+string(state.OverridePaused)+`"`, "Set the emergency override on", "set on")
	}
	switch _, isSet := live.Annotations[projection.AnnotationOverride]; {
	case isSet || !released(live):
		return o.annotate(ctx, "null", "Removed the emergency override from", "removed from")
	case live.Spec.Paused:
		return false, fmt.Errorf("%s has no emergency override. %s", o.key, o.pausedInGit())
	default:
		o.say("%s has no emergency override, and is not paused.", o.key)
		return false, nil
	}
}

func (o overridden) get(ctx context.Context) (*resource.AnkkaService, error) {
	object, err := o.resources.Get(ctx, o.key.Name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	live := &resource.AnkkaService{}
	return live, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, live)
}

// annotate gives the override a value, written as JSON.
func (o overridden) annotate(ctx context.Context, value, done, wouldBe string) (changed bool, err error) {
	options := metav1.PatchOptions{FieldManager: fieldManager}
	if o.dryRun {
		options.DryRun = []string{metav1.DryRunAll}
	}
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%s}}}`, projection.AnnotationOverride, value)
	switch _, err := o.resources.Patch(ctx, o.key.Name, types.MergePatchType, patch, options); {
	case err != nil:
		return false, err
	case o.dryRun:
		o.say("Dry run: the override would be %s %s in %s.", wouldBe, o.key, o.cluster)
		return false, nil
	default:
		o.say("%s %s in %s.", done, o.key, o.cluster)
		return true, nil
	}
}

// await returns the resource once the control plane has followed the annotation.
func (o overridden) await(ctx context.Context, followed func(*resource.AnkkaService) bool) (live *resource.AnkkaService, err error) {
	err = wait.PollUntilContextCancel(ctx, pollInterval, true, func(ctx context.Context) (bool, error) {
		live, err = o.get(ctx)
		return err == nil && followed(live), err
	})
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("%s: no control plane has followed within %s: check that 'sorsa run' is up; it will follow as soon as it is", o.key, o.timeout)
	}
	return live, err
}

// confirm waits for the control plane, and says how the service stands.
func (o overridden) confirm(ctx context.Context) error {
	followed := released
	if o.pause {
		followed = func(live *resource.AnkkaService) bool { return live.Spec.Paused }
	}
	switch live, err := o.await(ctx, followed); {
	case err != nil:
		return err
	case o.pause:
		o.say("%s is paused, whatever Git says, until `sorsa services resume %[1]s --now`.", o.key)
	case live.Spec.Paused:
		o.say("%s stays paused. %s.", o.key, o.pausedInGit())
	default:
		o.say("%s follows Git again, and is starting.", o.key)
	}
	return nil
}

func released(live *resource.AnkkaService) bool {
	return live.Annotations[projection.AnnotationPausedByOverride] == ""
}

func (o overridden) pausedInGit() string {
	return fmt.Sprintf("Git has it paused or suspended, which --now does not undo: run `sorsa services resume %s` without it", o.key)
}
