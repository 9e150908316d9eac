//go:build node

package node

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
	"github.com/sorsa-gitops/sorsa/e2e/internal/testnode"
)

func TestTheImageRunsBothProgramsWithoutRoot(t *testing.T) {
	node := testnode.Get(t)
	t.Parallel()
	const image = "registry.example.com/sorsa:help"
	node.LoadProduct(t, image)
	namespace := node.Namespace(t)
	node.Apply(t, fmt.Sprintf(`
apiVersion: v1
kind: ServiceAccount
metadata: {namespace: %s, name: help}
---
apiVersion: v1
kind: Pod
metadata: {namespace: %[1]s, name: help}
spec:
  serviceAccountName: help
  restartPolicy: Never
  securityContext: {runAsNonRoot: true}
  containers:
    - {name: sorsa, image: %[2]q, args: [--help]}
    - {name: sorsa-operator, image: %[2]q, command: [sorsa-operator, --help]}`, namespace, image))

	var pod corev1.Pod
	testbed.Eventually(t, "the pod to end", func() error {
		testbed.Must(t, node.Client.Get(t.Context(), client.ObjectKey{Namespace: namespace, Name: "help"}, &pod))
		if phase := pod.Status.Phase; phase != corev1.PodSucceeded && phase != corev1.PodFailed {
			return fmt.Errorf("it is %s", phase)
		}
		return nil
	})
	for _, container := range pod.Status.ContainerStatuses {
		log := node.Kubectl(t, "logs", "--namespace", namespace, "help", "--container", container.Name)
		if code := container.State.Terminated.ExitCode; code != 0 || !strings.Contains(log, container.Name) {
			t.Errorf("%s exited with %d and printed %q, want its help", container.Name, code, log)
		}
	}
}
