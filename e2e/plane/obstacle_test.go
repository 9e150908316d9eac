package plane

import (
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sorsa-gitops/sorsa/e2e/internal/rig"
	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
	"github.com/sorsa-gitops/sorsa/internal/api"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

func merge(patch string) client.Patch { return client.RawPatch(types.MergePatchType, []byte(patch)) }

func TestAQuotaAndAMissingRightAreNamed(t *testing.T) {
	t.Parallel()
	var role rbacv1.ClusterRole
	testbed.Must(t, cluster.Client.Get(t.Context(), client.ObjectKey{Name: "sorsa"}, &role))
	p := rig.New(t, cluster)
	role.ObjectMeta = metav1.ObjectMeta{Name: p.Prefix}
	testbed.Must(t, cluster.Client.Create(t.Context(), &role))
	p.Identity = cluster.NewUser(t, role.Name)
	deploy(p, "1", "shop/cart")
	p.Start().Succeed("first")

	// No quota controller runs here, so the test writes what it would count.
	const full = `{"count/` + resource.Plural + "." + resource.Group + `":"1"}`
	quota := &corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Namespace: p.Prefix + "-shop", Name: "few"}}
	testbed.Must(t, cluster.Client.Create(t.Context(), quota))
	testbed.Must(t, cluster.Client.Patch(t.Context(), quota, merge(`{"spec":{"hard":`+full+`}}`)))
	testbed.Must(t, cluster.Client.Status().Patch(t.Context(), quota, merge(`{"status":{"hard":`+full+`,"used":`+full+`}}`)))
	probe := p.Live("shop/cart")
	probe.ObjectMeta = metav1.ObjectMeta{Namespace: probe.Namespace, Name: "probe"}
	forbidden := func(as client.Client) func() error {
		return func() error {
			if err := as.Create(t.Context(), probe.DeepCopy(), client.DryRunAll); !apierrors.IsForbidden(err) {
				return errors.Join(errors.New("it is allowed"), err)
			}
			return nil
		}
	}
	testbed.Eventually(t, "the quota is in force", forbidden(cluster.Client))
	deploy(p, "1", "shop/search")
	sha := p.Push("over quota")
	named(t, p, sha, "shop/search", "exceeded quota: few")
	testbed.Must(t, cluster.Client.Delete(t.Context(), quota))
	p.Verdict(sha, state.Succeeded)

	allow := func(verbs ...string) {
		role.Rules[0].Verbs = verbs
		testbed.Must(t, cluster.Client.Update(t.Context(), &role))
	}
	allow("get", "list", "watch")
	config := rest.CopyConfig(cluster.Config)
	config.Impersonate.UserName = p.Identity.User
	asPlane, err := client.New(config, client.Options{Scheme: cluster.Client.Scheme(), Mapper: cluster.Client.RESTMapper()})
	testbed.Must(t, err)
	testbed.Eventually(t, "the right is gone", forbidden(asPlane))
	deploy(p, "2", "shop/cart")
	sha = p.Push("with no right to write")
	named(t, p, sha, "shop/cart", "cannot patch resource")
	allow("*")
	p.Verdict(sha, state.Succeeded)
}

func TestAFinalizerAndATerminatingNamespaceAreNamed(t *testing.T) {
	t.Parallel()
	p := running(t, "shop/cart", "shop/search")
	hold := func(service, finalizers string) { p.Edit(service, `{"metadata":{"finalizers":`+finalizers+`}}`) }
	hold("shop/search", `["example.com/backup"]`)
	p.Repo.Remove(rig.File("shop/search"))
	sha := p.Push("delete")
	named(t, p, sha, "shop/search", "example.com/backup")
	hold("shop/search", "null")
	p.Verdict(sha, state.Succeeded)

	hold("shop/cart", `["example.com/archive"]`)
	testbed.Must(t, cluster.Client.Delete(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: p.Prefix + "-shop"}}))
	deploy(p, "1", "shop/mail")
	sha = p.Push("into a terminating namespace")
	named(t, p, sha, "shop/mail", "being terminated")
	says(p, "shop/cart", "example.com/archive")
	hold("shop/cart", "null")
	lands(t, p, sha)
	p.Ready("shop/cart", 1)
}

