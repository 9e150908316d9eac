package plane

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sorsa-gitops/sorsa/e2e/internal/rig"
	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
	"github.com/sorsa-gitops/sorsa/internal/api"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

func TestAPushRunsAndIsRecordedAgainstItsCommit(t *testing.T) {
	t.Parallel()
	p := running(t, "shop/cart", "shop/search")
	p.Ready("shop/cart", 1)
	var namespace corev1.Namespace
	if err := cluster.Client.Get(t.Context(), client.ObjectKey{Name: p.Prefix + "-shop"}, &namespace); err != nil {
		t.Fatal(err)
	}
	same(t, "the namespace's manager", namespace.Labels[resource.LabelManagedBy], "ankka")

	before := len(p.Calls())
	deploy(p, "2", "shop/cart")
	second := p.Push("second")
	p.MustCommand("wait", "HEAD")
	cart := p.Ready("shop/cart", 2)
	same(t, "API calls for one change", len(p.Calls())-before, 1)
	same(t, "commit, image and running digest", []string{cart.Commit, cart.Image, cart.RunningDigest}, []string{second, "registry.example.com/app:2", cart.Digest})
	mentions(t, "the list", p.MustCommand("services", "list"), "cart", "Ready", "1/1", "app:2")
	mentions(t, "the commits", p.MustCommand("commits", "list"), second[:7], "succeeded")

	var rendered manifest.Rendered
	if err := json.Unmarshal([]byte(p.MustCommand("render", "-o", "json")), &rendered); err != nil {
		t.Fatal(err)
	}
	same(t, "the root digest", p.Polls(0).RootDigest, rendered.RootDigest)

	quietly(t, p, func() {
		p.Repo.Remove(rig.File("shop/cart"))
		p.Repo.Write("projects/shop/moved/CART.JSON", "\ufeff{\r\n\t\"service\": {\"port\": 9000, \"database\": \"none\", \"image\": \"registry.example.com/app:2\"}, \"name\": \"cart\"}")
		p.Succeed("reformat and move")
	})
	same(t, "history", p.Story("shop/cart"), []string{"applied 1", "applied 2"})

	p.Repo.Remove("projects/shop/moved")
	p.Succeed("delete")
	p.Gone("shop/cart")
	testbed.Eventually(t, "the Deployment follows its owner", func() error {
		if err := cluster.Client.Get(t.Context(), p.Object("shop/cart"), &appsv1.Deployment{}); !apierrors.IsNotFound(err) {
			return errors.New("it is still there")
		}
		return nil
	})
	deploy(p, "2", "shop/cart")
	p.Succeed("bring back")
	same(t, "history", p.Story("shop/cart"), []string{"applied 1", "applied 2", "deleted 2", "applied 3"})
	p.Process.Stop(t)
}

func TestAFleetCostsOneCallForEachService(t *testing.T) {
	t.Parallel()
	const projects, size = 2, 40
	p := rig.NewUnoperated(t, cluster)
	var services []string
	for n := range size {
		services = append(services, fmt.Sprintf("p%d/s%d", n%projects, n))
	}
	written := func(generation int64) {
		for _, service := range services {
			p.Written(service, generation)
		}
		p.Polls(2)
	}
	deploy(p, "1", services...)
	p.Push("first")
	p.Start()
	written(1)
	same(t, "writes of the first sync", len(p.Writes()), projects+size)

	before := len(p.Calls())
	deploy(p, "2", services...)
	p.Push("second")
	written(2)
	same(t, "API calls for a change to every service", len(p.Calls())-before, size)
}

