package forge

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/sorsa-gitops/sorsa/e2e/internal/rig"
	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
	"github.com/sorsa-gitops/sorsa/internal/api"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
)

// announce sends GitHub's webhook for a push, and returns the status of the answer.
func announce(t *testing.T, p *rig.Plane, secret, sha string) int {
	t.Helper()
	payload := fmt.Sprintf(`{"ref": "refs/heads/main", "after": %q, "forced": true}`, sha)
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, p.URL()+"/hooks/github", strings.NewReader(payload))
	testbed.Must(t, err)
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(payload))
	request.Header.Set("X-Hub-Signature-256", fmt.Sprintf("sha256=%x", mac.Sum(nil)))
	request.Header.Set("X-GitHub-Event", "push")
	response, err := http.DefaultClient.Do(request)
	testbed.Must(t, err)
	defer response.Body.Close()
	return response.StatusCode
}

func TestLateRepeatedAndDisorderedWebhooksTakeNothingBack(t *testing.T) {
	t.Parallel()
	p := rig.New(t, cluster)
	release := func(tag string) string {
		p.Deploy("shop/cart", "cart:"+tag)
		return p.Repo.CommitAndPush("Release cart " + tag)
	}
	first := release("1")
	p.Start("--interval", "1h", "--webhook-secret-file", secretFile(t, hookSecret)).Verdict(first, state.Succeeded)
	second, third := release("2"), release("3")
	expect(t, "answer to a forgery", announce(t, p, "guess", third), http.StatusUnauthorized)

	expect(t, "answer", announce(t, p, hookSecret, second), http.StatusAccepted)
	p.Verdict(third, state.Succeeded)
	version := p.Live("shop/cart").Generation
	for _, sha := range []string{third, second, first, second, strings.Repeat("0", 40)} {
		fetched := *p.Polls(0).Git.FetchedAt
		announce(t, p, hookSecret, sha)
		expect(t, "head", p.Status("it fetches", func(s *api.Status) bool { return s.Git.FetchedAt.After(fetched) }).Head, third)
	}
	live := p.Live("shop/cart")
	expect(t, "the resource", []any{live.Spec.Image, live.Generation}, []any{"cart:3", version})
	expect(t, "history", p.Story("shop/cart"), []string{"applied 1", "applied 2", "applied 3"})
}
