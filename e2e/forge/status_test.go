package forge

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"code.gitea.io/sdk/gitea"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sorsa-gitops/sorsa/e2e/internal/rig"
	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
	"github.com/sorsa-gitops/sorsa/internal/api"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/forge"
	"github.com/sorsa-gitops/sorsa/internal/forge/forgetest"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// reported is a plane that reports to a stand-in for GitHub or GitLab, and whose operator the test plays.
type reported struct {
	*rig.Plane
	t     *testing.T
	forge *forgetest.Server
}

func onStandIn(t *testing.T, kind forge.Kind) *reported {
	t.Helper()
	r := &reported{Plane: rig.NewUnoperated(t, cluster), t: t, forge: forgetest.New(kind)}
	server := httptest.NewServer(r.forge)
	t.Cleanup(server.Close)
	if kind == forge.GitHub {
		server.URL += "/api/v3"
	}
	r.Flags = []string{
		"--forge", string(kind), "--forge-url", server.URL, "--forge-repo", forgetest.Repository,
		"--forge-token-file", secretFile(t, forgetest.Token), "--review-interval", "1h",
	}
	return r
}

// reaches waits until a commit's status has had a state.
func (r *reported) reaches(sha, want string) {
	r.t.Helper()
	r.Process.Await(r.t, fmt.Sprintf("%.7s has been %s", sha, want), func() error {
		if got := r.forge.State().States(sha, verdictStatus); !slices.Contains(got, want) {
			return fmt.Errorf("it has had %v", got)
		}
		return nil
	})
}

// posted waits until a commit's status has a state, checks that it has had just these in all, and returns it.
func (r *reported) posted(sha string, states ...string) (last forgetest.Status) {
	r.t.Helper()
	r.reaches(sha, states[len(states)-1])
	seen := r.forge.State()
	expect(r.t, "states of "+state.Short(sha), seen.States(sha, verdictStatus), states)
	for _, status := range seen.Statuses {
		if status.SHA == sha {
			last = status
		}
	}
	return last
}

// started runs shop/cart at tag 1, and returns the commit once its success is posted.
func (r *reported) started() string {
	r.t.Helper()
	r.Deploy("shop/cart", "cart:1")
	sha := r.Push("Add the cart")
	r.Start()
	r.ready(sha, 1)
	return sha
}

// ready takes a commit that changes shop/cart from pending to success.
func (r *reported) ready(sha string, generation int64) {
	r.t.Helper()
	r.posted(sha, "pending")
	r.Report(r.Written("shop/cart", generation), resource.LifecycleReady, "")
	r.posted(sha, "pending", "success")
}

func TestALateFailureIsNeverGreenEvenWithTheJournalLost(t *testing.T) {
	t.Parallel()
	r := onStandIn(t, forge.GitHub)
	r.started()
	r.Deploy("shop/cart", "cart:2")
	sha := r.Push("Release cart 2")
	live := r.Written("shop/cart", 2)
	r.posted(sha, "pending")
	r.Polls(5)
	r.Report(live, resource.LifecycleFailed, "ImagePullBackOff")
	has(t, r.posted(sha, "pending", "failure").Description, "cart: ImagePullBackOff; rolled back")

	r.Report(r.Written("shop/cart", 3), resource.LifecycleReady, "")
	r.Ready("shop/cart", 3)
	r.Process.Kill()
	r.Plane = r.Twin().Start()
	r.Verdict(sha, state.Failure)
	r.Status("nothing is owed", func(s *api.Status) bool { return s.Forge.Owed == 0 })
	r.posted(sha, "pending", "failure")
}

func TestACommitPushedAgainWhileSorsaIsDownIsNotGreenUntilItRuns(t *testing.T) {
	t.Parallel()
	h := onGitea(t, rig.NewUnoperated(t, cluster))
	runs := func(sha string, generation int64) {
		t.Helper()
		h.status(sha, verdictStatus, gitea.StatusPending)
		h.Report(h.Written("shop/cart", generation), resource.LifecycleReady, "")
		h.status(sha, verdictStatus, gitea.StatusSuccess)
	}
	h.Deploy("shop/cart", "cart:1")
	first := h.Repo.CommitAndPush("Add the cart")
	h.Start()
	runs(first, 1)
	h.Deploy("shop/cart", "cart:2")
	second := h.Repo.CommitAndPush("Release cart 2")
	runs(second, 2)

	h.Repo.Git("reset", "--hard", first)
	h.Repo.ForcePush()
	runs(first, 3)

	h.Process.Stop(t)
	h.Repo.Git("reset", "--hard", second)
	h.Repo.Push()
	h.Start()
	runs(second, 4)
}