func TestAHotfixUnderHandsOffShowsAndItsCommitTurnsGreen(t *testing.T) {
	t.Parallel()
	const hotfix = "registry.example.com/app:hotfix"
	p := running(t, "shop/cart")
	p.Edit("shop/cart", `{"metadata":{"annotations":{"sorsa/override":"hands-off"}}}`)
	p.Edit("shop/cart", `{"spec":{"image":"`+hotfix+`"}}`)
	p.Service("shop/cart", "shows the hotfix", func(s *api.Service) bool { return s.Image == hotfix })
	history := p.History("shop/cart")
	last := history[len(history)-1]
	same(t, "the last entry", []string{string(last.Kind), last.Actor, last.Image}, []string{"overridden", "kubectl-edit", hotfix})

	deploy(p, "hotfix", "shop/cart")
	sha := p.Push("the hotfix")
	mentions(t, "the reason", p.Verdict(sha, state.Failure).Reason, "hands-off")
	p.Edit("shop/cart", `{"metadata":{"annotations":{"sorsa/override":null}}}`)
	p.Verdict(sha, state.Succeeded)
}

func TestARivalWriterIsNamedAndNotFoughtAtFullSpeed(t *testing.T) {
	t.Parallel()
	p := rig.NewUnoperated(t, cluster)
	deploy(p, "1", "shop/cart")
	sha := p.Push("first")
	live := p.Start().Written("shop/cart", 1)
	before := len(p.Writes())

	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	changes, err := cluster.Client.Watch(ctx, &resource.AnkkaServiceList{}, client.InNamespace(live.Namespace))
	testbed.Must(t, err)
	go func() {
		for change := range changes.ResultChan() {
			if seen, ok := change.Object.(*resource.AnkkaService); ok && seen.Spec.Image != "theirs:1" {
				// An edit that fails only ends the contest early, which the test would notice.
				_ = cluster.Client.Patch(ctx, seen, merge(`{"spec":{"image":"theirs:1"}}`), client.FieldOwner("other-controller"))
			}
		}
	}()
	named(t, p, sha, "shop/cart", "other-controller")
	p.Polls(2)
	if writes := len(p.Writes()) - before; writes > 15 {
		t.Errorf("%d repairs were made", writes)
	}
	same(t, "history", p.Story("shop/cart"), []string{"applied 1", "drift-repaired 1"})

	stop()
	testbed.Eventually(t, "the commit turns green", func() error {
		p.Report(p.Live("shop/cart"), resource.LifecycleReady, "")
		commit, err := p.API.Commit(t.Context(), sha)
		if err == nil && commit.State != state.Succeeded {
			return fmt.Errorf("it is %s", commit.State)
		}
		return err
	})
	p.Ready("shop/cart", 1)
}

// throttle puts a proxy between a plane and the API server. While on, it answers watches with 429.
func throttle(t *testing.T, p *rig.Plane) (set func(on bool)) {
	target, err := url.Parse(cluster.Config.Host)
	testbed.Must(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.FlushInterval = -1
	proxy.Transport, err = rest.TransportFor(rest.AnonymousClientConfig(cluster.Config))
	testbed.Must(t, err)

	var on atomic.Bool
	first, endWatches := context.WithCancel(t.Context())
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		switch {
		case r.URL.Query().Get("watch") != "true":
		case on.Load():
			w.Header().Set("Retry-After", "1")
			http.Error(w, "slow down", http.StatusTooManyRequests)
			return
		case first.Err() == nil:
			defer context.AfterFunc(first, cancel)()
		}
		proxy.ServeHTTP(w, r.WithContext(ctx))
	}))
	t.Cleanup(server.Close)

	config, err := clientcmd.LoadFromFile(p.Identity.Kubeconfig)
	testbed.Must(t, err)
	for _, entry := range config.Clusters {
		entry.Server, entry.CertificateAuthority = server.URL, ""
		entry.CertificateAuthorityData = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	}
	testbed.Must(t, clientcmd.WriteToFile(*config, p.Identity.Kubeconfig))
	return func(refuse bool) {
		on.Store(refuse)
		endWatches()
	}
}

