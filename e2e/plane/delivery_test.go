package plane

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sorsa-gitops/sorsa/e2e/internal/rig"
	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
	"github.com/sorsa-gitops/sorsa/internal/api"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

const app = "registry.example.com/app:"

// waitsFor waits until a service's change waits for something, and returns its status.
func waitsFor(p *rig.Plane, service string, cause state.Cause) *api.Service {
	return p.Service(service, "waits for "+string(cause), func(s *api.Service) bool { return s.WaitingFor == cause })
}

// shop returns the resources of that project that keep accepts.
func shop(t *testing.T, p *rig.Plane, keep func(*resource.AnkkaService) bool) (kept []*resource.AnkkaService) {
	t.Helper()
	var all resource.AnkkaServiceList
	testbed.Must(t, cluster.Client.List(t.Context(), &all, client.InNamespace(p.Prefix+"-shop")))
	for i := range all.Items {
		if keep(&all.Items[i]) {
			kept = append(kept, &all.Items[i])
		}
	}
	return kept
}

// awaitUnreported waits until n resources lack a report on their spec, and returns them.
func awaitUnreported(t *testing.T, p *rig.Plane, n int) (found []*resource.AnkkaService) {
	t.Helper()
	p.Process.Await(t, fmt.Sprint(n, " resources are written"), func() error {
		if found = shop(t, p, func(live *resource.AnkkaService) bool { return live.Status.ObservedGeneration != live.Generation }); len(found) != n {
			return fmt.Errorf("%d are", len(found))
		}
		return nil
	})
	return found
}

// The test is the operator here, so that each wave stays as it is until the test reports on it.
func TestABadLayerReachesOneOfFortyServices(t *testing.T) {
	t.Parallel()
	p := rig.NewUnoperated(t, cluster)
	account := cluster.ServiceAccount(t, "sorsa-system", "sorsa")
	p.Flags = []string{"--leader-elect", "--leader-elect-namespace", "sorsa-system"}
	standby := p.Twin()
	p.Identity, standby.Identity = account, account
	report := func(n int, lifecycle resource.Lifecycle) {
		t.Helper()
		for _, live := range awaitUnreported(t, p, n) {
			p.Report(live, lifecycle, "")
		}
	}
	layer := func(value string) {
		p.Repo.Write("layers/all.yaml", "precedence: 10\nservice: {env: [{name: MODE, value: "+value+"}]}\n")
	}
	p.Repo.Write("sorsa.yaml", "release: {waves: [1, 10%, 50%]}\n")
	for i := range 40 {
		deploy(p, "1", fmt.Sprintf("shop/s%02d", i))
	}
	first := p.Push("first")
	p.Start()
	report(40, resource.LifecycleReady)
	p.Verdict(first, state.Succeeded)

	layer("bad")
	mentions(t, "the plan", p.MustCommand("plan", "--base", "HEAD"), "40 to update, in 4 waves", "wave 1  shop/s00\n", "wave 4  shop/s20, shop/s21, shop/s22 and 17 more")
	bad := p.Push("bad")
	report(1, resource.LifecycleFailed)
	same(t, "the reason", p.Verdict(bad, state.Failure).Reason, "halted in wave 1: s00 failed and was rolled back. 0 changed, 39 untouched")
	p.Written("shop/s00", 3)
	report(1, resource.LifecycleReady)
	stillHalted := func(after string) {
		t.Helper()
		p.Service("shop/s39", "is halted after "+after, func(s *api.Service) bool { return s.WaitingFor == state.ForHalt && s.Waiting.Blocked })
		p.Polls(1)
		same(t, "services changed after "+after, len(shop(t, p, func(live *resource.AnkkaService) bool { return live.Spec.Generation > 1 })), 1)
		same(t, "the failed service's generation after "+after, p.Live("shop/s00").Spec.Generation, 3)
	}
	stillHalted("the failure")

	standby.Start().Status("it stands by", func(s *api.Status) bool { return s.Standby })
	p.Process.Stop(t)
	p = standby
	stillHalted("a standby's takeover")
	p.Flags = nil // so that no start below waits for the Lease of the process that was killed
	p.Process.Kill()
	p.Start()
	stillHalted("a kill")
	loseJournal(t, p)
	p.Start()
	stillHalted("a lost journal")
	deploy(p, "2", "shop/s07")
	mentions(t, "the reason", p.Verdict(p.Push("unrelated"), state.Failure).Reason, "halted")
	stillHalted("an unrelated edit")

	layer("good")
	fix, released := p.Push("fix"), 0
	for wave, total := range []int{1, 4, 20, 40} {
		written := awaitUnreported(t, p, total-released)
		line := fmt.Sprintf("wave %d of 4: %d of 40 released", wave+1, total)
		mentions(t, "the reason", p.Verdict(fix, state.Pending).Reason, line)
		for _, live := range written {
			p.Report(live, resource.LifecycleReady, "")
		}
		released = total
	}
	same(t, "the waves", p.Verdict(fix, state.Succeeded).Waves, []api.Wave{
		{Number: 1, Services: 1, Succeeded: 1}, {Number: 2, Services: 3, Succeeded: 3}, {Number: 3, Services: 16, Succeeded: 16}, {Number: 4, Services: 20, Succeeded: 20},
	})
}

