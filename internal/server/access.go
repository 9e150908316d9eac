package server

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
)

// audience says who may call a route.
type audience int

const (
	// members hold the token or, where there is none, are on this machine.
	members audience = iota
	// visitors get files that hold no data: a browser needs them before it can ask for the token.
	visitors
	// anyone includes kubelets and forges, which call under any host name.
	anyone
)

func (s *Server) guard(audience audience, next http.Handler) http.Handler {
	return s.handle(func(w http.ResponseWriter, r *http.Request) error {
		if err := s.admit(audience, r); err != nil {
			return err
		}
		next.ServeHTTP(w, r)
		return nil
	})
}

func (s *Server) admit(audience audience, r *http.Request) error {
	switch {
	case audience == anyone:
		return nil
	case s.config.Token == nil:
		return admitLocal(r)
	case audience == visitors:
		return nil
	default:
		return s.admitBearer(r)
	}
}

var crossOrigin = http.NewCrossOriginProtection()

// admitLocal keeps out the web pages that a browser on this machine has open. Such a
// page can read loopback by pointing its own name at it, and can POST to it as it is.
func admitLocal(r *http.Request) error {
	if !isLoopbackName(r.Host) {
		return refuse(http.StatusForbidden, "the host name %q is refused: use localhost or 127.0.0.1, or start sorsa with --token-file", r.Host)
	}
	if crossOrigin.Check(r) != nil {
		return refuse(http.StatusForbidden, "a request from another site's page is refused")
	}
	return nil
}

func isLoopbackName(hostPort string) bool {
	host := (&url.URL{Host: hostPort}).Hostname()
	address, err := netip.ParseAddr(host)
	isLoopbackAddress := err == nil && address.IsLoopback()
	return isLoopbackAddress || strings.EqualFold(strings.TrimSuffix(host, "."), "localhost")
}

func (s *Server) admitBearer(r *http.Request) error {
	scheme, given, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return refuse(http.StatusUnauthorized, "this server needs a token")
	}
	token, err := currentToken(s.config.Token)
	if err != nil {
		s.config.Logger.Error("refusing every request that needs the token", "error", err)
		return refuse(http.StatusServiceUnavailable, "the server cannot read its token: see its log")
	}
	// Comparing hashes hides the token's length too.
	want, got := sha256.Sum256([]byte(token)), sha256.Sum256([]byte(strings.TrimSpace(given)))
	if subtle.ConstantTimeCompare(want[:], got[:]) != 1 {
		return refuse(http.StatusUnauthorized, "the token is not this server's")
	}
	return nil
}

// currentToken never returns an empty token, which an empty header would match.
func currentToken(read func() (string, error)) (string, error) {
	token, err := read()
	if err != nil {
		return "", fmt.Errorf("read the API token: %w", err)
	}
	if token = strings.TrimSpace(token); token == "" {
		return "", errors.New("the API token is empty: write one to its file, for example with openssl rand -hex 32")
	}
	return token, nil
}
