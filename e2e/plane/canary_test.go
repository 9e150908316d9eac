package plane

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/sorsa-gitops/sorsa/e2e/internal/rig"
	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
	"github.com/sorsa-gitops/sorsa/internal/api"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// The real node has the tests with traffic. Here, Prometheus is absent, and then a stand-in that only refuses.
func TestACanaryThatCannotBeJudgedIsNamedAndLeavesTheStableAlone(t *testing.T) {
	t.Parallel()
	const cart = "shop/cart"
	p := running(t, cart)
	stable := p.Pods("shop")
	release := func(tag string) string {
		p.Repo.Write(rig.File(cart), rig.Descriptor("cart", "registry.example.com/app:"+tag)+"release: {canary: {requests: total, errors: failed, interval: 1s}}\n")
		return p.Push("Release " + tag)
	}
	p.Verdict(release("1"), state.Succeeded)
	mentions(t, "the verdict", p.Verdict(release("2"), state.Failure).Reason, "canary failed", "--prometheus-url")

	refusing := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) }))
	defer refusing.Close()
	p.Process.Stop(t)
	p.Start("--prometheus-url", refusing.URL)
	sha := release("3")
	p.Service(cart, "names the query", func(s *api.Service) bool { return strings.Contains(s.Detail, `403) the query total{namespace="`) })
	mentions(t, "the commit", p.Verdict(sha, state.Pending).Reason, "cart: canary at 10%")
	mentions(t, "services get", p.MustCommand("services", "get", cart), "step 1 of 3, at 10%")
	same(t, "pods with the canary", len(p.Pods("shop")), 2)

	mentions(t, "the verdict", p.Verdict(release("crash"), state.Failure).Reason, "canary failed at 10%", "CrashLoopBackOff")
	p.Resource(cart, "has no canary left", func(live *resource.AnkkaService) bool { return live.Spec.Canary == nil && live.Status.Canary == nil })
	testbed.Eventually(t, "only the stable's pods", func() error {
		if pods := p.Pods("shop"); !slices.Equal(pods, stable) {
			return fmt.Errorf("the pods are %v, and were %v", pods, stable)
		}
		return nil
	})
	same(t, "the history", p.Story(cart), []string{"applied 1", "applied 2", "rolled-back 3", "applied 4", "applied 5", "rolled-back 6"})
	p.MustCommand("journal", "verify")
}
