package operator

import (
	"encoding/base64"
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"filippo.io/age"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
	"github.com/sorsa-gitops/sorsa/internal/resource"
	"github.com/sorsa-gitops/sorsa/internal/sealed"
)

func newKey(t testbed.T) *age.X25519Identity {
	t.Helper()
	key, err := age.GenerateX25519Identity()
	testbed.Must(t, err)
	return key
}

func writeKeys(t testbed.T, file string, keys ...*age.X25519Identity) {
	t.Helper()
	var lines string
	for _, key := range keys {
		lines += key.String() + "\n"
	}
	testbed.Must(t, os.WriteFile(file, []byte(lines), 0o600))
}

// awaitSecrets waits until the namespace's Secrets hold just these values.
func (s *service) awaitSecrets(want ...string) {
	s.t.Helper()
	testbed.Eventually(s.t, "the opened values", func() error {
		var secrets corev1.SecretList
		testbed.Must(s.t, s.bed.Client.List(s.t.Context(), &secrets, client.InNamespace(s.namespace)))
		var got []string
		for _, secret := range secrets.Items {
			for _, value := range secret.Data {
				got = append(got, string(value))
			}
		}
		slices.Sort(got)
		return differs(want, got)
	})
}

// TestSealedValues is the only test that uses the shared operator's keys.
func TestSealedValues(t *testing.T) {
	const marker = "open-sesame"
	s := cart(t)
	older, newer := newKey(t), newKey(t)
	writeKeys(t, sharedKeyFile, older)
	seal := func(to *age.X25519Identity, project, value string) edit {
		text, err := sealed.Seal([]string{to.Recipient().String()}, project, []byte(value))
		testbed.Must(t, err)
		return with(`env: [{name: API_KEY, sealed: "` + text + `"}], files: {/etc/key: {sealed: "` + text + `"}}`)
	}
	const one, two = marker + "-1", marker + "-2"

	// The resource claims a project whose namespace this is not.
	s.create(seal(older, "shop", one)).await(resource.LifecycleFailed, "is not that of project shop")
	s.awaitSecrets()
	change(&service{t: t, bed: shared}, s.namespace, func(n *corev1.Namespace) { n.Labels[resource.LabelProject] = "shop" })
	s.awaitReady(1)
	s.awaitSecrets(one, one)
	ref := s.pods()[0].Spec.Containers[0].Env[0].ValueFrom.SecretKeyRef
	expect(t, "the variable", one, string(get[corev1.Secret](s, ref.Name).Data[ref.Key]))
	serving := s.podNames()

	s.apply(seal(older, "bank", two)).await(resource.LifecycleFailed, "API_KEY", "not sealed for this project")
	s.apply(seal(older, "shop", two+"\x00")).await(resource.LifecycleFailed, "NUL byte")
	s.apply(seal(newer, "shop", two)).await(resource.LifecycleFailed, "none of the operator's keys")
	s.awaitEndpoints(serving...)
	s.awaitSecrets(one, one)

	writeKeys(t, sharedKeyFile, older, newer)
	s.awaitReady(1)
	s.awaitSecrets(two, two)

	writeKeys(t, sharedKeyFile, older)
	s.expectNoWriteAtRest()
	s.awaitReady(1)

	everything := sharedOperator.Output()
	for _, list := range []client.ObjectList{
		&resource.AnkkaServiceList{}, &appsv1.DeploymentList{}, &corev1.PodList{}, &corev1.ConfigMapList{}, &corev1.EventList{},
	} {
		testbed.Must(t, shared.Client.List(t.Context(), list, client.InNamespace(s.namespace)))
		text, err := json.Marshal(list)
		testbed.Must(t, err)
		everything += string(text)
	}
	for _, form := range []string{marker, base64.StdEncoding.EncodeToString([]byte(marker[:9])), older.String()} {
		expect(t, "that "+form+" got out", false, strings.Contains(everything, form))
	}

	s.delete()
	s.awaitSecrets()
}
