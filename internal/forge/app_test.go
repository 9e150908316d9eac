package forge_test

import (
	"context"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sorsa-gitops/sorsa/internal/forge"
	"github.com/sorsa-gitops/sorsa/internal/forge/forgetest"
)

var appKey = sync.OnceValues(func() (*rsa.PrivateKey, error) { return rsa.GenerateKey(rand.Reader, 2048) })

// installApp installs an App, and returns one that claims an installation of it.
func installApp(t *testing.T, server *forgetest.Server, installation int64, network http.RoundTripper) *forge.App {
	t.Helper()
	key, err := appKey()
	must(t, err)
	file := filepath.Join(t.TempDir(), "key.pem")
	must(t, os.WriteFile(file, pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}), 0o600))
	server.Change(func(s *forgetest.State) {
		s.App = &forgetest.App{ID: "12", Slug: "sorsa", InstallationID: 34, Key: &key.PublicKey}
	})
	app, err := forge.NewApp(server.Config().Location, forge.AppConfig{ID: "12", InstallationID: installation, KeyFile: file, Transport: network})
	must(t, err)
	return app
}

// asApp returns a client that acts as a new App.
func asApp(t *testing.T, server *forgetest.Server, installation int64) forge.Forge {
	t.Helper()
	config := server.Config()
	config.Token, config.App = nil, installApp(t, server, installation, server)
	client, err := forge.New(config)
	must(t, err)
	return client
}

func TestAnAppsTokenIsReusedThenRenewedBeforeItExpires(t *testing.T) {
	on(t, forge.GitHub, func(t *testing.T, server *forgetest.Server, _ forge.Forge) {
		client := asApp(t, server, 0)
		for range 13 { // two hours
			must(t, client.SetStatus(t.Context(), pending))
			time.Sleep(10 * time.Minute)
		}
		equal(t, "tokens issued", len(server.State().App.Issued), 3)
	})
}

func TestAnAppsTokenOutlastsAFailedRenewalButNotItsHour(t *testing.T) {
	on(t, forge.GitHub, func(t *testing.T, server *forgetest.Server, _ forge.Forge) {
		client := asApp(t, server, 34)
		must(t, client.SetStatus(t.Context(), pending))
		renewals := 0
		server.Change(func(s *forgetest.State) {
			s.Intercept = func(w http.ResponseWriter, r *http.Request, _ http.Handler) bool {
				renewal := strings.HasSuffix(r.URL.Path, "/access_tokens")
				if renewal {
					renewals++
					w.WriteHeader(http.StatusBadGateway)
				}
				return renewal
			}
		})
		time.Sleep(46 * time.Minute)
		for range 3 {
			must(t, client.SetStatus(t.Context(), pending))
		}
		equal(t, "renewals tried", renewals, 1)
		time.Sleep(14 * time.Minute)
		if err := client.SetStatus(t.Context(), pending); err == nil || !strings.Contains(err.Error(), "get a token") {
			t.Errorf("got %v, want the renewal's failure", err)
		}
	})
}

func TestARevokedAppTokenIsReplaced(t *testing.T) {
	on(t, forge.GitHub, func(t *testing.T, server *forgetest.Server, _ forge.Forge) {
		client := asApp(t, server, 34)
		must(t, client.SetStatus(t.Context(), pending))
		time.Sleep(time.Minute)
		server.Change(func(s *forgetest.State) { clear(s.Logins) })
		if err := client.SetStatus(t.Context(), pending); err == nil {
			t.Fatal("a revoked token was taken")
		}
		must(t, client.SetStatus(t.Context(), pending))
	})
}

func TestANewAppTokenIsKeptWhileGitHubLearnsOfIt(t *testing.T) {
	on(t, forge.GitHub, func(t *testing.T, server *forgetest.Server, _ forge.Forge) {
		client := asApp(t, server, 34)
		server.Change(func(s *forgetest.State) { s.App.Lag = 2 * time.Second })
		for range 2 { // writes are a second apart
			if err := client.SetStatus(t.Context(), pending); err == nil {
				t.Fatal("a token was taken too early")
			}
		}
		must(t, client.SetStatus(t.Context(), pending))
		equal(t, "tokens issued", len(server.State().App.Issued), 1)
	})
}

