package server

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/sorsa-gitops/sorsa/internal/api"
	"github.com/sorsa-gitops/sorsa/internal/secret"
	"github.com/sorsa-gitops/sorsa/internal/web"
)

// audience says who may call a route: the holders of one scope, or a wider group.
type audience string

const (
	readers        = audience(api.ReadScope)
	syncers        = audience(api.SyncScope)
	journalKeepers = audience(api.JournalScope)
	// members are all who are recognised, whatever their scopes.
	members audience = "members"
	// visitors get what holds no data: a browser needs it before its reader can sign in.
	visitors audience = "visitors"
	// anyone includes kubelets and forges, which call under any host name.
	anyone audience = "anyone"
)

func (s *Server) guard(audience audience, next http.Handler) http.Handler {
	return s.handle(func(w http.ResponseWriter, r *http.Request) error {
		caller, err := s.admit(audience, r)
		if err != nil {
			return err
		}
		if caller.Via != api.ViaLoopback && (audience == syncers || audience == journalKeepers) {
			s.config.Logger.Info("request", "route", r.Pattern, "caller", caller.Name)
		}
		next.ServeHTTP(w, r)
		return nil
	})
}

// admit returns the caller, if the audience required one.
func (s *Server) admit(audience audience, r *http.Request) (caller api.Caller, err error) {
	if audience == anyone {
		return caller, nil
	}
	if err := s.checkOrigin(r); err != nil || audience == visitors {
		return caller, err
	}
	caller, err = s.identify(r)
	if err == nil && audience != members && !slices.Contains(caller.Scopes, api.Scope(audience)) {
		err = refuse(http.StatusForbidden, "this needs the %s scope, which %q does not have: use a token that has it", audience, caller.Name)
	}
	return caller, err
}

var crossOrigin = http.NewCrossOriginProtection()

// checkOrigin keeps out the other pages that a browser has open. Such a page can POST with the
// browser's cookies or from its machine, and can read loopback by pointing its own name at it.
func (s *Server) checkOrigin(r *http.Request) error {
	if !s.config.guarded() && !web.IsLoopback((&url.URL{Host: r.Host}).Hostname()) {
		return refuse(http.StatusForbidden, "the host name %q is refused: use localhost or 127.0.0.1, or start sorsa with --token-file", r.Host)
	}
	// No other site's page can make a browser send a token.
	_, given := bearer(r)
	if judgedByToken := given && s.config.guarded(); !judgedByToken && crossOrigin.Check(r) != nil {
		return refuse(http.StatusForbidden, "a request from another site's page is refused")
	}
	return nil
}

func bearer(r *http.Request) (token string, given bool) {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	return strings.TrimSpace(token), strings.EqualFold(scheme, "Bearer")
}

// identify goes by a request's token if it has one, and otherwise by its session.
func (s *Server) identify(r *http.Request) (api.Caller, error) {
	if !s.config.guarded() {
		return api.Caller{Via: api.ViaLoopback, Scopes: api.Scopes()}, nil
	}
	if token, given := bearer(r); given {
		return s.holderOf(token)
	}
	if s.config.SignIn != nil {
		if name, found := s.config.SignIn.Who(r); found {
			return api.Caller{Name: name, Via: api.ViaSignIn, Scopes: []api.Scope{api.ReadScope}}, nil
		}
	}
	return api.Caller{}, refuse(http.StatusUnauthorized, "this server needs a token")
}

// holderOf accepts the tokens of one file even while the other cannot be read.
func (s *Server) holderOf(given string) (api.Caller, error) {
	tokens, err := s.config.tokens()
	// Comparing hashes hides a token's length too.
	got := sha256.Sum256([]byte(given))
	for _, token := range tokens {
		if subtle.ConstantTimeCompare(token.Hash[:], got[:]) == 1 {
			return api.Caller{Name: token.Name, Via: api.ViaToken, Scopes: token.Scopes}, nil
		}
	}
	if err != nil {
		s.config.Logger.Error("refusing a token that cannot be checked", "error", err)
		return api.Caller{}, refuse(http.StatusServiceUnavailable, "the server cannot read its token: see its log")
	}
	return api.Caller{}, refuse(http.StatusUnauthorized, "the token is not this server's")
}

// guarded reports whether callers must say who they are. If not, only this machine is served.
func (c *Config) guarded() bool { return c.hasTokens() || c.SignIn != nil }

func (c *Config) hasTokens() bool { return c.Token != nil || c.Tokens != nil }

// tokens returns all that could be read. None is empty, which an empty header would match.
func (c *Config) tokens() (tokens []secret.Token, err error) {
	if c.Tokens != nil {
		tokens, err = c.Tokens()
	}
	if c.Token == nil {
		return tokens, err
	}
	token, failure := c.Token()
	if failure != nil {
		return tokens, fmt.Errorf("read the API token: %w", failure)
	}
	if token = strings.TrimSpace(token); token == "" {
		return tokens, errors.New("the API token is empty: write one to its file, for example with openssl rand -hex 32")
	}
	return append(slices.Clip(tokens), secret.Token{Name: "--token-file", Scopes: api.Scopes(), Hash: sha256.Sum256([]byte(token))}), err
}

// session answers a stranger too, so that the console knows which ways in to offer.
func (s *Server) session(r *http.Request) (api.Session, error) {
	caller, err := s.identify(r)
	if err != nil {
		caller.Scopes = []api.Scope{}
	}
	return api.Session{Caller: caller, SignIn: s.config.SignIn != nil, Tokens: s.config.hasTokens()}, nil
}

// ifSignIn serves one of the steps of signing in, where there is a provider.
func (s *Server) ifSignIn(step http.HandlerFunc) http.Handler {
	if s.config.SignIn == nil {
		return s.optional(nil, "sign-in is not set up here")
	}
	return step
}
