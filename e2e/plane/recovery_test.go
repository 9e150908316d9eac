package plane

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sorsa-gitops/sorsa/e2e/internal/rig"
	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
	"github.com/sorsa-gitops/sorsa/internal/api"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

func TestAFailedReleaseIsRolledBackUntilGitChangesIt(t *testing.T) {
	t.Parallel()
	p := running(t, "shop/cart", "shop/search")
	good := p.Ready("shop/cart", 1)
	onGoodContent := func() {
		t.Helper()
		cart := p.Ready("shop/cart", 3)
		if !cart.RolledBack || cart.Image != good.Image || cart.RunningDigest != good.Digest || cart.Digest == good.Digest {
			t.Errorf("not rolled back: %+v", cart)
		}
		same(t, "the live image", p.Live("shop/cart").Spec.Image, good.Image)
	}
	deploy(p, "crash", "shop/cart")
	bad := p.Push("crash")
	mentions(t, "the reason", p.Verdict(bad, state.Failure).Reason, "cart: ", "; rolled back")
	onGoodContent()

	p.Process.Kill()
	deploy(p, "2", "shop/search")
	p.Start().Succeed("unrelated")
	live := p.Live("shop/cart")
	if err := cluster.Client.Delete(t.Context(), live); err != nil {
		t.Fatal(err)
	}
	p.Service("shop/cart", "is made again", func(s *api.Service) bool { return s.Confirmed && len(p.Story("shop/cart")) == 4 })
	p.Resource("shop/cart", "is new", func(again *resource.AnkkaService) bool { return again.UID != live.UID })
	onGoodContent()

	deploy(p, "4", "shop/cart")
	p.Succeed("fix")
	same(t, "rolled back", p.Ready("shop/cart", 4).RolledBack, false)
	p.Verdict(bad, state.Failure)
}

// ankka's operator reads Unavailable while a first deployment boots, and lets a corrected generation inherit Failed for a moment.
func TestAPassingFailureRollsNothingBack(t *testing.T) {
	t.Parallel()
	p := rig.NewUnoperated(t, cluster)
	deploy(p, "1", "shop/cart")
	first := p.Push("first")
	live := p.Start("--failure-grace", "1h").Written("shop/cart", 1)
	passes := func(sha string, through resource.Lifecycle) {
		t.Helper()
		p.Report(live, through, "")
		p.Service("shop/cart", "shows the report", func(s *api.Service) bool { return string(s.Lifecycle) == string(through) })
		p.Verdict(sha, state.Pending)
		p.Report(live, resource.LifecycleReady, "")
		p.Verdict(sha, state.Succeeded)
	}
	passes(first, resource.LifecycleUnavailable)
	deploy(p, "2", "shop/cart")
	second := p.Push("second")
	live = p.Written("shop/cart", 2)
	passes(second, resource.LifecycleFailed)
	same(t, "history", p.Story("shop/cart"), []string{"applied 1", "applied 2"})
}

// eventful gives a running plane a past that Git alone does not tell, and returns a check that it still shows.
func eventful(t *testing.T, p *rig.Plane) (intact func(*rig.Plane)) {
	t.Helper()
	deploy(p, "2", "shop/search")
	p.Repo.Write(environmentFile, "services: {search: {restartedAt: once}}\n")
	p.Repo.Remove(rig.File("shop/old"))
	p.Succeed("change, restart and delete")
	deploy(p, "crash", "shop/cart")
	p.Verdict(p.Push("crash"), state.Failure)
	p.Repo.Remove("projects/blog")
	p.Verdict(p.Push("empty a project"), state.Failure)
	p.Ready("shop/cart", 3)
	var pods []types.UID
	testbed.Eventually(t, "the crashing pod is gone", func() error {
		if pods = p.Pods("shop"); len(pods) != 2 {
			return fmt.Errorf("there are %d pods", len(pods))
		}
		return nil
	})
	return func(p *rig.Plane) {
		t.Helper()
		same(t, "rolled back", p.Ready("shop/cart", 3).RolledBack, true)
		p.Ready("shop/search", 2)
		p.Service("blog/web", "is held", func(s *api.Service) bool { return s.DeletionHeld && s.Confirmed })
		p.Gone("shop/old")
		same(t, "pods", p.Pods("shop"), pods)
	}
}

func TestALostOrOldJournalCostsNoPod(t *testing.T) {
	t.Parallel()
	p := running(t, "shop/cart", "shop/search", "shop/old", "blog/web")
	backup := filepath.Join(t.TempDir(), "backup")
	p.MustCommand("journal", "backup", backup)
	intact := eventful(t, p)

	quietly(t, p, func() {
		loseJournal(t, p)
		intact(p.Start())
		loseJournal(t, p)
		p.MustCommand("journal", "restore", "--data-dir", p.DataDir, backup)
		intact(p.Start())
	})
	deploy(p, "4", "shop/cart")
	p.Succeed("fix")
	p.Ready("shop/cart", 4)
	p.MustCommand("journal", "verify")
}