func TestPauseRestartAndSuspensionComeFromGit(t *testing.T) {
	t.Parallel()
	p := running(t, "shop/cart")
	set := func(entry string) string {
		p.Repo.Write(environmentFile, "services:\n  cart: {"+entry+"}\n")
		return p.Push("set {" + entry + "}")
	}
	pods := p.Pods("shop")
	p.Verdict(set("restartedAt: one"), state.Succeeded)
	if slices.Equal(p.Pods("shop"), pods) {
		t.Error("a restart kept the pod")
	}
	quietly(t, p, func() { p.Verdict(set(""), state.Succeeded) })

	p.Verdict(set("paused: true"), state.Succeeded)
	p.Service("shop/cart", "is Paused", func(s *api.Service) bool { return s.Lifecycle == state.Paused && s.Confirmed })
	mentions(t, "a restart while paused", problems(p.Verdict(set("paused: true, restartedAt: two"), state.Failure)), "while it is paused")
	deploy(p, "2", "shop/cart")
	mentions(t, "a change while paused", p.Verdict(p.Push("change"), state.Succeeded).Reason, "stored, not run")
	p.Verdict(set("paused: false"), state.Succeeded)
	same(t, "restarts", p.Live("shop/cart").Spec.Restarts, 1)

	p.Repo.Write("projects/shop/project.yaml", "organization: acme\n")
	p.Repo.Write("sorsa.yaml", "organizations: {acme: {disabled: true}}\n")
	p.Succeed("suspend")
	p.Service("shop/cart", "is Suspended", func(s *api.Service) bool { return s.Lifecycle == state.Suspended && s.Confirmed })
	p.Repo.Write("sorsa.yaml", "organizations: {acme: {disabled: false}}\n")
	p.Succeed("reinstate")
	same(t, "history", p.Story("shop/cart"), []string{
		"applied 1", "restarted 2", "paused 2", "rejected 2", "applied 3", "resumed 3", "suspended 3", "reinstated 3",
	})
}

func TestExposureWaitsForTheRoute(t *testing.T) {
	t.Parallel()
	p := rig.NewUnoperated(t, cluster)
	deploy(p, "1", "shop/cart")
	p.Repo.Write("sorsa.yaml", "platform: {baseDomain: apps.example.com}\n")
	p.Repo.Write(environmentFile, "services: {cart: {exposed: true}}\n")
	sha := p.Push("expose")
	p.Start().Report(p.Written("shop/cart", 1), resource.LifecycleReady, "")
	same(t, "hostname", p.Ready("shop/cart", 1).Hostname, "cart-shop.apps.example.com")
	p.Verdict(sha, state.Pending)

	live := p.Live("shop/cart")
	live.Status.Route = resource.RouteAccepted
	if err := cluster.Client.Status().Update(t.Context(), live); err != nil {
		t.Fatal(err)
	}
	p.Verdict(sha, state.Succeeded)
}

func TestARuntimeThatThePlatformCannotRunIsRefused(t *testing.T) {
	t.Parallel()
	p := running(t, "shop/cart")
	quietly(t, p, func() {
		p.Repo.Write("sorsa.yaml", "platform: {version: 0.14.0}\n")
		p.Deploy("shop/cart", "registry.example.com/app:2", "runtime: 0.16.0")
		p.Verdict(p.Push("too new"), state.Failure)
	})
	cart := p.Service("shop/cart", "is Unavailable", func(s *api.Service) bool { return s.Lifecycle == state.Unavailable })
	mentions(t, "the detail", cart.Detail, "0.14.0", "0.16.0")

	p.Repo.Write("sorsa.yaml", "platform: {version: 0.16.1}\n")
	p.Succeed("upgrade the platform")
	p.Ready("shop/cart", 2)
}

func TestTwoFilesThatClaimOneServiceLeaveItRunning(t *testing.T) {
	t.Parallel()
	p := running(t, "shop/cart")
	uid := p.Live("shop/cart").UID
	quietly(t, p, func() {
		p.Repo.Move(rig.File("shop/cart"), "projects/shop/a/cart.yaml")
		p.Succeed("move")
		p.Repo.Write("projects/shop/b/cart.yaml", p.Repo.Read("projects/shop/a/cart.yaml"))
		mentions(t, "the problem", problems(p.Verdict(p.Push("copy"), state.Failure)), "projects/shop/a/cart.yaml", "projects/shop/b/cart.yaml")
	})
	p.Ready("shop/cart", 1)
	same(t, "UID", p.Live("shop/cart").UID, uid)
}

func TestABadFileStopsOnlyItsServiceAndBlamesOnlyItsCommit(t *testing.T) {
	t.Parallel()
	p := running(t, "shop/a", "shop/b", "shop/c")
	p.Deploy("shop/a", "registry.example.com/app:2", "port: 0")
	p.Repo.Write(rig.File("shop/b"), "name: b\nservice:\n  image: x:1\n port: 1\n")
	deploy(p, "2", "shop/c")
	breaking := p.Verdict(p.Push("break a and b"), state.Failure)
	mentions(t, "the problems", problems(breaking), "projects/shop/a.yaml:5:", "projects/shop/b.yaml:")
	p.Ready("shop/c", 2)

	deploy(p, "3", "shop/c")
	same(t, "the next commit's problems", problems(p.Verdict(p.Push("update c"), state.Succeeded)), "")
	p.Ready("shop/c", 3)
	for _, service := range []string{"shop/a", "shop/b"} {
		mentions(t, "the detail", p.Ready(service, 1).Detail, rig.File(service))
	}
	same(t, "problems on show", p.Polls(0).Problems, breaking.Problems)
}

