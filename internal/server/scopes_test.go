package server_test

import (
	"bytes"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sorsa-gitops/sorsa/internal/api"
	"github.com/sorsa-gitops/sorsa/internal/secret"
	"github.com/sorsa-gitops/sorsa/internal/server"
	"github.com/sorsa-gitops/sorsa/internal/server/servertest"
)

// tokensFile returns a reader of a file of tokens, and a function that rewrites the file.
func tokensFile(t *testing.T, content string) (read func() ([]secret.Token, error), write func(string)) {
	file := filepath.Join(t.TempDir(), "tokens.yaml")
	write = func(content string) {
		if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write(content)
	return secret.Tokens(file), write
}

func tokenOf(name string) string { return name + "-0123456789abcdef" }

func entry(name, scopes string) string {
	return fmt.Sprintf("- {name: %s, scopes: [%s], token: %s}\n", name, scopes, tokenOf(name))
}

func TestEveryRouteAgainstEveryScope(t *testing.T) {
	holders, file := map[string][]api.Scope{}, ""
	for set := 1; set < 1<<len(api.Scopes()); set++ {
		var scopes []api.Scope
		var words []string
		for i, scope := range api.Scopes() {
			if set>>i&1 == 1 {
				scopes, words = append(scopes, scope), append(words, string(scope))
			}
		}
		name := strings.Join(words, "-")
		holders[name], file = scopes, file+entry(name, strings.Join(words, ", "))
	}
	tokens, _ := tokensFile(t, file)
	plane, _ := serve(t, server.Config{Tokens: tokens, Token: fixedToken(tokenOf("single"))})
	holders["single"] = api.Scopes()
	as := func(name string) http.Header { return http.Header{"Authorization": {"Bearer " + tokenOf(name)}} }
	for name, scopes := range holders {
		t.Run(name, func(t *testing.T) { servertest.CheckScopes(t, plane.URL, as(name), scopes, http.StatusForbidden) })
	}
	servertest.CheckScopes(t, plane.URL, as("stranger"), nil, http.StatusUnauthorized)
	servertest.CheckScopes(t, plane.URL, http.Header{}, nil, http.StatusUnauthorized)
	equal(t, "fetches, one for each holder of sync", plane.Fetches.Load(), 5)
}

func TestATokenIsKnownByItsName(t *testing.T) {
	var log bytes.Buffer
	tokens, _ := tokensFile(t, entry("ci", "sync"))
	plane, _ := serve(t, server.Config{Tokens: tokens, Logger: slog.New(slog.NewTextHandler(&log, nil))})
	ci := []string{"Authorization", "Bearer " + tokenOf("ci")}
	equal(t, "session", get(t, plane, "/api/v1/session", ci...).body, `{"name":"ci","via":"token","scopes":["sync"],"signIn":false,"tokens":true}`+"\n")
	equal(t, "a stranger's", get(t, plane, "/api/v1/session").body, `{"name":"","via":"","scopes":[],"signIn":false,"tokens":true}`+"\n")
	equal(t, "refusal", get(t, plane, "/api/v1/status", ci...).body, `{"error":"this needs the read scope, which \"ci\" does not have: use a token that has it"}`+"\n")
	equal(t, "from any site", send(t, plane, http.MethodPost, "/api/v1/sync", append(ci, "Origin", "https://example.com")...).code, http.StatusAccepted)
	plane.Stop()
	if got := log.String(); !strings.Contains(got, `route="POST /api/v1/sync" caller=ci`) || strings.Contains(got, tokenOf("ci")) {
		t.Errorf("want the token's name, and not the token, in the log:\n%s", got)
	}
}

func TestNamedTokensChangeWithNoRestartAndFailClosed(t *testing.T) {
	tokens, write := tokensFile(t, entry("old", "read"))
	plane, _ := serve(t, server.Config{Tokens: tokens, Token: fixedToken(tokenOf("single"))})
	codes := func() (codes []int) {
		for _, name := range []string{"old", "new", "single"} {
			codes = append(codes, get(t, plane, "/api/v1/status", "Authorization", "Bearer "+tokenOf(name)).code)
		}
		return codes
	}
	equal(t, "at first", codes(), []int{200, 401, 200})
	request := must(http.NewRequestWithContext(t.Context(), http.MethodGet, plane.URL+"/api/v1/events", nil))
	request.Header.Set("Authorization", "Bearer "+tokenOf("old"))
	stream, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer stream.Body.Close()

	write(entry("new", "read"))
	equal(t, "replaced", codes(), []int{401, 200, 200})
	plane.Push("a1", "Start", "shop/cart=cart:1")
	equal(t, "events sent to the revoked token", strings.Count(string(must(io.ReadAll(stream.Body))), "data:"), 1)
	write(entry("new", "read") + "- {name: half")
	equal(t, "broken", codes(), []int{503, 503, 200})
	write(entry("new", "read"))
	equal(t, "mended", codes(), []int{401, 200, 200})
	write("[]")
	equal(t, "none", codes(), []int{401, 401, 200})
}
