package forge

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"code.gitea.io/sdk/gitea"
	coordinationv1 "k8s.io/api/coordination/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sorsa-gitops/sorsa/e2e/internal/rig"
	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
	"github.com/sorsa-gitops/sorsa/internal/cli/doctor"
	"github.com/sorsa-gitops/sorsa/internal/resource"
	"github.com/sorsa-gitops/sorsa/internal/testenv"
)

// patient is an installation that doctor examines.
type patient struct {
	*hosted
	// secrets must appear in no output.
	secrets []string
}

// examine runs doctor with the plane's flags, and any more.
func (p *patient) examine(flags ...string) (report doctor.Report) {
	p.t.Helper()
	usual := []string{"doctor", "-o", "json", "--kubeconfig", p.Identity.Kubeconfig, "--namespace-prefix", p.Prefix, "--data-dir", p.DataDir}
	output, code := p.Command(slices.Concat(usual, p.Flags, flags)...)
	if err := json.Unmarshal([]byte(output), &report); err != nil || report.Healthy != (code == 0) || code > 1 {
		p.t.Fatalf("doctor exited with %d: %v\n%s", code, err, output)
	}
	for _, secret := range p.secrets {
		has(p.t, output, "!"+secret)
	}
	return report
}

// finds waits until a check finds a fault, with these words in its detail and in its fix.
func (p *patient) finds(check, detail, fix string, flags ...string) {
	p.t.Helper()
	testbed.Eventually(p.t, fmt.Sprintf("%s to find %q", check, detail), func() error {
		report := p.examine(flags...)
		for _, f := range report.Findings {
			if f.Check == check && f.State == doctor.Fault && strings.Contains(f.Detail, detail) && strings.Contains(f.Fix, fix) && !report.Healthy {
				p.t.Logf("%s: %s; fix: %s", check, f.Detail, f.Fix)
				return nil
			}
		}
		return fmt.Errorf("it found %+v", report)
	})
}

// passes waits until every check is ok, so that none is skipped either.
func (p *patient) passes() {
	p.t.Helper()
	testbed.Eventually(p.t, "every check to pass", func() error {
		report := p.examine()
		if !report.Healthy || slices.ContainsFunc(report.Findings, func(f doctor.Finding) bool { return f.State != doctor.OK }) {
			return fmt.Errorf("it found %+v", report)
		}
		return nil
	})
}

func (p *patient) secretFile(secret string) string {
	p.secrets = append(p.secrets, secret)
	return secretFile(p.t, secret)
}

// TestDoctorNamesEachFault mends an empty cluster of its own step by step, and then breaks one thing at a time.
func TestDoctorNamesEachFault(t *testing.T) {
	t.Parallel()
	own := testbed.StartCluster(t, testbed.ClusterOptions{NoControllers: true})
	p := &patient{hosted: onGitea(t, rig.New(t, own))}
	p.secrets = []string{p.botToken, hookSecret}

	p.finds("git", "is empty", "push a first commit")
	p.Deploy("shop/cart", "registry.example.com/cart:1")
	p.Repo.CommitAndPush("Deploy the cart")
	operator := p.mendCluster()
	p.mendGateway()
	p.mendPrometheus()
	p.passes()
	for _, write := range own.Requests(t, testbed.RequestFilter{User: p.Identity.User, WritesOnly: true}) {
		if !strings.HasPrefix(write.Resource, "selfsubject") {
			t.Errorf("doctor wrote: %s", write)
		}
	}
	if _, err := os.Stat(p.DataDir); !os.IsNotExist(err) {
		t.Errorf("doctor made the data directory: %v", err)
	}

	p.finds("settings", "--git-token-file", "correct that flag", "--git-token-file", "absent")
	p.finds("rbac", "may not get, create, update leases", "rbac.yaml", "--leader-elect", "--leader-elect-namespace", "default")
	p.breakGit()
	p.breakForge()

	// With a control plane at work, doctor reads its clone, and the operator's reports.
	var role rbacv1.ClusterRole
	testbed.Must(t, own.Client.Get(t.Context(), client.ObjectKey{Name: "sorsa-operator"}, &role))
	for i, rule := range role.Rules {
		if slices.Contains(rule.Resources, "deployments") {
			role.Rules[i].Verbs = []string{"get", "list", "watch"}
		}
	}
	testbed.Must(t, own.Client.Update(t.Context(), &role))
	p.Start()
	p.finds("rbac", "the operator lacks a right for shop/cart", "manifests/operator")
	p.finds("git", `no environment "prod"`, "--environment", "--environment", "prod")

	operator.Stop(t)
	p.ageHeartbeats()
	p.finds("operator", "it has stopped", "logs deployment/sorsa-operator")
	own.Stop()
	p.finds("cluster", "connection refused", "--kubeconfig")
}

