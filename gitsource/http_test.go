package gitsource

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
)

func (s *server) require(user, password string) {
	s.handle(func(w http.ResponseWriter, request *http.Request) {
		if gotUser, gotPassword, _ := request.BasicAuth(); gotUser != user || gotPassword != password {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		s.backend.ServeHTTP(w, request)
	})
}

func withUser(url, user string) string { return strings.Replace(url, "://", "://"+user+"@", 1) }

func TestTokenIsAskedForAtEachFetch(t *testing.T) {
	t.Parallel()
	r := newRepo(t)
	tip := r.commit(put("a", "1"))
	server := serve(r)
	var token string
	var tokenErr error
	s := open(t, Options{URL: server.repoURL(), Username: "deployer", Token: func(context.Context) (string, error) { return token, tokenErr }})

	server.require("deployer", "first")
	wantError(t, fetchError(t, s), ErrDenied, "without credentials")
	token = "first\n"
	wantTip(t, s, tip)
	server.require("deployer", "second")
	wantError(t, fetchError(t, s), ErrDenied, "401")
	token = "second"
	wantTip(t, s, tip)
	tokenErr = errors.New("the forge is down")
	wantError(t, fetchError(t, s), tokenErr, "get the token")
}

func TestCredentialsAppearNowhere(t *testing.T) {
	t.Parallel()
	const secret = "s3cret-token"
	r := newRepo(t)
	tip := r.commit(put("a", "1"))
	for _, c := range []struct {
		inURL, user, password string
		token                 func(context.Context) (string, error)
	}{
		{inURL: "deployer:" + secret + "%2F", user: "deployer", password: secret + "/"},
		{inURL: secret, user: secret},
		{inURL: "oauth2", user: "oauth2", password: secret, token: func(context.Context) (string, error) { return secret, nil }},
	} {
		server, dir := serve(r), t.TempDir()
		s := open(t, Options{URL: withUser(server.repoURL(), c.inURL), Dir: dir, Token: c.token})
		server.require(c.user, c.password)
		wantTip(t, s, tip)

		var seen []string
		for _, fault := range []func(){
			func() { server.require("", "") },
			func() {
				server.alterAnswers(func(w http.ResponseWriter, request *http.Request, _ string) {
					user, password, _ := request.BasicAuth()
					line := fmt.Sprint("ERR bad\n\x1b[0m", user, ":", password, " in ", request.Header.Get("Authorization"))
					fmt.Fprintf(w, "%04x%s", len(line)+4, line)
				})
			},
			server.Close,
		} {
			fault()
			err := fetchError(t, s)
			wantError(t, err, nil, "deploy.git")
			for ; err != nil; err = errors.Unwrap(err) {
				seen = append(seen, err.Error())
			}
		}
		for path := range filesUnder(t, dir) {
			seen = append(seen, path, strings.ReplaceAll(readFile(t, path), "\x1b", ""))
		}
		for _, text := range seen {
			for _, banned := range []string{secret, base64.StdEncoding.EncodeToString([]byte(c.user + ":" + c.password)), "\x1b"} {
				if strings.Contains(text, banned) {
					t.Errorf("%q shows %q", text, banned)
				}
			}
		}
	}
}

func TestRedirectIsFollowedWithCredentialsOnlyOnTheSameServer(t *testing.T) {
	t.Parallel()
	r := newRepo(t)
	tip := r.commit(put("a", "1"))
	front, other := serve(r), serve(r)
	other.require("", "")
	front.require("deployer", "token")
	guarded := *front.handler.Load()
	front.handle(func(w http.ResponseWriter, request *http.Request) {
		name, rest, _ := strings.Cut(request.URL.RequestURI()[1:], "/")
		if target, moved := map[string]string{"renamed": front.repoURL(), "moved": other.repoURL()}[name]; moved {
			http.Redirect(w, request, target+"/"+rest, http.StatusMovedPermanently)
		} else {
			guarded(w, request)
		}
	})
	for _, name := range []string{"renamed", "moved"} {
		s := open(t, Options{URL: withUser(front.URL, "deployer:token") + "/" + name + "/"})
		wantTip(t, s, tip)
		wantTip(t, s, tip)
	}
}

// tunnelProxy serves CONNECT to one address, for the user "proxy" with the password "open-sesame".
func tunnelProxy(t *testing.T, address string) (url string, tunnels *atomic.Int64) {
	tunnels = new(atomic.Int64)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if request.Host != address || request.Header.Get("Proxy-Authorization") != "Basic "+base64.StdEncoding.EncodeToString([]byte("proxy:open-sesame")) {
			w.WriteHeader(http.StatusProxyAuthRequired)
			return
		}
		client, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			return
		}
		tunnels.Add(1)
		fmt.Fprint(client, "HTTP/1.1 200 OK\r\n\r\n")
		relay(client, address)
	}))
	t.Cleanup(proxy.Close)
	return proxy.URL, tunnels
}