// silencer stops answering requests for a token, once it is switched on, until release is closed.
type silencer struct {
	*forgetest.Server
	on      atomic.Bool
	release chan struct{}
}

func (s *silencer) RoundTrip(r *http.Request) (*http.Response, error) {
	if s.on.Load() {
		<-s.release
	}
	return s.Server.RoundTrip(r)
}

func TestNobodyWaitsBehindARenewalThatHangs(t *testing.T) {
	on(t, forge.GitHub, func(t *testing.T, server *forgetest.Server, _ forge.Forge) {
		network := &silencer{Server: server, release: make(chan struct{})}
		app := installApp(t, server, 34, network)
		token := func(patience time.Duration) (string, error) {
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			defer cancel()
			return app.Token(ctx)
		}
		first, err := token(time.Second)
		must(t, err)
		network.on.Store(true)
		time.AfterFunc(2*time.Hour, func() { close(network.release) })

		time.Sleep(46 * time.Minute)
		start := time.Now()
		got, err := token(time.Minute)
		must(t, err)
		equal(t, "the old token serves, and the wait for it", []any{got == first, time.Since(start)}, []any{true, time.Duration(0)})

		time.Sleep(14 * time.Minute)
		start = time.Now()
		_, err = token(time.Second)
		equal(t, "a caller gives up, and when", []any{err != nil, time.Since(start)}, []any{true, time.Second})
		time.Sleep(2 * time.Hour)
	})
}

func TestAWrongInstallationIsNotBlamedOnTheCommit(t *testing.T) {
	on(t, forge.GitHub, func(t *testing.T, server *forgetest.Server, _ forge.Forge) {
		err := asApp(t, server, 99).SetStatus(t.Context(), pending)
		if class, _ := forge.Classify(err); err == nil || class != forge.Transient || !strings.Contains(err.Error(), "GitHub App") {
			t.Errorf("got class %d: %v; want a transient failure that names the App", class, err)
		}
	})
}

func TestAnAppFindsItsOwnComment(t *testing.T) {
	on(t, forge.GitHub, func(t *testing.T, server *forgetest.Server, _ forge.Forge) {
		server.Change(func(s *forgetest.State) { s.Say(1, "other[bot]", "<!-- prod -->") })
		client := asApp(t, server, 34)
		for _, body := range []string{"first", "second"} {
			must(t, client.KeepComment(t.Context(), forge.Comment{PullRequest: 1, Marker: "prod", Body: body}))
		}
		equal(t, "new comments", server.State().Comments[1:], []forgetest.Comment{{ID: 2, Pull: 1, Author: "sorsa[bot]", Body: "<!-- prod -->\n\nsecond", Edits: 1}})
	})
}

func TestAnInstallationsTokenFindsItsCommentWithoutTheKey(t *testing.T) {
	on(t, forge.GitHub, func(t *testing.T, server *forgetest.Server, client forge.Forge) {
		server.Change(func(s *forgetest.State) {
			s.Logins[forgetest.Token] = "minted[bot]"
			s.Say(1, "stranger", "<!-- prod -->")
		})
		for range 2 {
			must(t, client.KeepComment(t.Context(), forge.Comment{PullRequest: 1, Marker: "prod", Body: "plan"}))
		}
		equal(t, "new comments", server.State().Comments[1:], []forgetest.Comment{{ID: 2, Pull: 1, Author: "minted[bot]", Body: "<!-- prod -->\n\nplan"}})
	})
}

func TestABadKeyIsNamedAndNotQuoted(t *testing.T) {
	file := filepath.Join(t.TempDir(), "key.pem")
	must(t, os.WriteFile(file, []byte("hunter2"), 0o600))
	_, err := forge.NewApp(forgetest.New(forge.GitHub).Config().Location, forge.AppConfig{ID: "12", KeyFile: file})
	if err == nil || !strings.Contains(err.Error(), file) || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v", err)
	}
}
