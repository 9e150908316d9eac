package operate

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"filippo.io/age"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sorsa-gitops/sorsa/e2e/internal/rig"
	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
)

func writeKeys(t testbed.T, file string, keys ...*age.X25519Identity) {
	var text string
	for _, key := range keys {
		text += key.String() + "\n"
	}
	testbed.Must(t, os.WriteFile(file, []byte(text), 0o600))
}

// TestAKeyIsRotatedAsTheManualSays follows docs/secrets.md, step by step.
func TestAKeyIsRotatedAsTheManualSays(t *testing.T) {
	t.Parallel()
	const marker = "marker-7f3a91"
	oldKey, err := age.GenerateX25519Identity()
	testbed.Must(t, err)
	newKey, err := age.GenerateX25519Identity()
	testbed.Must(t, err)
	oldFile := filepath.Join(t.TempDir(), "old.key")
	writeKeys(t, oldFile, oldKey)
	writeKeys(t, operatorKeys, oldKey)

	p := running(t)
	sealTo := func(key *age.X25519Identity) {
		p.Repo.Write("sorsa.yaml", "sealTo: "+key.Recipient().String()+"\n")
		p.Verdict(p.Push("Set the key"), "succeeded")
	}
	sealTo(oldKey)
	set := exec.CommandContext(t.Context(), testbed.Binary(t, "sorsa"), "services", "set-secret", "shop/cart", "DSN", "--push", "--server", p.URL())
	set.Dir, set.Env, set.Stdin = p.Repo.Dir, testbed.GitEnv(), strings.NewReader(marker+"\n")
	output, err := set.CombinedOutput()
	if err != nil {
		t.Fatalf("set-secret: %v: %s", err, output)
	}
	says(t, p, 0, "wait HEAD", "succeeded")
	deleteSecretsHolding(t, p, marker)

	writeKeys(t, operatorKeys, oldKey, newKey)
	sealTo(newKey)
	p.Ready("shop/cart", 2)
	says(t, p, 0, "services reseal --push --age-key-file "+oldFile, "rolls 1 pod")
	says(t, p, 0, "wait HEAD", "succeeded")
	says(t, p, 0, "services reseal --dry-run --age-key-file "+oldFile, "open no sealed value")
	writeKeys(t, operatorKeys, newKey)

	// With its Secrets gone, the service can restart only if the new key opens what is in Git.
	deleteSecretsHolding(t, p, marker)
	says(t, p, 0, "services restart shop/cart --push", "rolls 1 pod")
	says(t, p, 0, "wait HEAD", "succeeded")
	deleteSecretsHolding(t, p, marker)

	// A version from before the rotation comes back with one reseal.
	says(t, p, 0, "services rollback shop/cart --to-generation 2", "env.DSN")
	says(t, p, 0, "services reseal --age-key-file "+oldFile, "env.DSN")
	p.Repo.Git("push")
	says(t, p, 0, "wait HEAD", "succeeded")
	deleteSecretsHolding(t, p, marker)

	elsewhere := bytes.NewBuffer(output)
	testbed.Must(t, p.API.Export(t.Context(), elsewhere))
	elsewhere.WriteString(p.Repo.Git("log", "--patch") + p.MustCommand("services", "get", "shop/cart"))
	if strings.Contains(elsewhere.String(), marker) {
		t.Error("the plaintext is in the command's output, the journal, Git or the service's status")
	}
}

// deleteSecretsHolding deletes the project's Secrets that hold exactly a value, and fails if there is none.
func deleteSecretsHolding(t *testing.T, p *rig.Plane, value string) {
	t.Helper()
	var secrets corev1.SecretList
	testbed.Must(t, cluster.Client.List(t.Context(), &secrets, client.InNamespace(p.Object("shop/cart").Namespace)))
	found := false
	for _, secret := range secrets.Items {
		for _, data := range secret.Data {
			if string(data) == value {
				found = true
				testbed.Must(t, client.IgnoreNotFound(cluster.Client.Delete(t.Context(), &secret)))
			}
		}
	}
	if !found {
		t.Fatalf("none of %d Secrets holds the value", len(secrets.Items))
	}
}
