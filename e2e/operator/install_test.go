package operator

import (
	"context"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
	"github.com/sorsa-gitops/sorsa/internal/resource"
	"github.com/sorsa-gitops/sorsa/internal/testenv"
	"github.com/sorsa-gitops/sorsa/internal/testenv/manual"
)

func TestTheOperatorRenewsItsHeartbeat(t *testing.T) {
	t.Parallel()
	var leases coordinationv1.LeaseList
	testbed.Eventually(t, "the Lease", func() error {
		testbed.Must(t, shared.Client.List(t.Context(), &leases, client.MatchingLabels{resource.LabelHeartbeat: resource.HeartbeatOperator}))
		return differs(1, len(leases.Items))
	})
	first := leases.Items[0]
	awaitObject(&service{t: t, bed: shared, namespace: home}, first.Name, "a renewal", func(lease *coordinationv1.Lease) bool {
		return lease.Spec.RenewTime.After(first.Spec.RenewTime.Time)
	})
}

func TestANamespacesOwnUsersCanReadAndOverrideItsServices(t *testing.T) {
	s := cart(t)
	for role, want := range map[string]string{"view": "get list", "edit": "get list patch", "admin": "get list patch"} {
		testbed.Must(t, shared.Client.Create(t.Context(), &rbacv1.RoleBinding{
			ObjectMeta: metav1.ObjectMeta{Namespace: s.namespace, Name: role},
			RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: role},
			Subjects:   []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: role}},
		}))
		testbed.Eventually(t, "the rights of "+role, func() error {
			var allowed []string
			for _, verb := range []string{"get", "list", "patch", "create", "delete"} {
				review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
					User:               role,
					ResourceAttributes: &authorizationv1.ResourceAttributes{Namespace: s.namespace, Verb: verb, Group: resource.Group, Resource: resource.Plural},
				}}
				testbed.Must(t, shared.Client.Create(t.Context(), review))
				if review.Status.Allowed {
					allowed = append(allowed, verb)
				}
			}
			return differs(want, strings.Join(allowed, " "))
		})
	}
}

// shell runs commands of the manual, from the root of the repository, as the cluster's administrator.
func (b *bed) shell(t *testing.T, script string) {
	t.Helper()
	testenv.Program(t, "kubectl")
	ctx, cancel := context.WithTimeout(t.Context(), testbed.Patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, "sh", "-ec", script)
	cmd.WaitDelay = time.Second
	cmd.Dir, cmd.Env = testbed.Path("."), append(os.Environ(), "KUBECONFIG="+b.Kubeconfig, "KUBECACHEDIR="+t.TempDir())
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", script, err, output)
	}
}

// TestTheShippedInstallation runs the operator with the shipped Deployment's arguments, and then
// removes sorsa as the manual says.
func TestTheShippedInstallation(t *testing.T) {
	t.Parallel()
	b := newBed(t, testbed.ClusterOptions{})
	b.shell(t, "kubectl apply -k manifests; kubectl create namespace ankka-shop")
	system := &service{t: t, bed: b, namespace: home}
	// The local cluster has no controller to lift this finalizer.
	change(system, "sorsa", func(claim *corev1.PersistentVolumeClaim) { claim.Finalizers = nil })
	shipped := get[appsv1.Deployment](system, program).Spec.Template.Spec.Containers[0]
	outside := (&service{t: t, bed: b, namespace: metav1.NamespacePublic, name: "cart"}).create()
	operator := b.start(t, append(shipped.Args, "--listen=", "--leader-elect-namespace="+home)...)
	s := (&service{t: t, bed: b, namespace: "ankka-shop", name: "cart"}).create()
	s.awaitReady(1)
	if absent[appsv1.Deployment](outside, "cart") != nil {
		t.Error("a resource outside the prefix was run")
	}

	recipe := manual.Read(t, "install.md").Under(t, "Remove every trace, or a kustomize install")[0].Text
	serving := s.podNames()
	operator.Stop(t) // The recipe stops the shipped pod, which this process stands in for.
	heartbeats := func() int {
		var leases coordinationv1.LeaseList
		testbed.Must(t, b.Client.List(t.Context(), &leases, client.HasLabels{resource.LabelHeartbeat}))
		return len(leases.Items)
	}
	expect(t, "the heartbeats that a stopped operator leaves", 1, heartbeats())
	b.shell(t, manual.Read(t, "obstacles.md").Inline(t, "kubectl delete lease"))
	expect(t, "the heartbeats after the manual's command", 0, heartbeats())
	b.shell(t, recipe)
	testbed.Consistently(t, quietPeriod, "the service's pods", func() error { return differs(serving, s.podNames()) })
	get[corev1.Service](s, "cart")
	expect(t, "the Deployment's owners", nil, s.deployment().OwnerReferences)
}
