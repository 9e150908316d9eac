package rig

import (
	"context"
	"encoding/pem"
	"errors"
	"net/http/httptest"
	"sync/atomic"

	registration "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// WebhookName is what the API server calls the webhook of Admit in its errors.
const WebhookName = "policy.example.com"

// Admit puts a real admission webhook, served on loopback, before this plane's writes to
// a project whose namespace exists. It returns once the webhook is in force. Remove
// deletes it, and allows the requests that review still holds.
func (p *Plane) Admit(project string, review admission.HandlerFunc) (remove func()) {
	p.t.Helper()
	installed, uninstall := context.WithCancel(p.t.Context())
	var probed atomic.Bool
	server := httptest.NewTLSServer(&admission.Webhook{Handler: admission.HandlerFunc(func(ctx context.Context, request admission.Request) admission.Response {
		probed.Store(true)
		if request.UserInfo.Username != p.Identity.User || installed.Err() != nil {
			return admission.Allowed("")
		}
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(installed, cancel)()
		return review(ctx, request)
	})})
	p.t.Cleanup(server.Close)

	namespace := p.Prefix + "-" + project
	configuration := &registration.MutatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{GenerateName: namespace + "-"},
		Webhooks: []registration.MutatingWebhook{{
			Name: WebhookName, AdmissionReviewVersions: []string{"v1"},
			SideEffects: new(registration.SideEffectClassNone), TimeoutSeconds: new(int32(30)),
			ClientConfig: registration.WebhookClientConfig{
				URL: &server.URL, CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
			},
			NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"kubernetes.io/metadata.name": namespace}},
			Rules: []registration.RuleWithOperations{{
				Operations: []registration.OperationType{registration.OperationAll},
				Rule:       registration.Rule{APIGroups: []string{resource.Group}, APIVersions: []string{"*"}, Resources: []string{resource.Plural}},
			}},
		}},
	}
	testbed.Must(p.t, p.Cluster.Client.Create(p.t.Context(), configuration))
	testbed.Eventually(p.t, "the webhook is in force", func() error {
		probe := &resource.AnkkaService{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "probe"}}
		if err := p.Cluster.Client.Create(p.t.Context(), probe, client.DryRunAll); !probed.Load() {
			return errors.Join(errors.New("it has not been called"), err)
		}
		return nil
	})
	return func() {
		p.t.Helper()
		uninstall()
		testbed.Must(p.t, p.Cluster.Client.Delete(p.t.Context(), configuration))
	}
}

// Hang is a review for Admit that gives no answer until the API server gives up or the webhook is removed.
func Hang(ctx context.Context, _ admission.Request) admission.Response {
	<-ctx.Done()
	return admission.Allowed("")
}
