// Package remote holds the commands that ask a running control plane, and the flags that find it.
package remote

import (
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"os"

	"github.com/spf13/cobra"

	"github.com/sorsa-gitops/sorsa/internal/api"
	"github.com/sorsa-gitops/sorsa/internal/cli/term"
	"github.com/sorsa-gitops/sorsa/internal/secret"
)

const defaultServer = "http://127.0.0.1:8080"

// Flags say which server a command asks, and with what token.
type Flags struct {
	server, tokenFile, caFile string
}

// AddFlags gives a command --server, --token-file and --server-ca-file.
func AddFlags(cmd *cobra.Command) *Flags {
	f := &Flags{}
	cmd.Flags().StringVar(&f.server, "server", "", "`URL` of the control plane (default $SORSA_SERVER, or "+defaultServer+")")
	cmd.Flags().StringVar(&f.tokenFile, "token-file", "", "`FILE` that holds its token (default $SORSA_TOKEN_FILE, or the token in $SORSA_TOKEN)")
	cmd.Flags().StringVar(&f.caFile, "server-ca-file", "", "`FILE` with the authority that signed its certificate, in PEM (default $SORSA_SERVER_CA_FILE)")
	return f
}

// Given reports whether the user named a server, for commands that can do without one.
func (f *Flags) Given() bool { return f.named() != "" }

func (f *Flags) named() string { return cmp.Or(f.server, os.Getenv("SORSA_SERVER")) }

// Client returns a client of the server. Pass its errors through Explain.
func (f *Flags) Client() (*api.Client, error) {
	// The token is read once, since its file may be a pipe.
	var token string
	if read := secret.From(cmp.Or(f.tokenFile, os.Getenv("SORSA_TOKEN_FILE")), "SORSA_TOKEN"); read != nil {
		var err error
		if token, err = read(); err != nil {
			return nil, fmt.Errorf("read the token: %w", err)
		}
	}
	trust, err := secret.Trust("--server-ca-file", cmp.Or(f.caFile, os.Getenv("SORSA_SERVER_CA_FILE")))
	if err != nil {
		return nil, err
	}
	client, err := api.Connect(cmp.Or(f.named(), defaultServer), func() (string, error) { return token, nil }, trust)
	if err != nil {
		return nil, term.Usagef("%v", err)
	}
	return client, nil
}

// Run makes a cobra RunE of a function that needs the server.
func (f *Flags) Run(run func(cmd *cobra.Command, client *api.Client, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		client, err := f.Client()
		if err != nil {
			return err
		}
		if err = run(cmd, client, args); err != nil && cmd.Context().Err() != nil {
			return errors.New("interrupted")
		}
		return Explain(err)
	}
}

// Explain adds to a client's error what the user can do about it.
func Explain(err error) error {
	refusal, answered := errors.AsType[*api.Error](err)
	switch {
	case answered && refusal.Code == http.StatusUnauthorized:
		return fmt.Errorf("%w: give the right one with --token-file or SORSA_TOKEN", err)
	case errors.As(err, new(x509.UnknownAuthorityError)):
		return fmt.Errorf("%w; name the authority with --server-ca-file or SORSA_SERVER_CA_FILE", err)
	case !answered && errors.Is(err, api.ErrUnreachable):
		return fmt.Errorf("%w; check that 'sorsa run' is up, or name it with --server or SORSA_SERVER", err)
	default:
		return err
	}
}
