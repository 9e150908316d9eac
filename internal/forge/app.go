package forge

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"sync/atomic"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/google/go-github/v93/github"
	"golang.org/x/sync/singleflight"
)

// AppUsername goes with an App's token when Git fetches over HTTPS.
const AppUsername = "x-access-token"

// The ages of an installation's token, which GitHub takes for an hour.
const (
	// Until appTokenLag, GitHub may refuse it, since not all its replicas know of it yet. A newer token would fare no better.
	appTokenLag = 20 * time.Second
	// From appTokenUse it is renewed, so that none expires during a long fetch.
	appTokenUse = 45 * time.Minute
	// Until appTokenLife it serves while renewals fail, so that a short outage of the API does not stop Git.
	appTokenLife = 57 * time.Minute
)

// appTokenRetry is the time between renewals that fail.
const appTokenRetry = time.Minute

// AppConfig identifies a GitHub App.
type AppConfig struct {
	// ID is the App's ID or its client ID.
	ID string
	// InstallationID may be 0, to find the installation from the repository.
	InstallationID int64
	// KeyFile holds the private key as PEM. It is read at each use.
	KeyFile string
	// Transport carries the requests; nil means web.Transport.
	Transport http.RoundTripper
}

// App trades a GitHub App's key for tokens that are good for one repository. It is safe for concurrent use.
type App struct {
	config AppConfig
	api    *gitHub // as the App itself, and not as an installation

	current  atomic.Pointer[appToken] // never nil
	renewals singleflight.Group
}

// appToken is an installation's token. The zero value is one that expired long ago.
type appToken struct {
	value             string
	issuedAt, renewAt time.Time
}

func (t *appToken) usable() bool { return time.Since(t.issuedAt) < appTokenLife }

// NewApp checks the key, and makes no call.
func NewApp(location Location, config AppConfig) (*App, error) {
	if location.Kind != GitHub {
		return nil, fmt.Errorf("a GitHub App cannot be used with %s: give a token", location.Kind)
	}
	a := &App{config: config}
	a.current.Store(&appToken{})
	if _, err := a.sign(); err != nil {
		return nil, err
	}
	t, err := newTransport(location, a.sign, config.Transport)
	if err != nil {
		return nil, err
	}
	a.api, err = newGitHub(location, t, nil)
	return a, err
}

// sign proves that we are the App, for a span that allows for a minute's difference between clocks.
func (a *App) sign() (string, error) {
	pem, err := os.ReadFile(a.config.KeyFile)
	if err != nil {
		return "", err
	}
	key, err := jwt.ParseRSAPrivateKeyFromPEM(bytes.TrimPrefix(pem, []byte("\ufeff")))
	if err != nil {
		return "", fmt.Errorf("%s is not an RSA private key in PEM form, as GitHub issues for an App", a.config.KeyFile)
	}
	now := time.Now()
	return jwt.NewWithClaims(jwt.SigningMethodRS256, jwt.RegisteredClaims{
		Issuer: a.config.ID, IssuedAt: jwt.NewNumericDate(now.Add(-time.Minute)), ExpiresAt: jwt.NewNumericDate(now.Add(9 * time.Minute)),
	}).SignedString(key)
}

// Token returns a token for the API and for Git. It waits for GitHub only if it has none that is usable.
func (a *App) Token(ctx context.Context) (string, error) {
	token := a.current.Load()
	if time.Now().Before(token.renewAt) && token.usable() {
		return token.value, nil
	}
	// All callers share one renewal, which must outlive the one that starts it.
	renewed := a.renewals.DoChan("", func() (any, error) { return nil, a.renew(context.WithoutCancel(ctx), token) })
	if token.usable() {
		return token.value, nil
	}
	select {
	case result := <-renewed:
		return a.current.Load().value, result.Err
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

// TokenIsNew reports whether the token is so new that a refusal may only mean that GitHub has not learnt of it.
func (a *App) TokenIsNew() bool { return time.Since(a.current.Load().issuedAt) < appTokenLag }

func (a *App) renew(ctx context.Context, old *appToken) error {
	if current := a.current.Load(); current.value != old.value && current.usable() {
		return nil // another renewal has just finished
	}
	value, err := a.mint(ctx)
	if err == nil {
		a.current.Store(&appToken{value: value, issuedAt: time.Now(), renewAt: time.Now().Add(appTokenUse)})
		return nil
	}
	a.current.CompareAndSwap(old, &appToken{value: old.value, issuedAt: old.issuedAt, renewAt: time.Now().Add(appTokenRetry)})
	// Whatever GitHub said, it was not about the call that needed the token.
	e := &Error{Message: failed("get a token for the GitHub App", err).Error()}
	if class, wait := Classify(err); class == Throttled {
		e.Class, e.Wait = class, wait
	}
	return e
}

func (a *App) mint(ctx context.Context) (string, error) {
	id := a.config.InstallationID
	if id == 0 {
		installation, _, err := a.api.sdk.Apps.GetRepositoryInstallation(ctx, a.api.owner, a.api.name)
		if answered(err, http.StatusNotFound) {
			return "", fmt.Errorf("it is not installed on %s/%s", a.api.owner, a.api.name)
		} else if err != nil {
			return "", err
		}
		id = installation.GetID()
	}
	token, _, err := a.api.sdk.Apps.CreateInstallationToken(ctx, id, &github.InstallationTokenOptions{Repositories: []string{a.api.name}})
	if err == nil && token.GetToken() == "" {
		err = errors.New("the answer holds no token")
	}
	return token.GetToken(), err
}

// forget drops a token that GitHub refuses, since it has probably been revoked.
func (a *App) forget() {
	if !a.TokenIsNew() {
		a.current.Store(&appToken{})
	}
}

// login returns the name under which the App comments.
func (a *App) login(ctx context.Context) (string, error) {
	app, _, err := a.api.sdk.Apps.Get(ctx, "")
	return app.GetSlug() + "[bot]", err
}