// mendPrometheus names one that is not running, and then starts it.
func (p *patient) mendPrometheus() {
	address, config := testbed.FreeAddress(p.t), filepath.Join(p.t.TempDir(), "prometheus.yaml")
	p.Flags = append(p.Flags, "--prometheus-url", "http://"+address, "--prometheus-token-file", p.secretFile("prometheus-token-value"))
	p.finds("prometheus", "connection refused", "--prometheus-url")
	testbed.Must(p.t, os.WriteFile(config, nil, 0o600))
	testbed.Start(p.t, testenv.Program(p.t, "prometheus"), "--config.file="+config, "--storage.tsdb.path="+p.t.TempDir(), "--web.listen-address="+address)
}

// mendCluster installs sorsa, first wrongly, and returns the operator.
func (p *patient) mendCluster() *testbed.Process {
	t, own := p.t, p.Cluster
	p.finds("rbac", "may not get, list, watch, create, patch, delete ankkaservices", "manifests/control-plane")
	own.Install(t, testbed.Path("manifests/control-plane/namespace.yaml"), testbed.Path("manifests/control-plane/rbac.yaml"), testbed.Path("manifests/operator/rbac.yaml"))
	p.finds("crd", "is not installed", "manifests/crd")
	p.finds("operator", "no sign of an operator", "operator.enabled=true")

	crd, err := os.ReadFile(testbed.Path("manifests/crd/" + resource.Group + "_" + resource.Plural + ".yaml"))
	testbed.Must(t, err)
	own.Apply(t, strings.ReplaceAll(string(crd), " imagePullSecret:\n", " imagePullSecretOfOld:\n"))
	p.finds("crd", "older than this release, and lacks spec.imagePullSecret", "helm upgrade")
	own.Apply(t, string(crd))

	stranger := rig.StartOperator(t, own, "--namespace-prefix", "other")
	p.finds("operator", "it serves the namespaces other-*", "the same --namespace-prefix")
	stranger.Stop(t)
	return rig.StartOperator(t, own, "--base-domain", "apps.example.com")
}

// mendGateway writes the Gateway's status itself, since no gateway's controller runs here.
func (p *patient) mendGateway() {
	t, own := p.t, p.Cluster
	p.finds("gateway", "no Gateway API", "install it")
	own.Install(t, testbed.GatewayAPIDefinitions(t)+"/gateway.networking.k8s.io_gateways.yaml")
	p.finds("gateway", "no Gateway ankka-gateway/ankka", "examples/gateway.yaml")

	example, err := os.ReadFile(testbed.Path("examples/gateway.yaml"))
	testbed.Must(t, err)
	for _, wrong := range []struct{ from, to, detail, fix string }{
		{"name: https", "name: web", `no listener "https"`, "--gateway-listener"},
		{`"*.apps.example.com"`, `"*.example.org"`, "takes *.example.org, and not *.apps.example.com", "--base-domain"},
		{"from: Selector", "from: Same", "only from its own namespace", "allowedRoutes"},
		{"", "", "no controller serves", "GatewayClass traefik"},
	} {
		own.Apply(t, strings.Replace(string(example), wrong.from, wrong.to, 1))
		p.finds("gateway", wrong.detail, wrong.fix)
	}
	report := func(condition, status, reason string) {
		gateway := &unstructured.Unstructured{}
		gateway.SetAPIVersion("gateway.networking.k8s.io/v1")
		gateway.SetKind("Gateway")
		gateway.SetNamespace("ankka-gateway")
		gateway.SetName("ankka")
		testbed.Must(t, own.Client.Status().Patch(t.Context(), gateway, client.RawPatch(types.MergePatchType, fmt.Appendf(nil,
			`{"status": {"listeners": [{"name": "https", "attachedRoutes": 0, "supportedKinds": [], "conditions": [
				{"type": %q, "status": %q, "reason": %q, "message": "", "lastTransitionTime": "2027-01-01T00:00:00Z"}]}]}}`, condition, status, reason))))
	}
	report("ResolvedRefs", "False", "InvalidCertificateRef")
	p.finds("gateway", "InvalidCertificateRef", "certificate")
	report("Programmed", "True", "Programmed")
}

