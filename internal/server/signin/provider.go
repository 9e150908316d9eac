package signin

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/sorsa-gitops/sorsa/internal/core/phrase"
)

const (
	// checkTimeout is the longest that a provider can delay a start, and callTimeout one call of a sign-in.
	checkTimeout = 3 * time.Second
	callTimeout  = 10 * time.Second
	maxAnswer    = 1 << 20
)

// Check returns an error if the provider answers, and shows that the settings are wrong.
// One that is down is only logged: it may be waiting for sorsa to deploy it. Each sign-in tries again.
func (s *SignIn) Check(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	_, err := s.discover(ctx)
	mismatch, mismatched := errors.AsType[*oidc.IssuerMismatchError](err)
	switch {
	case err == nil:
		return nil
	case isDown(err):
		s.config.Logger.Warn("nobody can sign in until the provider answers; if it is up, correct --oidc-issuer", "error", oneLine(err))
		return nil
	case mismatched:
		return fmt.Errorf("--oidc-issuer %s: the provider calls itself %.200q; give exactly that", s.config.Issuer, mismatch.Discovered)
	case errors.As(err, new(x509.UnknownAuthorityError)):
		return fmt.Errorf("--oidc-issuer %s: its certificate is signed by an unknown authority; name that with --ca-file", s.config.Issuer)
	default:
		return fmt.Errorf("--oidc-issuer %s is not an OpenID Connect provider (%s): give the URL under which /.well-known/openid-configuration is served", s.config.Issuer, oneLine(err))
	}
}

// discover asks the provider for its endpoints, until it has once given them.
func (s *SignIn) discover(ctx context.Context) (*oidc.Provider, error) {
	if provider := s.provider.Load(); provider != nil {
		return provider, nil
	}
	provider, err := oidc.NewProvider(oidc.ClientContext(ctx, s.client), s.config.Issuer)
	if err != nil {
		return nil, err
	}
	if endpoint := provider.Endpoint(); endpoint.AuthURL == "" || endpoint.TokenURL == "" {
		return nil, errors.New("it lacks an authorization_endpoint or a token_endpoint")
	}
	s.provider.Store(provider)
	return provider, nil
}

// oauth returns the client's settings, without its secret.
func (s *SignIn) oauth(provider *oidc.Provider) *oauth2.Config {
	scopes := s.config.Scopes
	if len(scopes) == 0 {
		scopes = []string{"profile", "email"}
		// Some providers send groups only if asked, and others refuse a scope that they do not know.
		var offered struct {
			Scopes []string `json:"scopes_supported"`
		}
		if provider.Claims(&offered) == nil && slices.Contains(offered.Scopes, "groups") {
			scopes = append(scopes, "groups")
		}
	}
	if !slices.Contains(scopes, oidc.ScopeOpenID) {
		scopes = append([]string{oidc.ScopeOpenID}, scopes...)
	}
	return &oauth2.Config{ClientID: s.config.ClientID, Endpoint: provider.Endpoint(), RedirectURL: s.config.PublicURL + CallbackPath, Scopes: scopes}
}

// person is who the provider says has signed in.
type person struct {
	subject, name string
	groups        []string
}

// redeem exchanges a code for the person, whose ID token must belong to this attempt.
func (s *SignIn) redeem(ctx context.Context, code string, begun attempt) (person, error) {
	provider, err := s.discover(ctx)
	if err != nil {
		return person{}, err
	}
	ctx, config := oidc.ClientContext(ctx, s.client), s.oauth(provider)
	if s.config.ClientSecret != nil {
		if config.ClientSecret, err = s.config.ClientSecret(); err != nil {
			return person{}, fmt.Errorf("--oidc-client-secret-file: %w", err)
		}
	}
	token, err := config.Exchange(ctx, code, oauth2.VerifierOption(begun.Verifier))
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		// Its description is left out, because some providers repeat the secret in it.
		return person{}, fmt.Errorf("the provider refused the code (%s, %q): check --oidc-client-id and --oidc-client-secret-file", refusal.Response.Status, refusal.ErrorCode)
	} else if err != nil {
		return person{}, err
	}
	raw, _ := token.Extra("id_token").(string) // Verify refuses an empty one
	id, err := provider.Verifier(&oidc.Config{ClientID: s.config.ClientID}).Verify(ctx, raw)
	if err != nil {
		return person{}, err
	}
	if id.Nonce != begun.Nonce {
		return person{}, errors.New("the ID token belongs to another sign-in")
	}
	var said claims
	if err := id.Claims(&said); err != nil {
		return person{}, err
	}
	// Some providers keep their ID tokens small, and tell the groups only when asked.
	if said[s.config.GroupsClaim] == nil && provider.UserInfoEndpoint() != "" {
		info, err := provider.UserInfo(ctx, oauth2.StaticTokenSource(token))
		if err == nil && info.Subject == id.Subject {
			err = info.Claims(&said)
		}
		if err != nil {
			return person{}, fmt.Errorf("ask the provider for the groups: %w", err)
		}
	}
	names := slices.Concat(said.texts("email"), said.texts("preferred_username"), []string{id.Subject})
	return person{id.Subject, phrase.Clip(names[0], 200), said.texts(s.config.GroupsClaim)}, nil
}

type claims map[string]json.RawMessage

// texts returns a claim that is a list of strings, or one string. Any other counts as absent.
func (c claims) texts(name string) []string {
	var one string
	if json.Unmarshal(c[name], &one) == nil && one != "" {
		return []string{one}
	}
	var many []string
	if json.Unmarshal(c[name], &many) != nil {
		return nil
	}
	return many
}

// bounded reads each answer within a limit. It makes an error of one that breaks off
// or says to try later, since go-oidc keeps the cause only of a transport's errors.
type bounded struct{ next http.RoundTripper }

func (b bounded) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := b.next.RoundTrip(r)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusInternalServerError || response.StatusCode == http.StatusTooManyRequests {
		return nil, errors.New(response.Status)
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer))
	if err != nil {
		return nil, err
	}
	response.Body = io.NopCloser(bytes.NewReader(body))
	return response, nil
}

// isDown reports whether a failure is the provider's to mend, and not one of sorsa's settings.
func isDown(err error) bool {
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok {
		return invalid.Reason == x509.Expired
	}
	wrongServer := errors.As(err, new(*tls.CertificateVerificationError)) || errors.Is(err, http.ErrSchemeMismatch)
	return errors.As(err, new(*url.Error)) && !wrongServer
}

// oneLine shortens an error, in which go-oidc may have put a whole page.
func oneLine(err error) string { return phrase.OneLine(err.Error(), 300) }