func TestAStandbyTakesOverFromAKilledLeader(t *testing.T) {
	t.Parallel()
	leader := rig.New(t, cluster)
	account := cluster.ServiceAccount(t, "sorsa-system", "sorsa")
	leader.Flags = []string{"--leader-elect", "--leader-elect-namespace", "sorsa-system"}
	standby := leader.Twin()
	leader.Identity, standby.Identity = account, account
	deploy(leader, "1", "shop/cart", "shop/search", "shop/old", "blog/web")
	leader.Start().Succeed("first")
	standby.Start()
	intact := eventful(t, leader)
	status := standby.Status("it stands by", func(s *api.Status) bool { return s.Standby })
	same(t, "the standby's commits", status.Commits, 0)

	writes := func() int {
		return len(cluster.Requests(t, testbed.RequestFilter{User: account.User, Resource: resource.Plural, WritesOnly: true}))
	}
	before := writes()
	leader.Process.Kill()
	intact(standby)
	same(t, "writes on taking over", writes(), before)
	deploy(standby, "4", "shop/cart")
	standby.Succeed("fix")
	standby.Process.Stop(t)
}

func TestProjectsCanMoveBetweenInstances(t *testing.T) {
	t.Parallel()
	p := running(t, "shop/cart", "blog/web")
	deploy(p, "2", "blog/web")
	p.Succeed("second")
	other := p.Twin()
	quietly(t, p, func() {
		p.Process.Stop(t)
		p.Start("--projects", "!blog")
		quietly(t, other, func() { other.Start("--projects", "blog").Ready("blog/web", 2) })
		deploy(other, "3", "blog/web")
		other.Succeed("third")
	})
	if list := p.MustCommand("services", "list"); strings.Contains(list, "web") {
		t.Errorf("the first instance still lists the other's service:\n%s", list)
	}
	other.Process.Stop(t)
	quietly(t, p, func() {
		p.Process.Stop(t)
		p.Start().Ready("blog/web", 3)
	})
}

func TestHistoryTellsWhatRanLongAfter(t *testing.T) {
	t.Parallel()
	p := running(t, "shop/cart", "shop/keep")
	var during time.Time
	for deployment := 2; deployment <= 30; deployment++ {
		switch deployment {
		case 10:
			deploy(p, "missing", "shop/cart")
			p.Verdict(p.Push("a missing image"), state.Failure)
			p.Ready("shop/cart", 11)
			during = time.Now()
		case 20:
			p.Edit("shop/cart", `{"spec":{"image":"by-hand:1"}}`)
			p.Resource("shop/cart", "is repaired", func(live *resource.AnkkaService) bool { return live.Spec.Image != "by-hand:1" })
			fallthrough
		default:
			deploy(p, fmt.Sprint(deployment), "shop/cart")
			p.Succeed(fmt.Sprint("deployment ", deployment))
		}
	}
	p.Repo.Remove(rig.File("shop/cart"))
	p.Succeed("delete")
	p.Process.Kill()

	history := p.Start().History("shop/cart")
	same(t, "entries", len(history), 33)
	tell := func(e api.HistoryEntry) string {
		return fmt.Sprintf("%s %d %s %s", e.Kind, e.Generation, strings.TrimPrefix(e.Image, "registry.example.com/"), e.Outcome)
	}
	same(t, "around the failure", []string{tell(history[8]), tell(history[9]), tell(history[10]), tell(history[20]), tell(history[32])}, []string{
		"applied 9 app:9 ready", "applied 10 app:missing rolled-back", "rolled-back 11 app:9 ready", "drift-repaired 20 app:19 ", "deleted 31 app:30 ",
	})
	mentions(t, "the actor", history[9].Actor, "@example.com")
	mentions(t, "the list at that time", p.MustCommand("services", "list", "--at", during.Format(time.RFC3339Nano)), "app:9")
}

func TestNeitherProgramCanDoTheOthersJob(t *testing.T) {
	t.Parallel()
	p := running(t, "shop/cart")
	as := func(account string) client.Client {
		config, err := clientcmd.BuildConfigFromFlags("", cluster.ServiceAccount(t, "sorsa-system", account).Kubeconfig)
		if err != nil {
			t.Fatal(err)
		}
		c, err := client.New(config, client.Options{Scheme: cluster.Client.Scheme()})
		if err != nil {
			t.Fatal(err)
		}
		return c
	}
	plane, operator, ctx := as("sorsa"), as("sorsa-operator"), t.Context()
	where := metav1.ObjectMeta{Namespace: p.Object("shop/cart").Namespace, Name: "other"}
	merge := func(patch string) client.Patch { return client.RawPatch(types.MergePatchType, []byte(patch)) }
	for what, err := range map[string]error{
		"the control plane making a Deployment": plane.Create(ctx, &appsv1.Deployment{ObjectMeta: where}),
		"the control plane making a Pod":        plane.Create(ctx, &corev1.Pod{ObjectMeta: where}),
		"the control plane reading Secrets":     plane.List(ctx, &corev1.SecretList{}),
		"the control plane writing a status":    plane.Status().Patch(ctx, p.Live("shop/cart"), merge(`{"status":{"lifecycle":"Ready"}}`)),
		"the operator patching a spec":          operator.Patch(ctx, p.Live("shop/cart"), merge(`{"spec":{"image":"x"}}`)),
		"the operator replacing a spec":         operator.Update(ctx, p.Live("shop/cart")),
		"the operator making a resource":        operator.Create(ctx, &resource.AnkkaService{ObjectMeta: where}),
		"the operator deleting a resource":      operator.Delete(ctx, p.Live("shop/cart")),
	} {
		if !apierrors.IsForbidden(err) {
			t.Errorf("%s: got %v, want it forbidden", what, err)
		}
	}
}