func TestNothingIsConfirmedWhileWatchesAreRefused(t *testing.T) {
	t.Parallel()
	p := rig.New(t, cluster)
	refuse := throttle(t, p)
	deploy(p, "1", "shop/cart")
	p.Start().Succeed("first")
	p.Polls(2)

	refuse(true)
	says(p, "shop/cart", "429")
	p.Process.AwaitOutput(t, "429")
	deploy(p, "2", "shop/cart")
	sha := p.Push("while refused")
	mentions(t, "the reason", p.Verdict(sha, state.Pending).Reason, "429")
	for range 3 {
		last := p.Status("Git answers", func(*api.Status) bool { return true }).Git.FetchedAt
		status := p.Status("Git is polled", func(s *api.Status) bool { return s.Git.FetchedAt.After(*last) })
		same(t, "reachable", status.Cluster.Reachable, false)
	}
	refuse(false)
	p.Verdict(sha, state.Succeeded)
}

// Both take half a minute to notice, so they share the wait.
func TestADeadOperatorAndARevokedTokenLeaveNothingConfirmed(t *testing.T) {
	t.Parallel()
	revoked := running(t, "shop/cart")
	account := strings.Split(revoked.Identity.User, ":")
	testbed.Must(t, cluster.Client.Delete(t.Context(), &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: account[2], Name: account[3]}}))

	p := rig.NewUnoperated(t, cluster)
	operator := rig.StartOperator(t, cluster, "--namespace-prefix", p.Prefix)
	deploy(p, "1", "shop/cart", "shop/search")
	p.Start().Succeed("first")
	operator.Kill()
	testbed.Must(t, cluster.Client.Delete(t.Context(), &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: p.Prefix + "-shop", Name: "cart"}}))
	const silent = "the operator has stopped"
	same(t, "confirmed with no operator", says(p, "shop/cart", silent).Confirmed, false)
	p.Process.AwaitOutput(t, silent)

	// Another operator, such as ankka's, has no Lease, and is believed.
	p.Report(p.Live("shop/search"), resource.LifecycleReady, "by another operator")
	p.Ready("shop/search", 1)

	deploy(p, "2", "shop/cart")
	sha := p.Push("with no operator")
	p.Written("shop/cart", 2)
	says(p, "shop/cart", silent)
	mentions(t, "the reason", p.Verdict(sha, state.Pending).Reason, silent)
	rig.StartOperator(t, cluster, "--namespace-prefix", p.Prefix)
	p.Verdict(sha, state.Succeeded)
	p.Ready("shop/cart", 2)

	same(t, "confirmed with no token", says(revoked, "shop/cart", "401").Confirmed, false)
}

func TestTheRoutesRealHostnameShowsAndAMismatchFails(t *testing.T) {
	t.Parallel()
	p := rig.NewUnoperated(t, cluster)
	route := func(domain string) {
		live := p.Written("shop/cart", 1)
		p.Report(live, resource.LifecycleReady, "")
		testbed.Must(t, cluster.Client.Status().Patch(t.Context(), live, merge(`{"status":{"route":"accepted","routeHostnames":["cart-shop.`+domain+`"]}}`)))
	}
	deploy(p, "1", "shop/cart")
	p.Repo.Write(environmentFile, "services: {cart: {exposed: true}}\n")
	p.Repo.Write("sorsa.yaml", "platform: {baseDomain: old.example.com}\n")
	sha := p.Push("first")
	p.Start()
	route("old.example.com")
	p.Verdict(sha, state.Succeeded)

	p.Repo.Write("sorsa.yaml", "platform: {baseDomain: new.example.com}\n")
	sha = p.Push("another domain")
	named(t, p, sha, "shop/cart", "--base-domain")
	cart := says(p, "shop/cart", "platform.baseDomain")
	same(t, "the hostname", cart.Hostname, "cart-shop.old.example.com")
	mentions(t, "the route", cart.Route, "rejected", "cart-shop.new.example.com")
	route("new.example.com")
	p.Verdict(sha, state.Succeeded)
}
