package operator

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func write(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// kubeconfigFor names a server that gives every request the same answer.
func kubeconfigFor(t *testing.T, code int, body string) string {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { http.Error(w, body, code) }))
	t.Cleanup(server.Close)
	return write(t, fmt.Sprintf(`{
		"current-context": "test",
		"contexts": [{"name": "test", "context": {"cluster": "test"}}],
		"clusters": [{"name": "test", "cluster": {"server": %q}}]}`, server.URL))
}

func TestAMistakeGetsOneClearLine(t *testing.T) {
	t.Setenv("KUBERNETES_SERVICE_HOST", "") // Or a test run in a pod would fall back on that pod's cluster.
	empty := write(t, "")
	for _, tc := range []struct {
		arg  string
		code int
		want string
	}{
		{"--colour", 2, "unknown flag: --colour (see --help)"},
		{"start", 2, `unknown command "start"`},
		{"--base-domain=https://example.com", 2, "must be a lower-case domain name"},
		{"--gateway=ankka", 2, "write it as NAMESPACE/NAME"},
		{"--namespace-prefix=Ankka", 2, "must be a DNS label"},
		{"--listen=8080", 2, "must be HOST:PORT"},
		{"--log-format=xml", 2, "must be text or json"},
		{"--log-level=loud", 2, "must be debug, info, warn or error"},
		{"--age-key-file=" + empty + ".absent", 1, "does not exist"},
		{"--age-key-file=" + write(t, "age1public"), 1, "must hold age private keys"},
		{"--kubeconfig=" + empty + ".absent", 1, "cannot use the kubeconfig: stat " + empty + ".absent"},
		{"--kubeconfig=" + write(t, "{\n"), 1, "cannot use the kubeconfig"},
		{"--kubeconfig=" + empty, 1, "no cluster is configured"},
		{"--kubeconfig=" + kubeconfigFor(t, http.StatusUnauthorized, ""), 1, "cannot reach the cluster at http://127.0.0.1"},
		{"--kubeconfig=" + kubeconfigFor(t, http.StatusOK, "<html>"), 1, "does not answer as Kubernetes does"},
		{"--kubeconfig=" + kubeconfigFor(t, http.StatusNotFound, ""), 1, "kubectl apply -k manifests/crd"},
	} {
		var stdout, stderr bytes.Buffer
		code := Main(t.Context(), []string{"--kubeconfig=" + empty, tc.arg}, &stdout, &stderr)
		got := stdout.String() + stderr.String()
		if code != tc.code || strings.Count(got, "\n") != 1 || !strings.Contains(stderr.String(), tc.want) {
			t.Errorf("%s: got %d and %q, want %d and one line with %q", tc.arg, code, got, tc.code, tc.want)
		}
	}
}

func TestAFailedStepLeavesItsMessageForTheKubelet(t *testing.T) {
	t.Setenv("TOKEN", "hunter2")
	message := write(t, "")
	var output bytes.Buffer
	code := Main(t.Context(), []string{
		"init-step", "run", "--message-file=" + message, "--redact=TOKEN", "--", "sh", "-c", "echo bad token $TOKEN; exit 200",
	}, &output, &output)
	got, err := os.ReadFile(message)
	if want := "attempt 1 of 1: exit status 200; last output: bad token [redacted]"; err != nil || code != 1 || string(got) != want {
		t.Errorf("got %d and %q (%v), want 1 and %q", code, got, err, want)
	}
}

func TestAStepsMessageLeavesOutSecretFiles(t *testing.T) {
	file, inFolder, message := write(t, "first line\nsecond line\n"), write(t, "hunter2"), write(t, "")
	var output bytes.Buffer
	Main(t.Context(), []string{
		"init-step", "run", "--message-file=" + message, "--redact-file=" + file, "--redact-file=" + filepath.Dir(inFolder),
		"--", "sh", "-c", "echo bad second line and hunter2; exit 1",
	}, &output, &output)
	if got, err := os.ReadFile(message); err != nil || !strings.HasSuffix(string(got), "bad [redacted] and [redacted]") {
		t.Errorf("got %q (%v)", got, err)
	}
}

func TestAStoppedStepExitsAsKilledAndLeavesNoMessage(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	stop()
	message := write(t, "")
	var output bytes.Buffer
	code := Main(ctx, []string{"init-step", "run", "--message-file=" + message, "--", "sleep", "60"}, &output, &output)
	if got, err := os.ReadFile(message); err != nil || code != 143 || len(got) > 0 {
		t.Errorf("got %d and %q (%v), want 143 and no message", code, got, err)
	}
}