func TestAReleaseThatCrashesInItsBakeIsRolledBack(t *testing.T) {
	t.Parallel()
	p := rig.New(t, cluster)
	p.Repo.Write("sorsa.yaml", "release: {bake: 1h}\n")
	deploy(p, "1", "shop/cart")
	p.Start().Succeed("first")

	deploy(p, "manual", "shop/cart")
	sha := p.Push("second")
	setPod(t, p, "manual", `{"status":{"phase":"Running","conditions":[{"type":"Ready","status":"True"}]}}`)
	p.Service("shop/cart", "is baking", func(s *api.Service) bool { return s.Lifecycle == state.Ready && s.Bake != nil && s.Bake.Until != nil })
	output, code := p.Command("wait", sha, "--timeout", "1s")
	same(t, "the exit code of wait", code, 1)
	mentions(t, "wait", output, "baking until")
	p.Process.Await(t, "the old pod is gone", func() error {
		if pods := p.Pods("shop"); len(pods) != 1 {
			return fmt.Errorf("there are %d pods", len(pods))
		}
		return nil
	})

	setPod(t, p, "manual", `{"status":{"conditions":[{"type":"Ready","status":"False"}],
		"containerStatuses":[{"name":"cart","image":"app","imageID":"","ready":false,"restartCount":1,"state":{"waiting":{"reason":"CrashLoopBackOff"}}}]}}`)
	mentions(t, "the reason", p.Verdict(sha, state.Failure).Reason, "crashed before it had baked", "rolled back")
	same(t, "the image", p.Ready("shop/cart", 3).Image, app+"1")
	same(t, "the outcome", p.History("shop/cart")[1].Outcome, state.OutcomeRolledBack)
	p.Verdict(sha, state.Failure)
}

// setPod writes the status of the one pod whose image has a tag, as its kubelet would.
func setPod(t *testing.T, p *rig.Plane, tag, patch string) {
	t.Helper()
	p.Process.Await(t, "a pod with the tag "+tag, func() error {
		var pods corev1.PodList
		testbed.Must(t, cluster.Client.List(t.Context(), &pods, client.InNamespace(p.Prefix+"-shop")))
		for _, pod := range pods.Items {
			if pod.Spec.Containers[0].Image == app+tag && pod.Spec.NodeName != "" {
				return cluster.Client.Status().Patch(t.Context(), &pod, client.RawPatch(types.StrategicMergePatchType, []byte(patch)))
			}
		}
		return errors.New("there is none")
	})
}

func TestProdFollowsStaging(t *testing.T) {
	t.Parallel()
	staging := rig.New(t, cluster)
	prod := staging.Twin()
	prod.Prefix += "p"
	token := filepath.Join(t.TempDir(), "token")
	testbed.Must(t, os.WriteFile(token, []byte("staging-reads-for-prod-0123456789\n"), 0o600))
	staging.Flags = []string{"--environment", "staging", "--token-file", token}
	prod.Flags = []string{"--environment", "prod", "--upstream", staging.URL(), "--upstream-token-file", token}
	var err error
	staging.API, err = api.NewClient(staging.URL(), "staging-reads-for-prod-0123456789")
	testbed.Must(t, err)

	prod.Repo.Write("sorsa.yaml", "environments:\n  staging: {release: {bake: 2s}}\n  prod: {release: {after: staging}}\n")
	prod.Repo.Write("projects/shop/environments/staging.yaml", "services: {}\n")
	prod.Repo.Write("projects/shop/environments/prod.yaml", "services: {}\n")
	deploy(prod, "1", "shop/cart")
	first := prod.Push("first")
	staging.Start()
	prod.Start().Verdict(first, state.Succeeded)

	prod.Deploy("shop/cart", app+"missing", "rollout: {failureThreshold: 1}")
	same(t, "prod's reason", prod.Verdict(prod.Push("bad"), state.Failure).Reason, "cart: blocked by staging: cart was rolled back there")
	same(t, "prod's generation", prod.Live("shop/cart").Spec.Generation, 1)

	staging.Process.Stop(t)
	deploy(prod, "2", "shop/cart")
	good := prod.Push("good")
	prod.Status("upstream cannot be asked", func(s *api.Status) bool { return s.Head == good && s.Upstream.Error != "" })
	quietly(t, prod, func() {
		mentions(t, "the detail", waitsFor(prod, "shop/cart", state.ForUpstream).Detail, "waiting for staging: cannot reach sorsa")
	})

	baked := staging.Start().Verdict(good, state.Succeeded)
	prod.Verdict(good, state.Succeeded)
	same(t, "prod's story", prod.Story("shop/cart"), []string{"applied 1", "blocked 1", "applied 2"})
	if took, released := baked.AnsweredAt.Sub(baked.RecordedAt), prod.History("shop/cart")[2].At; took < 2*time.Second || released.Before(*baked.AnsweredAt) {
		t.Errorf("staging took %s and had baked at %s, and prod released at %s", took, baked.AnsweredAt, released)
	}
}