func TestAFixIsNotHeldUpByTheRolloutThatItFixes(t *testing.T) {
	t.Parallel()
	p := running(t, "shop/cart")
	deploy(p, "slow", "shop/cart")
	stuck := p.Push("never ready")
	p.Written("shop/cart", 2)
	deploy(p, "3", "shop/cart")
	fix := p.Succeed("fix")
	same(t, "superseded by", p.Verdict(stuck, state.Superseded).SupersededBy, fix)
}

func TestEveryCommitOfAPushIsAnsweredAndOnlyTheLastIsWritten(t *testing.T) {
	t.Parallel()
	for _, merged := range []bool{false, true} {
		p := running(t, "shop/cart")
		before := len(p.Writes())
		deploy(p, "2", "shop/cart")
		first := p.Repo.Commit("v2")
		p.Deploy("shop/cart", `""`)
		second := p.Repo.Commit("break")
		if merged {
			p.Repo.Git("checkout", "-b", "topic")
			deploy(p, "2.5", "shop/cart")
			p.Repo.Commit("on the side")
		}
		deploy(p, "3", "shop/cart")
		if p.Repo.Commit("v3"); merged {
			p.Repo.Git("checkout", "main")
			p.Repo.Git("merge", "--no-ff", "-m", "merge", "topic")
		}
		p.Repo.Push()

		p.Verdict(p.Repo.Head(), state.Succeeded)
		p.Verdict(first, state.Superseded)
		p.Verdict(second, state.Failure)
		same(t, "history", p.Story("shop/cart"), []string{"applied 1", "applied 2", "rejected 2", "applied 3"})
		same(t, "writes", len(p.Writes())-before, 1)
		same(t, "image", p.Live("shop/cart").Spec.Image, "registry.example.com/app:3")
	}
}

func TestOnlyAReportOnThisResourceAndGenerationCounts(t *testing.T) {
	t.Parallel()
	p := rig.NewUnoperated(t, cluster)
	unreported := func(generation int64) {
		t.Helper()
		p.Polls(1)
		cart := p.Service("shop/cart", "is unconfirmed", func(s *api.Service) bool { return s.Generation == generation && !s.Confirmed })
		same(t, "lifecycle", cart.Lifecycle, state.UpdateInProgress)
		mentions(t, "the detail", cart.Detail, "no operator has reported")
	}
	deploy(p, "1", "shop/cart")
	first := p.Push("first")
	old := p.Start().Written("shop/cart", 1)
	unreported(1)
	mentions(t, "the list", p.MustCommand("services", "list"), "UpdateInProgress (unconfirmed)")
	p.Report(old, resource.LifecycleReady, "")
	p.Verdict(first, state.Succeeded)

	deploy(p, "2", "shop/cart")
	second := p.Push("second")
	replaced := p.Written("shop/cart", 2)
	unreported(2)
	p.Report(old, resource.LifecycleReady, "late")
	unreported(2)
	p.Verdict(second, state.Pending)

	p.Report(replaced, resource.LifecycleReady, "")
	p.Ready("shop/cart", 2)
	if err := cluster.Client.Delete(t.Context(), replaced); err != nil {
		t.Fatal(err)
	}
	again := p.Resource("shop/cart", "is made again", func(live *resource.AnkkaService) bool { return live.UID != replaced.UID })
	unreported(2)
	p.Report(again, resource.LifecycleReady, "")
	p.Ready("shop/cart", 2)
}

func TestTheLongestNameWorksAndALongerOneIsRefused(t *testing.T) {
	t.Parallel()
	longest := strings.Repeat("n", 63)
	p := running(t, "shop/"+longest)
	deploy(p, "1", "shop/"+longest+"n")
	mentions(t, "the problem", problems(p.Verdict(p.Push("too long"), state.Failure)), "63")
}
