package forge

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sorsa-gitops/sorsa/e2e/internal/rig"
	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
	"github.com/sorsa-gitops/sorsa/internal/api"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/forge"
	"github.com/sorsa-gitops/sorsa/internal/forge/forgetest"
)

// gitProxy passes requests on to a plane's Git server.
func gitProxy(t *testing.T, p *rig.Plane) http.Handler {
	t.Helper()
	target, err := url.Parse(p.Git.URL)
	testbed.Must(t, err)
	target.Path = ""
	return httputil.NewSingleHostReverseProxy(target)
}

func TestNoCredentialIsShownWhenGitAndTheForgeEchoThem(t *testing.T) {
	t.Parallel()
	const password = "git-password-0123456789"
	r := onStandIn(t, forge.GitHub)
	var failing atomic.Bool
	proxy := gitProxy(t, r.Plane)
	git := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if failing.Load() {
			http.Error(w, password+" in "+request.Header.Get("Authorization"), http.StatusInternalServerError)
		} else {
			proxy.ServeHTTP(w, request)
		}
	}))
	t.Cleanup(git.Close)
	r.Flags = append(r.Flags, "--repo", strings.Replace(git.URL, "://", "://deployer:"+password+"@", 1)+"/deploy.git",
		"--log-level", "debug", "--review-interval", "1s")
	first := r.started()

	// A pull request gets a comment, and then every call is refused in words that quote the token.
	r.Repo.Git("checkout", "-b", "topic")
	r.Deploy("shop/cart", "cart:2")
	head := r.Repo.Commit("Release cart 2")
	r.Repo.Git("push", "origin", "HEAD:refs/pull/1/head")
	r.Repo.Git("checkout", "main")
	r.forge.Change(func(s *forgetest.State) {
		s.Pulls = []forgetest.Pull{{Number: 1, Head: head, Base: "main", Fork: true}}
	})
	r.Process.Await(t, "the plan is posted", func() error {
		if states := r.forge.State().States(head, planStatus); len(states) == 0 {
			return fmt.Errorf("the calls are %v", r.forge.State().Calls)
		}
		return nil
	})
	r.forge.Answer(http.StatusUnprocessableEntity, "Bearer "+forgetest.Token+" may not do that")
	refused := r.Push("Change nothing")
	last := r.Push("Change nothing again")
	r.forge.Change(func(s *forgetest.State) { // but for the head's, which would never be given up
		refuse := s.Intercept
		s.Intercept = func(w http.ResponseWriter, request *http.Request, forge http.Handler) bool {
			return !strings.Contains(request.URL.Path, last) && refuse(w, request, forge)
		}
	})
	r.Verdict(last, state.Succeeded)
	failing.Store(true)
	r.Status("both fail, and the commit is given up", func(s *api.Status) bool { return s.Git.Error != "" && s.Forge.Error != "" && s.Forge.Owed == 0 })
	has(t, r.Verdict(refused, state.Succeeded).Delivery.Error, "answered 422: Bearer [token] may not do that")

	seen := r.forge.State()
	shown := fmt.Sprint(seen.Statuses, seen.Comments, r.Process.Output())
	for _, path := range []string{"/api/v1/status", "/api/v1/commits", "/api/v1/commits/" + first, "/api/v1/journal/export", "/metrics"} {
		response, err := http.Get(r.URL() + path)
		testbed.Must(t, err)
		body, err := io.ReadAll(response.Body)
		response.Body.Close()
		testbed.Must(t, err)
		expect(t, path, response.StatusCode, http.StatusOK)
		shown += string(body)
	}
	has(t, shown, "status-abandoned", "sorsa_forge_errors_total", "!sorsa_forge_errors_total 0",
		"!"+forgetest.Token, "!"+password, "!"+base64.StdEncoding.EncodeToString([]byte("deployer:"+password)))
}

func TestAThrottledTokenIsNotTriedAgainAndItsReplacementIs(t *testing.T) {
	t.Parallel()
	p, tokenFile := rig.New(t, cluster), secretFile(t, "spent")
	var refused atomic.Int32
	proxy := gitProxy(t, p)
	git := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if _, token, _ := request.BasicAuth(); token == "fresh" {
			proxy.ServeHTTP(w, request)
			return
		}
		refused.Add(1)
		w.Header().Set("Retry-After", "3600")
		w.WriteHeader(http.StatusTooManyRequests)
	}))
	t.Cleanup(git.Close)
	sha := p.Push("Change nothing")
	p.Start("--repo", git.URL+"/deploy.git", "--git-token-file", tokenFile).Status("Git refuses", func(s *api.Status) bool { return s.Git.Error != "" })
	testbed.Consistently(t, 3*time.Second, "Git is left alone", func() error {
		if n := refused.Load(); n > 1 {
			return fmt.Errorf("it was asked %d times", n)
		}
		return nil
	})
	testbed.Must(t, os.Rename(secretFile(t, "fresh"), tokenFile))
	p.Verdict(sha, state.Succeeded)
}

// As on GitHub, the App's token is refused for its first seconds.
func TestAGitHubAppServesGitAndStatusesBehindAPrivateAuthority(t *testing.T) {
	t.Parallel()
	r := &reported{Plane: rig.NewUnoperated(t, cluster), t: t, forge: forgetest.New(forge.GitHub)}
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	testbed.Must(t, err)
	r.forge.Change(func(s *forgetest.State) {
		s.App = &forgetest.App{ID: "12", Slug: "sorsa", InstallationID: 34, Key: &key.PublicKey, Lag: 2 * time.Second}
	})

	git, enterprise := http.StripPrefix("/acme", gitProxy(t, r.Plane)), http.NewServeMux()
	enterprise.Handle("/api/v3/", r.forge)
	enterprise.HandleFunc("/acme/", func(w http.ResponseWriter, request *http.Request) {
		user, token, _ := request.BasicAuth()
		var valid bool
		if r.forge.Change(func(s *forgetest.State) { valid = s.Logins[token] == "sorsa[bot]" && s.App.Accepts(token) }); valid && user == "x-access-token" {
			git.ServeHTTP(w, request)
		} else {
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	server := httptest.NewTLSServer(enterprise)
	t.Cleanup(server.Close)
	pemFile := func(kind string, der []byte) string {
		return secretFile(t, string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})))
	}
	r.Flags = []string{
		"--repo", server.URL + "/acme/deploy.git", "--ca-file", pemFile("CERTIFICATE", server.Certificate().Raw),
		"--github-app-id", "12", "--github-app-key-file", pemFile("RSA PRIVATE KEY", x509.MarshalPKCS1PrivateKey(key)),
	}
	r.started()
	expect(t, "tokens issued", len(r.forge.State().App.Issued), 1)
}

func TestWrongForgeFlagsAreNamedAtTheStart(t *testing.T) {
	t.Parallel()
	p, token := rig.NewUnoperated(t, cluster), secretFile(t, "token")
	for want, flags := range map[string][]string{
		"needs --forge-token-file":        {"--forge", "gitea"},
		"set --forge to":                  {"--forge-token-file", token},
		"set --forge-repo":                {"--forge-token-file", token, "--forge", "gitea"},
		"needs both --github-app-id":      {"--github-app-id", "12"},
		"and not both":                    {"--forge-token-file", token, "--github-app-id", "12", "--github-app-key-file", token},
		"--public-url must":               {"--public-url", "sorsa.example.com"},
		"--status-name may":               {"--status-name", "a --> b"},
		"--review-interval must be above": {"--review-interval", "0s"},
	} {
		process := p.Launch(flags...)
		expect(t, want, process.Wait(t), 2)
		has(t, process.Output(), want)
	}
}