func relay(client net.Conn, address string) {
	defer client.Close()
	upstream, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	go func() {
		defer upstream.Close()
		_, _ = io.Copy(upstream, client)
	}()
	_, _ = io.Copy(client, upstream)
}

func TestPrivateAuthorityThroughAProxy(t *testing.T) {
	t.Parallel()
	r := newRepo(t)
	tip := r.commit(put("a", "1"))
	server := newServer(r)
	server.StartTLS()
	wantError(t, fetchError(t, open(t, Options{URL: server.repoURL()})), nil, "certificate")

	proxy, tunnels := tunnelProxy(t, server.Listener.Addr().String())
	ca := tempFile(t, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	wantError(t, fetchError(t, open(t, Options{URL: server.repoURL(), CAFile: ca, ProxyURL: proxy})), nil, "Proxy Authentication")

	s := open(t, Options{URL: server.repoURL(), CAFile: ca, ProxyURL: withUser(proxy, "proxy:open-sesame")})
	wantTip(t, s, tip)
	wantTip(t, s, tip)
	wantEqual(t, tunnels.Load(), 1)

	// The kept connection must not outlive the trust that it was made with.
	trusted := readFile(t, ca)
	writeFile(t, ca, unrelatedAuthority(t))
	wantError(t, fetchError(t, s), nil, "certificate")
	writeFile(t, ca, trusted)
	wantTip(t, s, tip)

	server.handle(http.RedirectHandler(serve(r).repoURL()+"/info/refs?service=git-upload-pack", http.StatusFound).ServeHTTP)
	wantError(t, fetchError(t, s), nil, "HTTPS to plain HTTP")
}

func unrelatedAuthority(t *testing.T) string {
	public, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	template := &x509.Certificate{IsCA: true, BasicConstraintsValid: true}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	must(t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}))
}

func TestIdentityIsTheSameForEverySpelling(t *testing.T) {
	here, err := os.Getwd()
	must(t, err)
	for want, spellings := range map[string][]string{
		"git.example.com/acme/deploy": {
			"https://git.example.com/acme/deploy", "HTTP://user:token@Git.Example.com:80/acme/deploy.git/",
			"ssh://git@git.example.com:2222/acme/deploy.git", "git@git.example.com:acme/deploy.git",
			"git.example.com:/acme//deploy/", "https://git.example.com/acme/deploy/.git",
		},
		"::1/deploy":                  {"git@[::1]:deploy", "https://[::1]:443/deploy.git"},
		"git.example.com:3000/deploy": {"http://git.example.com:3000/deploy.git"},
		filepath.Join(here, "deploy"): {"deploy", "./x/../deploy/", "deploy/.git", "file://" + here + "/deploy"},
		filepath.Join(here, "a:b"):    {"./a:b"},
	} {
		for _, spelling := range spellings {
			wantEqual(t, Identity(spelling), want)
		}
	}
}

func TestRedact(t *testing.T) {
	for url, want := range map[string]string{
		"https://user:token@example.com/a.git":   "https://example.com/a.git",
		"https://token@example.com/a.git":        "https://example.com/a.git",
		"https://user:to/k#e@n@example.com/a":    "https://example.com/a",
		"https://example.com/a?access_token=abc": "https://example.com/a",
		"ssh://git@example.com:22/a":             "ssh://git@example.com:22/a",
		"ssh://git:password@example.com/a":       "ssh://example.com/a",
		"git@example.com:a.git":                  "git@example.com:a.git",
		"user:token@example.com:a.git":           "example.com:a.git",
		"user:token@example.com/a.git":           "example.com/a.git",
		"/srv/git@2/a":                           "/srv/git@2/a",
	} {
		wantEqual(t, Redact(url), want)
	}
}
