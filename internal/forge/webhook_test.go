package forge_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/sorsa-gitops/sorsa/internal/forge"
)

const (
	hookKey    = "sesame"
	hookSecret = "whsec_c2VzYW1l" // the key, as GitLab shows a signing token
	payload    = `{"ref": "refs/heads/main"}`
)

func mac(key, message string) []byte {
	h := hmac.New(sha256.New, []byte(key))
	h.Write([]byte(message))
	return h.Sum(nil)
}

// deliver returns the answer to a request, and which prompt it gave. Headers are names and values in turn.
func deliver(secret, route string, body io.Reader, headers ...string) (code int, prompt string) {
	request := httptest.NewRequest(http.MethodPost, "/hooks/"+route, body)
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	response := httptest.NewRecorder()
	forge.Webhook{
		Secret: func() (string, error) { return secret, nil },
		Push:   func() { prompt += "fetch" }, PullRequest: func() { prompt += "review" },
	}.ServeHTTP(response, request)
	return response.Code, prompt
}

func TestOnlyAnAuthenticWebhookPrompts(t *testing.T) {
	good, other := hex.EncodeToString(mac(hookSecret, payload)), hex.EncodeToString(mac(hookSecret, payload+" "))
	lab := "v1,old v1," + base64.StdEncoding.EncodeToString(mac(hookKey, "7.1700000000."+payload))
	for title, c := range map[string]struct {
		route   string
		headers []string
		code    int
		prompt  string
	}{
		"GitHub push":       {"github", []string{"X-GitHub-Event", "push", "X-Hub-Signature-256", "sha256=" + good}, 202, "fetch"},
		"GitHub pull":       {"github", []string{"X-GitHub-Event", "pull_request", "X-Hub-Signature-256", "sha256=" + good}, 202, "review"},
		"GitHub queue":      {"github", []string{"X-GitHub-Event", "merge_group", "X-Hub-Signature-256", "sha256=" + good}, 202, "review"},
		"GitLab pipeline":   {"gitlab", []string{"X-Gitlab-Event", "Pipeline Hook", "X-Gitlab-Token", hookSecret}, 202, "review"},
		"GitHub ping":       {"github", []string{"X-GitHub-Event", "ping", "X-Hub-Signature-256", "sha256=" + good}, 202, ""},
		"another's payload": {"github", []string{"X-GitHub-Event", "push", "X-Hub-Signature-256", "sha256=" + other}, 401, ""},
		"unsigned":          {"github", []string{"X-GitHub-Event", "push"}, 401, ""},
		"Gitea push":        {"gitea", []string{"X-Gitea-Event", "push", "X-Gitea-Signature", good}, 202, "fetch"},
		"Gitea, forged":     {"gitea", []string{"X-Gitea-Event", "push", "X-Gitea-Signature", other}, 401, ""},
		"Forgejo pull":      {"forgejo", []string{"X-Forgejo-Event", "pull_request", "X-Forgejo-Signature", good}, 202, "review"},
		"GitLab token":      {"gitlab", []string{"X-Gitlab-Event", "Merge Request Hook", "X-Gitlab-Token", hookSecret}, 202, "review"},
		"GitLab, guessed":   {"gitlab", []string{"X-Gitlab-Event", "Push Hook", "X-Gitlab-Token", "guess"}, 401, ""},
		"GitLab, no token":  {"gitlab", []string{"X-Gitlab-Event", "Push Hook"}, 401, ""},
		"GitLab signature":  {"gitlab", []string{"X-Gitlab-Event", "Push Hook", "Webhook-Id", "7", "Webhook-Timestamp", "1700000000", "Webhook-Signature", lab}, 202, "fetch"},
		"GitLab, altered":   {"gitlab", []string{"X-Gitlab-Event", "Push Hook", "Webhook-Id", "8", "Webhook-Timestamp", "1700000000", "Webhook-Signature", lab}, 401, ""},
		"unknown forge":     {"bitbucket", nil, 404, ""},
	} {
		if code, prompt := deliver(hookSecret, c.route, strings.NewReader(payload), c.headers...); code != c.code || prompt != c.prompt {
			t.Errorf("%s: got %d and %q, want %d and %q", title, code, prompt, c.code, c.prompt)
		}
	}
}

func TestAnEmptySecretAdmitsNobody(t *testing.T) {
	code, prompt := deliver("", "gitlab", strings.NewReader(payload), "X-Gitlab-Event", "Push Hook")
	if code != http.StatusServiceUnavailable || prompt != "" {
		t.Errorf("got %d and %q", code, prompt)
	}
}

// endless counts what is read from it.
type endless struct{ read int }

func (e *endless) Read(p []byte) (int, error) {
	e.read += len(p)
	return len(p), nil
}

func TestAnEndlessPayloadIsCutOff(t *testing.T) {
	var body endless
	code, prompt := deliver(hookSecret, "gitlab", &body, "X-Gitlab-Event", "Push Hook", "X-Gitlab-Token", hookSecret)
	if code != http.StatusRequestEntityTooLarge || prompt != "" || body.read > 26<<20 {
		t.Errorf("got %d and %q after %d bytes", code, prompt, body.read)
	}
}
