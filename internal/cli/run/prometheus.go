package run

import (
	"github.com/spf13/pflag"

	"github.com/sorsa-gitops/sorsa/internal/cli/term"
	"github.com/sorsa-gitops/sorsa/internal/prometheus"
	"github.com/sorsa-gitops/sorsa/internal/secret"
)

// prometheusOptions say where canaries' requests are counted.
type prometheusOptions struct{ url, tokenFile, caFile string }

func (o *prometheusOptions) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.url, "prometheus-url", "", "address of the Prometheus by which canaries are judged")
	flags.StringVar(&o.tokenFile, "prometheus-token-file", "", "file with a bearer token for it (or set SORSA_PROMETHEUS_TOKEN)")
	flags.StringVar(&o.caFile, "prometheus-ca-file", "", "file with more certificate authorities to trust for it, in PEM")
}

// client returns nil if no Prometheus is named.
func (o *prometheusOptions) client() (*prometheus.Client, error) {
	if o.url == "" {
		if o.tokenFile != "" || o.caFile != "" {
			return nil, term.Usagef("--prometheus-token-file and --prometheus-ca-file have no meaning without --prometheus-url")
		}
		return nil, nil
	}
	token, err := secret.Checked("--prometheus-token-file", o.tokenFile, "SORSA_PROMETHEUS_TOKEN")
	if err != nil {
		return nil, err
	}
	trust, err := secret.Trust("--prometheus-ca-file", o.caFile)
	if err != nil {
		return nil, err
	}
	client, err := prometheus.New(o.url, token, trust)
	if err != nil {
		return nil, term.Usagef("--prometheus-url: %v", err)
	}
	return client, nil
}
