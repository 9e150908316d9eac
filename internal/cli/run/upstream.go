package run

import (
	"crypto/tls"

	"github.com/sorsa-gitops/sorsa/internal/api"
	"github.com/sorsa-gitops/sorsa/internal/cli/term"
	"github.com/sorsa-gitops/sorsa/internal/secret"
)

// connectUpstream returns a client of the control plane that --upstream names, or nil without that flag.
func (o *options) connectUpstream(trust *tls.Config) (*api.Client, error) {
	if o.upstream == "" {
		if o.upstreamTokenFile != "" {
			return nil, term.Usagef("--upstream-token-file has no meaning without --upstream")
		}
		return nil, nil
	}
	token, err := secret.Checked("--upstream-token-file", o.upstreamTokenFile, "SORSA_UPSTREAM_TOKEN")
	if err != nil {
		return nil, err
	}
	client, err := api.Connect(o.upstream, token, trust)
	if err != nil {
		return nil, term.Usagef("--upstream: %v", err)
	}
	return client, nil
}