func (p *patient) breakGit() {
	p.finds("git", `no such branch "master"`, "--branch", "--branch", "master")
	p.finds("git", `the folder "deploy"`, "--path", "--path", "deploy")
	p.finds("git", `the folder "projects"`, "--path", "--path", "projects")
	p.finds("git", `no environment "prod", only default`, "--environment", "--environment", "prod")

	repo := testbed.NewRepo(p.t)
	repo.Write("sorsa.yaml", "environment: {}\n")
	repo.CommitAndPush("Misspell a key")
	private := repo.Serve(testbed.GitServerOptions{Username: "x-access-token", Password: "the-right-password"})
	right := p.secretFile("the-right-password")
	elsewhere := func(url, tokenFile string, more ...string) []string {
		return append([]string{"--forge-url", p.url, "--forge-repo", author + "/" + p.name, "--repo", url, "--git-token-file", tokenFile}, more...)
	}
	p.finds("git", "access denied", "--git-token-file", elsewhere(private.URL, p.secretFile("the-wrong-password"))...)
	p.finds("git", "not found", "--repo", elsewhere(strings.Replace(private.URL, "://", "://x-access-token:the-right-password@", 1)+"x", right)...)
	p.finds("git", "sorsa.yaml:1:1", "sorsa validate", elsewhere(private.URL, right)...)
	private.SetFault(testbed.GitHangs)
	p.finds("git", "no answer within 300ms", "can be reached", elsewhere(private.URL, right, "--timeout", "300ms")...)
}

func (p *patient) breakForge() {
	scoped := func(scopes ...gitea.AccessTokenScope) []string {
		return []string{"--forge-token-file", p.secretFile(p.token(p.t, bot, scopes...))}
	}
	p.finds("forge", "401", "expired", "--forge-token-file", p.secretFile("a-revoked-token"))
	p.finds("forge", "404", "--forge-repo", "--forge-repo", author+"/absent")
	p.finds("forge", "set a commit status", "write:repository", scoped("read:repository", "write:issue", "read:user")...)
	p.finds("forge", "comment on a pull request", "write:issue", scoped("write:repository", "read:issue", "read:user")...)
	statusesOnly := scoped("write:repository")
	p.finds("forge", "find the account", "read:user", statusesOnly...)
	expect(p.t, "healthy without reviews", p.examine(append(statusesOnly, "--reviews=false")...).Healthy, true)

	_, err := p.asAuthor.DeleteCollaborator(author, p.name, bot)
	testbed.Must(p.t, err)
	p.finds("forge", "set a commit status", "a user with write access")
}

// ageHeartbeats saves waiting for the Leases to run out.
func (p *patient) ageHeartbeats() {
	var leases coordinationv1.LeaseList
	testbed.Must(p.t, p.Cluster.Client.List(p.t.Context(), &leases, client.HasLabels{resource.LabelHeartbeat}))
	for _, lease := range leases.Items {
		lease.Spec.RenewTime = &metav1.MicroTime{Time: time.Now().Add(-time.Hour)}
		testbed.Must(p.t, p.Cluster.Client.Update(p.t.Context(), &lease))
	}
}