// The shop's instance begins with no need of the bank, and so with none of its resources in its cache.
func TestAChangeWaitsForWhatItNeedsOfAnotherInstance(t *testing.T) {
	t.Parallel()
	p := rig.NewUnoperated(t, cluster)
	bank := p.Twin()
	deploy(p, "1", "shop/cart", "bank/ledger")
	first := p.Push("first")
	p.Start("--projects", "shop").Report(p.Written("shop/cart", 1), resource.LifecycleReady, "")
	bank.Start("--projects", "bank").Report(p.Written("bank/ledger", 1), resource.LifecycleReady, "")
	p.Verdict(first, state.Succeeded)
	bank.Verdict(first, state.Succeeded)

	deploy(p, "2", "bank/ledger")
	p.Repo.Write(rig.File("shop/cart"), rig.Descriptor("cart", app+"2")+"release: {needs: [bank/ledger]}\n")
	second := p.Push("second")
	waits := func() {
		p.Service("shop/cart", "waits for the ledger", func(s *api.Service) bool {
			return strings.Contains(s.Detail, "bank/ledger, which another instance is rolling out")
		})
		p.Polls(1)
		same(t, "the cart's generation", p.Live("shop/cart").Spec.Generation, 1)
	}
	waits()
	p.Process.Kill()
	p.Start("--projects", "shop")
	waits()

	p.Report(p.Written("bank/ledger", 2), resource.LifecycleReady, "")
	p.Report(p.Written("shop/cart", 2), resource.LifecycleReady, "")
	p.Verdict(second, state.Succeeded)
}

func TestAFreezeHoldsUntilAChangeIsUrgent(t *testing.T) {
	t.Parallel()
	p := running(t, "shop/cart", "shop/search")
	p.Repo.Write("sorsa.yaml", `release: {freezes: [{from: "2020-01-01T00:00", to: "2200-01-06T09:00", timezone: Europe/Helsinki, reason: Holidays}]}`)
	deploy(p, "2", "shop/cart", "shop/search")
	const frozen = "frozen until Mon 6 Jan 09:00 Europe/Helsinki (Holidays); 2 services wait"
	quietly(t, p, func() {
		sha := p.Push("second")
		same(t, "the reason", p.Verdict(sha, state.Pending).Reason, frozen)
		sequence, calls := p.Polls(0).Sequence, len(p.Calls())
		same(t, "the journal while it waits", p.Polls(2).Sequence, sequence)
		same(t, "the calls while it waits", len(p.Calls()), calls)

		loseJournal(t, p)
		p.Start()
		p.Ready("shop/cart", 1)
		p.Ready("shop/search", 1)
		same(t, "the reason with a new journal", p.Verdict(sha, state.Pending).Reason, frozen)
	})
	mentions(t, "the list", p.MustCommand("services", "list"), "Ready, frozen")

	plan := p.MustCommand("services", "release", "shop/cart", "--urgent", "INC-4711", "--push")
	mentions(t, "the plan", plan, "is urgent", app+"1 -> "+app+"2")
	mentions(t, "wait", p.MustCommand("wait", strings.TrimSpace(p.Repo.Git("rev-parse", "origin/main"))), "cart released during a freeze: INC-4711")
	same(t, "the image", p.Ready("shop/cart", 2).Image, app+"2")
	same(t, "the other's image", waitsFor(p, "shop/search", state.ForFreeze).Image, app+"1")
}

// A window is written in whole minutes, so this waits for up to one.
func TestAWindowOpensUnprompted(t *testing.T) {
	t.Parallel()
	p := rig.New(t, cluster)
	deploy(p, "1", "shop/cart")
	p.Start("--interval", "1h").Succeed("first") // so that not even a fetch prompts it
	opens := time.Now().UTC().Add(time.Minute + 5*time.Second).Truncate(time.Minute)
	p.Repo.Write("sorsa.yaml", fmt.Sprintf("release: {windows: [{from: %q, to: %q}]}\n", opens.Format("15:04"), opens.Add(time.Hour).Format("15:04")))
	deploy(p, "2", "shop/cart")
	sha := p.Push("second")
	time.Sleep(time.Until(opens))
	p.Verdict(sha, state.Succeeded)
	if released := p.History("shop/cart")[1].At; released.Before(opens) {
		t.Errorf("it was released at %s, and the window opened at %s", released, opens)
	}
}