func TestEveryCommitGetsAFinalState(t *testing.T) {
	t.Parallel()
	r := onStandIn(t, forge.GitLab)
	r.started()

	r.Repo.Write("README.md", "Deployments\n")
	has(t, r.posted(r.Push("Write a README"), "success").Description, "no service changed")

	r.Deploy("shop/cart", "cart:2")
	killed := r.Push("Release cart 2")
	r.posted(killed, "pending")
	r.Process.Kill()
	r.Start()
	r.ready(killed, 2)

	r.Deploy("shop/pay", "pay:1")
	overtaken := r.Push("Add payments")
	r.posted(overtaken, "pending")
	r.Written("shop/pay", 1)
	r.Repo.Remove(rig.File("shop/pay"))
	deletion := r.Push("Remove payments")
	has(t, r.posted(overtaken, "pending", "skipped").Description, "superseded by "+state.Short(deletion))
	r.reaches(deletion, "success")

	// Only the latest verdict is sent, so on a slow machine the deadline can pass before pending is.
	r.Deploy("shop/cart", "cart:3", "rollout: {deadline: 1s}")
	unanswered := r.Push("Release cart 3, which no operator answers")
	r.reaches(unanswered, "failed")
	states := []string{"pending", "failed"}
	if r.forge.State().States(unanswered, verdictStatus)[0] != "pending" {
		states = states[1:]
	}
	expect(t, "ref", r.posted(unanswered, states...).Ref, "main")
}

func TestNoCallIsMadeAtRest(t *testing.T) {
	t.Parallel()
	r := onStandIn(t, forge.GitHub)
	r.Flags = append(r.Flags, "--interval", "20ms")
	r.started()
	// callsInPolls returns the calls that are made from act until 100 polls later.
	callsInPolls := func(act func()) (calls []string) {
		before := len(r.forge.State().Calls)
		act()
		r.Polls(0)
		polls := r.Git.Requests()
		r.Process.Await(t, "100 polls pass", func() error {
			if n := r.Git.Requests() - polls; n < 100 {
				return fmt.Errorf("%d have", n)
			}
			return nil
		})
		for _, call := range r.forge.State().Calls[before:] {
			calls = append(calls, call.Method+" "+call.Path)
		}
		return calls
	}
	restart := func(flags ...string) func() { return func() { r.Process.Stop(t); r.Start(flags...) } }
	expect(t, "calls at rest", callsInPolls(func() {}), nil)
	expect(t, "calls after a restart", callsInPolls(restart()), []string{"GET /api/v3/repos/acme/deploy/pulls"})
	expect(t, "calls after a restart with no reviews", callsInPolls(restart("--reviews=false")), nil)
}

func TestDeploymentsGoOnUnderARateLimit(t *testing.T) {
	t.Parallel()
	const wait = 3 * time.Second // longer than the first pause after any other failure
	r := onStandIn(t, forge.GitHub)
	r.Flags = append(r.Flags, "--reviews=false") // so that every call is for a status
	r.started()
	before := len(r.forge.State().Calls)
	r.forge.Answer(http.StatusTooManyRequests, "slow down", "Retry-After", fmt.Sprint(wait.Seconds()))
	var commits []string
	for generation := int64(2); generation <= 3; generation++ {
		r.Deploy("shop/cart", fmt.Sprint("cart:", generation))
		sha := r.Push("Release the cart")
		r.Report(r.Written("shop/cart", generation), resource.LifecycleReady, "")
		commits = append(commits, r.Verdict(sha, state.Succeeded).SHA)
	}
	r.Status("the limit is on show", func(s *api.Status) bool { return s.Forge.Error != "" && s.Forge.Owed == 2 })

	// A post that was chosen before the verdicts may still be waiting for its turn. Calls are serial, so after one more, none is.
	refused := len(r.forge.State().Calls)
	r.Process.Await(t, "it tries again", func() error {
		if len(r.forge.State().Calls) == refused {
			return errors.New("it has made no call")
		}
		return nil
	})
	r.forge.Recover()
	r.posted(commits[0], "success")
	r.posted(commits[1], "success")
	seen := r.forge.State()
	expect(t, "the first commit answered", seen.Statuses[2].SHA, commits[1])
	for i, call := range seen.Calls[before : len(seen.Calls)-1] {
		if gap := seen.Calls[before+i+1].At.Sub(call.At); call.Code == http.StatusTooManyRequests && gap < wait {
			t.Errorf("a call came %s after a 429", gap)
		}
	}
	r.Status("the trouble is over", func(s *api.Status) bool { return s.Forge == api.Forge{} })
}

func TestACommitOfAThousandServicesIsTwoPosts(t *testing.T) {
	t.Parallel()
	const services = 1000
	r := onStandIn(t, forge.GitLab)
	descriptors := make([]string, services)
	for i := range descriptors {
		descriptors[i] = rig.Descriptor(fmt.Sprint("s", i), "app:1")
	}
	r.Repo.Write("projects/shop/all.yaml", strings.Join(descriptors, "---\n"))
	sha := r.Push("Add everything")
	r.Start()
	r.posted(sha, "pending")

	var list resource.AnkkaServiceList
	r.Written("shop/s999", 1)
	r.Process.Await(t, "all are written", func() error {
		testbed.Must(t, cluster.Client.List(t.Context(), &list, client.InNamespace(r.Prefix+"-shop")))
		if len(list.Items) < services {
			return fmt.Errorf("%d are", len(list.Items))
		}
		return nil
	})
	var operators sync.WaitGroup
	for share := range slices.Chunk(list.Items, services/10) {
		operators.Go(func() {
			for i := range share {
				r.Report(&share[i], resource.LifecycleReady, "")
			}
		})
	}
	operators.Wait()
	has(t, r.posted(sha, "pending", "success").Description, "1000 services changed")
	expect(t, "writes", r.forge.State().Writes(), 2)
}
