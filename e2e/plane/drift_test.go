package plane

import (
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sorsa-gitops/sorsa/e2e/internal/rig"
	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
	"github.com/sorsa-gitops/sorsa/internal/api"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

func TestAnEditBehindOurBackIsUndoneAndRecorded(t *testing.T) {
	t.Parallel()
	p := running(t, "shop/cart")
	want := p.Live("shop/cart").Spec
	p.Edit("shop/cart", `{"metadata":{"labels":{"team":"a"}},"spec":{"image":"other:1","imagePullSecret":"added","labels":{"x":"y"}}}`)
	live := p.Resource("shop/cart", "is repaired", func(live *resource.AnkkaService) bool { return live.Spec.ImagePullSecret == "" })
	same(t, "spec", live.Spec, want)
	same(t, "another's label", live.Labels["team"], "a")
	p.Ready("shop/cart", 1)

	p.Process.Stop(t)
	p.Edit("shop/cart", `{"spec":{"paused":true}}`)
	p.Start().Resource("shop/cart", "is repaired after a start", func(live *resource.AnkkaService) bool { return !live.Spec.Paused })
	if err := cluster.Client.Delete(t.Context(), live); err != nil {
		t.Fatal(err)
	}
	p.Resource("shop/cart", "is made again", func(again *resource.AnkkaService) bool { return again.UID != live.UID })

	var told []string
	for _, entry := range p.History("shop/cart")[1:] {
		told = append(told, fmt.Sprintf("%s by %s: %s", entry.Kind, entry.Actor, entry.Detail))
	}
	same(t, "history", told, []string{
		"drift-repaired by kubectl-edit: edited spec.image, spec.imagePullSecret, spec.labels",
		"drift-repaired by kubectl-edit: edited spec.paused",
		"drift-repaired by unknown: the resource was deleted",
	})
	mentions(t, "the log", p.Process.Output(), "undoing a change made outside Git", "edited spec.paused", "the resource was deleted")
}

func TestWhatGitNoLongerSaysGoesWhoeverElseSetIt(t *testing.T) {
	t.Parallel()
	p := rig.NewUnoperated(t, cluster)
	const image = "registry.example.com/app:1"
	alsoSet := func(spec string) {
		t.Helper()
		key := p.Object("shop/cart")
		body := fmt.Sprintf(`{"apiVersion":%q,"kind":%q,"metadata":{"name":%q,"namespace":%q},"spec":%s}`, resource.GroupVersion, resource.Kind, key.Name, key.Namespace, spec)
		if err := cluster.Client.Patch(t.Context(), p.Live("shop/cart"), client.RawPatch(types.ApplyPatchType, []byte(body)), client.FieldOwner("other"), client.ForceOwnership); err != nil {
			t.Fatal(err)
		}
	}
	envIs := func(generation int64, want string) {
		t.Helper()
		p.Resource("shop/cart", "has env "+want, func(live *resource.AnkkaService) bool {
			names := ""
			for _, variable := range live.Spec.Env {
				names += variable.Name
			}
			return live.Spec.Generation == generation && names == want
		})
	}
	p.Deploy("shop/cart", image, "env: [{name: W, value: w}, {name: X, value: x}]", "labels: {tier: a}", "init: [{name: m, command: [m], retries: 2}]")
	p.Repo.Write(environmentFile, "services: {cart: {exposed: true}}\n")
	p.Start().Push("first")
	envIs(1, "WX")
	alsoSet(`{"env":[{"name":"W","value":"w"},{"name":"X","value":"x"},{"name":"Z","value":"z"}]}`)
	envIs(1, "WX")

	p.Deploy("shop/cart", image, "env: [{name: W, value: w}]", "labels: {tier: a}", "init: [{name: m, command: [m], retries: 2}]")
	p.Push("remove X")
	envIs(2, "W")
	alsoSet(`{"env":[{"name":"W","value":"w"}],"labels":{"tier":"a"},"port":9000,"exposed":true}`)
	p.Deploy("shop/cart", image, "http: false", "init: [{name: m, command: [m], retries: 0}]")
	p.Repo.Remove(environmentFile)
	p.Push("remove the rest")
	envIs(3, "")
	spec := p.Live("shop/cart").Spec
	if spec.Labels != nil || spec.Port != nil || spec.Exposed || spec.Init[0].Retries != 0 {
		t.Errorf("something that Git no longer says is left: %+v", spec)
	}
}

func TestTheEmergencyOverrideWorksWhileGitIsDown(t *testing.T) {
	t.Parallel()
	p := running(t, "shop/cart")
	override := func(value string) { p.Edit("shop/cart", `{"metadata":{"annotations":{"sorsa/override":`+value+`}}}`) }
	paused := func(want bool) {
		t.Helper()
		p.Resource("shop/cart", fmt.Sprint("has paused ", want), func(live *resource.AnkkaService) bool { return live.Spec.Paused == want })
	}
	p.Git.SetFault(testbed.GitUnavailable)
	override(`"paused"`)
	p.Service("shop/cart", "is Paused", func(s *api.Service) bool { return s.Lifecycle == state.Paused && s.Confirmed && s.Override == "paused" })
	override("null")
	p.Ready("shop/cart", 1)
	same(t, "history", p.Story("shop/cart"), []string{"applied 1", "overridden 1", "overridden 1"})

	loseJournal(t, p)
	p.Start()
	override(`"paused"`)
	paused(true)
	override("null")
	paused(false)
	p.Git.SetFault(testbed.GitHealthy)
	p.Ready("shop/cart", 1)

	override(`"pause"`)
	p.Service("shop/cart", "names the misspelt override", func(s *api.Service) bool { return s.Detail != "" && s.Override == "" })
	quietly(t, p, func() {
		override(`"hands-off"`)
		p.Edit("shop/cart", `{"spec":{"image":"registry.example.com/app:hotfix"}}`)
		p.Service("shop/cart", "is left alone", func(s *api.Service) bool { return s.Override == "hands-off" && !s.Confirmed })
		deploy(p, "2", "shop/cart")
		mentions(t, "the reason", p.Verdict(p.Push("under hands-off"), state.Failure).Reason, "hands-off")
	})
	override("null")
	same(t, "image", p.Ready("shop/cart", 2).Image, "registry.example.com/app:2")
}

func TestAnothersResourceIsTakenOnlyWithAdopt(t *testing.T) {
	t.Parallel()
	first := running(t, "shop/cart", "shop/search")
	pods := first.Pods("shop")
	p := rig.New(t, cluster)
	p.Prefix = first.Prefix
	deploy(p, "1", "shop/cart")
	sha := p.Push("the same service from another repository")
	quietly(t, p, func() {
		mentions(t, "the reason", p.Start().Verdict(sha, state.Failure).Reason, "another sorsa", "--adopt")
	})

	p.Process.Stop(t)
	p.Start("--adopt").Ready("shop/cart", 1)
	quietly(t, first, func() {
		first.Service("shop/cart", "is reported as another's", func(s *api.Service) bool { return s.Lifecycle == state.Unavailable })
	})
	first.Ready("shop/search", 1)
	same(t, "history", p.Story("shop/cart"), []string{"applied 1", "adopted 1"})
	same(t, "pods", p.Pods("shop"), pods)
}

func TestReconcileWritesARenderedFileAndLeavesAControlPlanesAlone(t *testing.T) {
	t.Parallel()
	p := running(t, "shop/cart")
	reconcile := func(flags ...string) (string, int) {
		p.Repo.Write(".rendered.json", p.MustCommand("render", "-o", "json"))
		return p.Command(append([]string{"reconcile", "-f", ".rendered.json", "--kubeconfig", cluster.Kubeconfig, "--namespace-prefix", p.Prefix}, flags...)...)
	}
	deploy(p, "2", "shop/cart", "blog/web")
	output, code := reconcile("--dry-run")
	mentions(t, "a dry run", output, "created (dry run)", "a control plane owns it")
	same(t, "exit code", code, 1)
	p.Gone("blog/web")

	p.Repo.Remove("projects/shop")
	for _, step := range []struct{ tag, says string }{{"2", "created"}, {"2", "unchanged"}, {"3", "spec.image"}} {
		deploy(p, step.tag, "blog/web")
		output, code = reconcile()
		mentions(t, "the output", output, step.says)
		same(t, "exit code", code, 0)
	}
	p.Written("blog/web", 2)
	p.Ready("shop/cart", 1)
}
