package run

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net/url"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/sorsa-gitops/sorsa/internal/cli/term"
	"github.com/sorsa-gitops/sorsa/internal/secret"
	"github.com/sorsa-gitops/sorsa/internal/server"
	"github.com/sorsa-gitops/sorsa/internal/server/signin"
	"github.com/sorsa-gitops/sorsa/internal/web"
)

// accessOptions are the flags that say who may use the API and the console.
type accessOptions struct {
	tokenFile, tokensFile string
	certFile, keyFile     string
	oidc                  signin.Config
	clientSecretFile      string
}

func (o *accessOptions) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.tokenFile, "token-file", "", "file with one token that has every scope (or set SORSA_TOKEN)")
	flags.StringVar(&o.tokensFile, "tokens-file", "", "file with a YAML list of named tokens and their scopes")
	flags.StringVar(&o.certFile, "tls-cert-file", "", "file with the certificate to serve, in PEM")
	flags.StringVar(&o.keyFile, "tls-key-file", "", "file with its private key, in PEM")
	flags.StringVar(&o.oidc.Issuer, "oidc-issuer", "", "URL of the OpenID Connect provider through which people sign in")
	flags.StringVar(&o.oidc.ClientID, "oidc-client-id", "", "sorsa's client ID at that provider")
	flags.StringVar(&o.clientSecretFile, "oidc-client-secret-file", "", "file with its client secret (or set SORSA_OIDC_CLIENT_SECRET)")
	flags.StringSliceVar(&o.oidc.Groups, "oidc-groups", nil, "groups whose members may sign in")
	flags.StringVar(&o.oidc.GroupsClaim, "oidc-groups-claim", "groups", "claim that lists a person's groups")
	flags.StringSliceVar(&o.oidc.Scopes, "oidc-scopes", nil, "scopes to ask the provider for (default: openid, profile, email and, if offered, groups)")
}

// configure reads each file once, so that a wrong one stops the start.
func (o *accessOptions) configure(ctx context.Context, config *server.Config, trust *tls.Config) (err error) {
	if config.Token, err = secret.Checked("--token-file", o.tokenFile, "SORSA_TOKEN"); err != nil {
		return err
	}
	if o.tokensFile != "" {
		config.Tokens = secret.Tokens(o.tokensFile)
		if _, err := config.Tokens(); err != nil {
			return fmt.Errorf("--tokens-file: %w", err)
		}
	}
	if (o.certFile == "") != (o.keyFile == "") {
		return term.Usagef("give both --tls-cert-file and --tls-key-file, or neither")
	}
	if o.certFile != "" {
		if config.TLS, err = secret.Serve(o.certFile, o.keyFile, config.Logger); err != nil {
			return fmt.Errorf("--tls-cert-file and --tls-key-file: %w", err)
		}
	}
	config.SignIn, err = o.signIn(ctx, config.PublicURL, trust, config.Logger)
	return err
}

// signIn returns nil if no provider is named.
func (o *accessOptions) signIn(ctx context.Context, publicURL string, trust *tls.Config, logger *slog.Logger) (_ *signin.SignIn, err error) {
	config := o.oidc
	config.Groups, config.Scopes = trimmed(config.Groups), strings.Fields(strings.Join(config.Scopes, " "))
	config.PublicURL, config.Trust, config.Logger = publicURL, trust, logger
	switch {
	case config.Issuer == "" && config.ClientID == "" && o.clientSecretFile == "" && len(config.Groups) == 0:
		return nil, nil
	case !web.IsPlain(config.Issuer):
		return nil, term.Usagef("sign-in needs --oidc-issuer, a URL like https://id.example.com with no credentials, query or fragment")
	case !isConfidential(web.Parse(config.Issuer)):
		return nil, term.Usagef("--oidc-issuer must use https, unless the provider is on this machine")
	case config.ClientID == "":
		return nil, term.Usagef("sign-in needs --oidc-client-id: register sorsa with the provider, which gives you one")
	case len(config.Groups) == 0 || config.GroupsClaim == "":
		return nil, term.Usagef("sign-in needs --oidc-groups and --oidc-groups-claim, or all who have an account with the provider could read")
	case !web.IsPlain(publicURL):
		return nil, term.Usagef("sign-in needs --public-url, like https://sorsa.example.com: the provider sends people back to %s under it", signin.CallbackPath)
	}
	if config.ClientSecret, err = secret.Checked("--oidc-client-secret-file", o.clientSecretFile, "SORSA_OIDC_CLIENT_SECRET"); err != nil {
		return nil, err
	}
	signIn := signin.New(config)
	return signIn, signIn.Check(ctx)
}

// isConfidential reports whether no other machine can read or alter what is sent to a URL.
func isConfidential(address *url.URL) bool {
	return address.Scheme == "https" || web.IsLoopback(address.Hostname())
}

// trimmed tidies a list that was typed with spaces after its commas, or a comma at its end.
func trimmed(values []string) []string {
	values = slices.Clone(values)
	for i := range values {
		values[i] = strings.TrimSpace(values[i])
	}
	return slices.DeleteFunc(values, func(value string) bool { return value == "" })
}
