package server_test

import (
	"errors"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/sorsa-gitops/sorsa/internal/server"
	"github.com/sorsa-gitops/sorsa/internal/server/servertest"
)

func fixedToken(token string) func() (string, error) {
	return func() (string, error) { return token, nil }
}

// admitted calls every route, and returns the patterns of those that did not answer with refusal.
func admitted(t *testing.T, plane *servertest.Plane, refusal int, headers ...string) (patterns []string) {
	t.Helper()
	wildcard := regexp.MustCompile(`\{\w+\}`)
	for _, pattern := range server.Patterns() {
		method, path, _ := strings.Cut(wildcard.ReplaceAllString(strings.TrimSuffix(pattern, "{$}"), "x"), " ")
		if send(t, plane, method, path, headers...).code != refusal {
			patterns = append(patterns, pattern)
		}
	}
	return patterns
}

var (
	openRoutes    = []string{"POST /hooks/{forge}", "GET /livez", "GET /healthz", "GET /readyz"}
	badgeRoutes   = []string{"GET /badge/"}
	consoleRoutes = []string{"GET /api/v1/session", "GET /auth/sign-in", "GET /auth/callback", "POST /auth/sign-out", "GET /{$}", "GET /services", "GET /services/", "GET /commits", "GET /commits/", "GET /environments", "GET /environments/", "GET /assets/"}
)

func TestTokenGuardsAllButProbesHooksAndConsoleFiles(t *testing.T) {
	plane, _ := serve(t, server.Config{Token: fixedToken("secret\n")})
	for _, header := range []string{"", "Bearer", "Bearer secre", "Bearer secret2", "Basic secret", "secret"} {
		equal(t, "admitted with "+header, admitted(t, plane, http.StatusUnauthorized, "Authorization", header), slices.Concat(openRoutes, consoleRoutes))
	}
	equal(t, "admitted with the token", admitted(t, plane, http.StatusUnauthorized, "Authorization", "bearer secret"), server.Patterns())
	equal(t, "under a proxy's host name", get(t, plane, "/api/v1/status", "Authorization", "Bearer secret", "Host", "sorsa.example.com").code, http.StatusOK)
	equal(t, "challenge", get(t, plane, "/api/v1/status").header.Get("WWW-Authenticate"), `Bearer realm="sorsa"`)
	equal(t, "the API by way of the assets", get(t, plane, "/assets/../api/v1/status").code, http.StatusUnauthorized)
}

func TestLoopbackRefusesForeignHostNames(t *testing.T) {
	plane, _ := serve(t, server.Config{})
	for _, host := range []string{"example.com", "localhost.example.com:8080", "127.0.0.1.example.com", "192.0.2.1:8080", "0.0.0.0"} {
		equal(t, "admitted as "+host, admitted(t, plane, http.StatusForbidden, "Host", host), openRoutes)
	}
	for _, host := range []string{"localhost", "LOCALHOST:9", "127.0.0.1:8080", "[::1]:8080", "[::1]"} {
		equal(t, "admitted as "+host, admitted(t, plane, http.StatusForbidden, "Host", host), server.Patterns())
	}
}

func TestLoopbackRefusesPostsFromOtherSites(t *testing.T) {
	plane, _ := serve(t, server.Config{})
	for _, header := range [][]string{{"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Site", "same-site"}, {"Origin", "https://example.com"}, {"Origin", "null"}} {
		equal(t, header[1], send(t, plane, http.MethodPost, "/api/v1/sync", header...).code, http.StatusForbidden)
	}
	equal(t, "fetches after refusals", plane.Fetches.Load(), 0)
	equal(t, "from its own page", send(t, plane, http.MethodPost, "/api/v1/sync", "Origin", plane.URL).code, http.StatusAccepted)
	equal(t, "fetches", plane.Fetches.Load(), 1)
	equal(t, "a link from a forge", get(t, plane, "/commits/abc", "Sec-Fetch-Site", "cross-site").code, http.StatusOK)
}

