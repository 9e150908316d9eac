// Package signin signs people in to the console through an OpenID Connect provider, by the
// code flow with PKCE. The provider's tokens are used once and dropped: a browser holds only a random session ID.
package signin

import (
	"crypto/rand"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/sorsa-gitops/sorsa/internal/web"
)

// CallbackPath is where, under the public URL, the provider sends a browser back.
const CallbackPath = "/auth/callback"

const (
	// attemptLife is how long a person may take at the provider.
	attemptLife = 10 * time.Minute
	// maxReturn keeps an attempt within the 4 KiB of a cookie.
	maxReturn = 1024
)

// Config says who may sign in, and where. ClientSecret, Scopes and Trust may be nil.
type Config struct {
	Issuer, ClientID string
	// ClientSecret is called for every sign-in, so that it can change.
	ClientSecret func() (string, error)
	// PublicURL is the console's root as browsers see it, with no last slash.
	PublicURL string
	// A person must have one of Groups in the claim that GroupsClaim names.
	Groups      []string
	GroupsClaim string
	Scopes      []string
	Trust       *tls.Config
	Logger      *slog.Logger
}

// SignIn is safe for concurrent use.
type SignIn struct {
	config   Config
	client   *http.Client
	provider atomic.Pointer[oidc.Provider]
	cookies  cookies
	sessions sessions
}

// New does no I/O.
func New(config Config) *SignIn {
	client := &http.Client{Transport: bounded{web.Transport(config.Trust)}, Timeout: callTimeout}
	return &SignIn{config: config, client: client, cookies: cookiesFor(config.PublicURL)}
}

// attempt is a sign-in that has begun. The browser keeps it, in a cookie named after the
// state, so that a stranger takes none of the server's memory, and several tabs can each have one.
type attempt struct {
	Nonce, Verifier string
	// Return is the page to come back to, as a path from the console's root.
	Return []byte
}

// outcome tells the console why a sign-in failed. It is a fixed word, so that a link cannot put its own text on the page.
type outcome string

const (
	refused     outcome = "refused"
	expired     outcome = "expired"
	unavailable outcome = "unavailable"
	failed      outcome = "failed"
)

// Begin sends the browser to the provider.
func (s *SignIn) Begin(w http.ResponseWriter, r *http.Request) {
	provider, err := s.discover(r.Context())
	if err != nil {
		s.fail(w, r, err)
		return
	}
	// After the public URL, a path that starts with a slash cannot lead to another site.
	page := r.URL.Query().Get("return")
	if !strings.HasPrefix(page, "/") || len(page) > maxReturn {
		page = "/"
	}
	state, begun := rand.Text(), attempt{Nonce: rand.Text(), Verifier: oauth2.GenerateVerifier(), Return: []byte(page)}
	encoded, _ := json.Marshal(begun) // strings always encode
	s.cookies.set(w, state, base64.RawURLEncoding.EncodeToString(encoded), attemptLife)
	http.Redirect(w, r, s.oauth(provider).AuthCodeURL(state, oidc.Nonce(begun.Nonce), oauth2.S256ChallengeOption(begun.Verifier)), http.StatusSeeOther)
}

// Finish takes the browser back from the provider, and gives it a session if its person is in an allowed group.
func (s *SignIn) Finish(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	var begun attempt
	encoded, err := base64.RawURLEncoding.DecodeString(s.cookies.get(r, query.Get("state")))
	if err != nil || json.Unmarshal(encoded, &begun) != nil || begun.Nonce == "" || !strings.HasPrefix(string(begun.Return), "/") {
		s.turnBack(w, r, expired)
		return
	}
	s.cookies.clear(w, query.Get("state"))
	if problem := query.Get("error"); problem != "" {
		s.fail(w, r, fmt.Errorf("the provider answered %q: %q", problem, query.Get("error_description")))
		return
	}
	who, err := s.redeem(r.Context(), query.Get("code"), begun)
	if err != nil {
		s.fail(w, r, err)
		return
	}
	if !slices.ContainsFunc(who.groups, func(group string) bool { return slices.Contains(s.config.Groups, group) }) {
		s.config.Logger.Warn("sign-in refused: in none of --oidc-groups", "caller", who.name, "subject", who.subject, "claim", s.config.GroupsClaim, "groups", who.groups)
		s.turnBack(w, r, refused)
		return
	}
	s.config.Logger.Info("signed in", "caller", who.name, "subject", who.subject)
	s.cookies.set(w, sessionCookie, s.sessions.open(who, time.Now()), sessionLife)
	http.Redirect(w, r, s.config.PublicURL+string(begun.Return), http.StatusSeeOther)
}

func (s *SignIn) fail(w http.ResponseWriter, r *http.Request, err error) {
	s.config.Logger.Warn("sign-in failed", "error", oneLine(err))
	if isDown(err) {
		s.turnBack(w, r, unavailable)
	} else {
		s.turnBack(w, r, failed)
	}
}

func (s *SignIn) turnBack(w http.ResponseWriter, r *http.Request, why outcome) {
	http.Redirect(w, r, s.config.PublicURL+"/?signin="+string(why), http.StatusSeeOther)
}

// Who returns the name of the person whose session a request carries, if it carries one.
func (s *SignIn) Who(r *http.Request) (string, bool) {
	return s.sessions.find(s.cookies.get(r, sessionCookie), time.Now())
}

// End ends a request's session on the server too, so that a copy of the cookie is worth nothing.
func (s *SignIn) End(w http.ResponseWriter, r *http.Request) {
	if name, ok := s.Who(r); ok {
		s.config.Logger.Info("signed out", "caller", name)
	}
	s.sessions.close(s.cookies.get(r, sessionCookie))
	s.cookies.clear(w, sessionCookie)
	w.WriteHeader(http.StatusNoContent)
}
