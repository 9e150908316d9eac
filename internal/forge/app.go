package forge

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/google/go-github/v93/github"
)

// AppUsername goes with an App's token when Git fetches over HTTPS.
const AppUsername = "x-access-token"

// An installation's token lasts an hour. It is replaced well before, so that none expires during a long
// fetch. If that fails, it serves until appTokenLife, so that a short outage of the API does not stop Git.
const (
	appTokenUse   = 45 * time.Minute
	appTokenRetry = time.Minute
	appTokenLife  = 57 * time.Minute
)

// AppConfig identifies a GitHub App.
type AppConfig struct {
	// ID is the App's ID or its client ID.
	ID string
	// InstallationID may be 0, to find the installation from the repository.
	InstallationID int64
	// KeyFile holds the private key as PEM. It is read at each use.
	KeyFile string
	// Transport carries the requests; nil means Go's default.
	Transport http.RoundTripper
}

// App trades a GitHub App's key for tokens that are good for one repository. It is safe for concurrent use.
type App struct {
	config AppConfig
	api    *gitHub // as the App itself, and not as an installation

	mu                 sync.Mutex
	token              string
	renewAt, expiresAt time.Time
}

// NewApp checks the key, and makes no call.
func NewApp(location Location, config AppConfig) (*App, error) {
	if location.Kind != GitHub {
		return nil, fmt.Errorf("a GitHub App cannot be used with %s: give a token", location.Kind)
	}
	a := &App{config: config}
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

// Token returns a token for the API and for Git.
func (a *App) Token(ctx context.Context) (string, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if time.Now().Before(a.renewAt) {
		return a.token, nil
	}
	token, err := a.mint(ctx)
	if retryAt := time.Now().Add(appTokenRetry); err != nil && retryAt.Before(a.expiresAt) {
		a.renewAt = retryAt
		return a.token, nil
	} else if err != nil {
		// Whatever GitHub said, it was not about the call that needed the token.
		e := &Error{Message: failed("get a token for the GitHub App", err).Error()}
		if class, wait := Classify(err); class == Throttled {
			e.Class, e.Wait = class, wait
		}
		return "", e
	}
	a.token, a.renewAt, a.expiresAt = token, time.Now().Add(appTokenUse), time.Now().Add(appTokenLife)
	return token, nil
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

// forget drops a token that has been revoked.
func (a *App) forget() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.renewAt, a.expiresAt = time.Time{}, time.Time{}
}

// login returns the name under which the App comments.
func (a *App) login(ctx context.Context) (string, error) {
	app, _, err := a.api.sdk.Apps.Get(ctx, "")
	return app.GetSlug() + "[bot]", err
}