func TestPublicBadgesOpenOnlyBadges(t *testing.T) {
	guarded, _ := serve(t, server.Config{Token: fixedToken("secret"), PublicBadges: true})
	equal(t, "without the token", admitted(t, guarded, http.StatusUnauthorized), slices.Concat(openRoutes, badgeRoutes, consoleRoutes))
	local, _ := serve(t, server.Config{PublicBadges: true})
	equal(t, "under a foreign name", admitted(t, local, http.StatusForbidden, "Host", "example.com"), slices.Concat(openRoutes, badgeRoutes))
}

func TestTokenIsReadAgainAndFailsClosed(t *testing.T) {
	var token atomic.Value
	token.Store("first")
	plane, _ := serve(t, server.Config{Token: func() (string, error) {
		if token.Load() == "unreadable" {
			return "", errors.New("open /run/token: permission denied")
		}
		return token.Load().(string), nil
	}})
	with := func(given string) reply { return get(t, plane, "/api/v1/status", "Authorization", "Bearer "+given) }

	equal(t, "first", with("first").code, http.StatusOK)
	token.Store("second")
	equal(t, "replaced", with("first").code, http.StatusUnauthorized)
	equal(t, "second", with("second").code, http.StatusOK)
	token.Store("")
	equal(t, "emptied", with("").code, http.StatusServiceUnavailable)
	token.Store("unreadable")
	equal(t, "unreadable", with("second").body, `{"error":"the server cannot read its token: see its log"}`+"\n")
}

func TestListenRefusesInOneLine(t *testing.T) {
	busy, _ := serve(t, server.Config{})
	for _, c := range []struct {
		config server.Config
		want   string
	}{
		{server.Config{Listen: strings.TrimPrefix(busy.URL, "http://")}, "already in use"},
		{server.Config{Listen: ":0"}, "needs a token: give --token-file"},
		{server.Config{Listen: "0.0.0.0:0"}, "needs a token"},
		{server.Config{Listen: "[::]:0"}, "needs a token"},
		{server.Config{Listen: ""}, "needs a token"},
		{server.Config{Listen: "8080"}, "a host and port"},
		{server.Config{Listen: "127.0.0.1:0", Token: fixedToken(" \n")}, "token is empty"},
	} {
		if _, err := server.Listen(c.config); err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("Listen(%q) = %v, want one line with %q", c.config.Listen, err, c.want)
		}
	}
}

type zeros struct{}

func (zeros) Read(p []byte) (int, error) { return len(p), nil }

func TestRequestsAreBounded(t *testing.T) {
	read := make(chan int64, 1)
	plane, _ := serve(t, server.Config{Hooks: http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		equal(t, "forge", r.PathValue("forge"), "gitea")
		n, _ := io.Copy(io.Discard, r.Body)
		read <- n
	})})
	// The client may or may not get to finish writing.
	if response, err := http.Post(plane.URL+"/hooks/gitea", "", io.LimitReader(zeros{}, 26<<20)); err == nil {
		response.Body.Close()
	}
	equal(t, "bytes of a hook", <-read, 25<<20)
	equal(t, "long header", get(t, plane, "/healthz", "X-Long", strings.Repeat("a", 80<<10)).code, http.StatusRequestHeaderFieldsTooLarge)
}

func TestAnswersCannotBeFramedSniffedOrCached(t *testing.T) {
	plane, _ := serve(t, server.Config{})
	for _, path := range []string{"/api/v1/services", "/nowhere"} {
		header := get(t, plane, path).header
		got := []string{header.Get("X-Content-Type-Options"), header.Get("X-Frame-Options"), header.Get("Cache-Control"), header.Get("Access-Control-Allow-Origin")}
		equal(t, path, got, []string{"nosniff", "DENY", "no-store", ""})
	}
}
