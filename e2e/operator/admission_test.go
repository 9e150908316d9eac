package operator

import (
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// admitDeployments has a handler judge each new Deployment of the service's namespace.
func (s *service) admitDeployments(handler http.HandlerFunc) client.Object {
	s.t.Helper()
	server := httptest.NewTLSServer(handler)
	s.t.Cleanup(server.Close)
	webhook := &admissionv1.ValidatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: s.namespace},
		Webhooks: []admissionv1.ValidatingWebhook{{
			Name: "guard.example.com",
			ClientConfig: admissionv1.WebhookClientConfig{
				URL: &server.URL, CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
			},
			Rules: []admissionv1.RuleWithOperations{{
				Operations: []admissionv1.OperationType{admissionv1.Create},
				Rule:       admissionv1.Rule{APIGroups: []string{"apps"}, APIVersions: []string{"v1"}, Resources: []string{"deployments"}},
			}},
			NamespaceSelector:       &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: s.namespace}},
			SideEffects:             new(admissionv1.SideEffectClassNone),
			TimeoutSeconds:          new(int32(30)),
			AdmissionReviewVersions: []string{"v1"},
		}},
	}
	testbed.Must(s.t, s.bed.Client.Create(s.t.Context(), webhook))
	return webhook
}

func TestAWebhookThatHangsIsNamedAndSlowsNoOtherProject(t *testing.T) {
	s := cart(t).create()
	s.awaitReady(1)
	var hang atomic.Bool
	var called, hanging, timedOut atomic.Int32
	released := make(chan struct{})
	webhook := s.admitDeployments(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body) // The server notices a caller's leaving only after this.
		if called.Add(1); hang.Load() {
			hanging.Add(1)
			select {
			case <-released:
			case <-r.Context().Done():
				timedOut.Add(1)
			}
		}
		w.WriteHeader(http.StatusServiceUnavailable)
	})
	release := sync.OnceFunc(func() { close(released) })
	t.Cleanup(release)
	testbed.Eventually(t, "the webhook to act", func() error {
		probe := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: s.namespace, Name: "probe"}, Spec: s.deployment().Spec}
		_ = shared.Client.Create(t.Context(), probe, client.DryRunAll) // Only the call matters.
		return differs(true, called.Load() > 0)
	})

	hang.Store(true)
	var stuck []*service
	for i := range 10 {
		stuck = append(stuck, (&service{t: t, bed: shared, namespace: s.namespace, name: fmt.Sprint("stuck-", i)}).create())
	}
	testbed.Eventually(t, "the writes to hang", func() error { return differs(true, hanging.Load() >= 8) })
	shared.service(t, "other").create().awaitReady(1)
	expect(t, "calls that timed out before the other project was served", 0, timedOut.Load())
	expect(t, "workers that the one project holds", 8, hanging.Load())

	release()
	stuck[9].await(resource.LifecycleUpdateInProgress, `create Deployment stuck-9`, `failed calling webhook "guard.example.com"`)
	testbed.Must(t, shared.Client.Delete(t.Context(), webhook))
	for _, one := range stuck {
		one.awaitReady(1)
	}
}
