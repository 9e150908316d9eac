package forge

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"io"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/sorsa-gitops/sorsa/internal/secret"
)

const (
	// hookLimit is the largest payload that any forge sends.
	hookLimit = 25 << 20
	// hookTimeout is as long as any forge waits for an answer.
	hookTimeout = 10 * time.Second
)

// Webhook serves POST /hooks/{forge}. A payload is hashed as it arrives and never kept
// or parsed, so one that is late, repeated or false can do no more than prompt a look at Git.
type Webhook struct {
	Secret secret.Reader
	// Push and PullRequest are the prompts. They must not block.
	Push, PullRequest func()
}

// hookDialect is how one forge names its events and proves that it knows the secret.
type hookDialect struct {
	eventHeaders []string
	push         string
	// pullRequest lists the events after which a pull request may need a plan or a status.
	pullRequest []string
	authentic   func(header http.Header, body io.Reader, secret string) (bool, error)
}

var hookDialects = map[Kind]hookDialect{
	GitHub: {[]string{"X-GitHub-Event"}, "push", []string{"pull_request", "merge_group"}, signedInHex("sha256=", "X-Hub-Signature-256")},
	Gitea:  {[]string{"X-Gitea-Event", "X-Forgejo-Event"}, "push", []string{"pull_request"}, signedInHex("", "X-Gitea-Signature", "X-Forgejo-Signature")},
	GitLab: {[]string{"X-Gitlab-Event"}, "Push Hook", []string{"Merge Request Hook", "Pipeline Hook"}, signedByGitLab},
}

func (h Webhook) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	dialect, known := hookDialects[kinds[path.Base(r.URL.Path)]]
	if !known {
		http.Error(w, "unknown forge: use /hooks/github, /hooks/gitlab or /hooks/gitea", http.StatusNotFound)
		return
	}
	if code, problem := h.check(w, r, dialect); problem != "" {
		http.Error(w, problem, code)
		return
	}
	// Other events are accepted too: GitLab turns off a hook that keeps failing.
	if event := firstHeader(r.Header, dialect.eventHeaders); event == dialect.push {
		h.Push()
	} else if slices.Contains(dialect.pullRequest, event) {
		h.PullRequest()
	}
	w.WriteHeader(http.StatusAccepted)
}

func (h Webhook) check(w http.ResponseWriter, r *http.Request, dialect hookDialect) (code int, problem string) {
	const tooLarge = "the payload is larger than 25 MiB"
	if r.ContentLength > hookLimit {
		return http.StatusRequestEntityTooLarge, tooLarge
	}
	shared, err := h.Secret()
	if err != nil || shared == "" {
		return http.StatusServiceUnavailable, "the webhook secret cannot be read"
	}
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(hookTimeout)) // not every writer has one
	authentic, err := dialect.authentic(r.Header, http.MaxBytesReader(w, r.Body, hookLimit), shared)
	switch _, large := errors.AsType[*http.MaxBytesError](err); {
	case large:
		return http.StatusRequestEntityTooLarge, tooLarge
	case err != nil:
		return http.StatusBadRequest, "the payload was cut short"
	case !authentic:
		return http.StatusUnauthorized, "the signature is missing, or was not made with the webhook secret"
	}
	return 0, ""
}

func firstHeader(header http.Header, names []string) string {
	for _, name := range names {
		if value := header.Get(name); value != "" {
			return value
		}
	}
	return ""
}

func sum(key []byte, message io.Reader) ([]byte, error) {
	mac := hmac.New(sha256.New, key)
	_, err := io.Copy(mac, message)
	return mac.Sum(nil), err
}

func signedInHex(prefix string, headers ...string) func(http.Header, io.Reader, string) (bool, error) {
	return func(header http.Header, body io.Reader, secret string) (bool, error) {
		signature := firstHeader(header, headers)
		if signature == "" {
			return false, nil
		}
		want, err := sum([]byte(secret), body)
		return sameSecret(strings.ToLower(signature), prefix+hex.EncodeToString(want)), err
	}
}

// signedByGitLab checks a signature if the secret is a signing token, and otherwise the secret sent in the clear.
func signedByGitLab(header http.Header, body io.Reader, secret string) (bool, error) {
	encoded, prefixed := strings.CutPrefix(secret, "whsec_")
	key, err := base64.StdEncoding.DecodeString(encoded)
	signatures := strings.Fields(header.Get("Webhook-Signature"))
	if isSigningToken := prefixed && err == nil && len(key) > 0; !isSigningToken || len(signatures) == 0 {
		if !sameSecret(header.Get("X-Gitlab-Token"), secret) {
			return false, nil
		}
		_, err := io.Copy(io.Discard, body)
		return true, err
	}
	signed := header.Get("Webhook-Id") + "." + header.Get("Webhook-Timestamp") + "."
	want, err := sum(key, io.MultiReader(strings.NewReader(signed), body))
	return slices.ContainsFunc(signatures, func(signature string) bool {
		return sameSecret(signature, "v1,"+base64.StdEncoding.EncodeToString(want))
	}), err
}

// sameSecret compares in constant time, so that timing reveals nothing of the secret, not even its length.
func sameSecret(a, b string) bool {
	x, y := sha256.Sum256([]byte(a)), sha256.Sum256([]byte(b))
	return hmac.Equal(x[:], y[:])
}
