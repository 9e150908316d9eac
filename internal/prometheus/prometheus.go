// Package prometheus reads raw samples from a server that has Prometheus' HTTP API.
package prometheus

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/prometheus/client_golang/api"
	v1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"

	"github.com/sorsa-gitops/sorsa/internal/core/phrase"
	"github.com/sorsa-gitops/sorsa/internal/core/series"
	"github.com/sorsa-gitops/sorsa/internal/secret"
	"github.com/sorsa-gitops/sorsa/internal/web"
)

// timeout bounds one query.
const timeout = 10 * time.Second

// Client asks one server.
type Client struct {
	api   v1.API
	token secret.Reader
}

// New returns a client of the server at an address. The token and the TLS settings may be nil.
func New(address string, token secret.Reader, trust *tls.Config) (*Client, error) {
	switch parsed := web.Parse(address); {
	case parsed == nil:
		return nil, errors.New("write an address such as http://prometheus.monitoring:9090")
	case parsed.User != nil:
		return nil, errors.New("the address must not hold credentials: give a token in a file")
	}
	client, err := api.NewClient(api.Config{Address: address, Client: web.Client(bearer{web.Transport(trust), token})})
	return &Client{v1.NewAPI(client), token}, err
}

// bearer reads the token for each request, so that it can be rotated.
type bearer struct {
	next  http.RoundTripper
	token secret.Reader
}

func (b bearer) RoundTrip(request *http.Request) (*http.Response, error) {
	if b.token != nil {
		token, err := b.token()
		if err != nil {
			return nil, err
		}
		request = request.Clone(request.Context())
		request.Header.Set("Authorization", "Bearer "+token)
	}
	return b.next.RoundTrip(request)
}

// Check reports whether the server answers queries.
func (c *Client) Check(ctx context.Context) error {
	_, err := c.Samples(ctx, "vector(1)[1s:1s]")
	return err
}

// Samples returns the answer to a query for a range, such as up[1m], which ends at the server's own time.
func (c *Client) Samples(ctx context.Context, query string) ([]series.Series, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	value, warnings, _, err := c.api.Query(ctx, query, time.Time{})
	matrix, isRange := value.(model.Matrix)
	switch {
	case err != nil:
		return nil, errors.New(c.quote(web.Cause(err).Error()))
	case len(warnings) > 0: // as when a part of a federated store is down
		return nil, fmt.Errorf("the answer may be partial: %s", c.quote(warnings[0]))
	case !isRange:
		return nil, errors.New("the answer is not a range of samples")
	}
	answer := make([]series.Series, len(matrix))
	for i, stream := range matrix {
		answer[i] = series.Series{ID: stream.Metric.String(), Labels: map[string]string{}}
		for name, value := range stream.Metric {
			answer[i].Labels[string(name)] = string(value)
		}
		for _, sample := range stream.Values {
			answer[i].Samples = append(answer[i].Samples, series.Sample{At: sample.Timestamp.Time(), Value: float64(sample.Value)})
		}
	}
	return answer, nil
}

// quote makes a server's words fit for the journal and for a commit's line. A proxy may repeat the token that it refuses.
func (c *Client) quote(text string) string {
	if c.token != nil {
		if token, _ := c.token(); token != "" {
			text = strings.ReplaceAll(text, token, "(the token)")
		}
	}
	return phrase.Clip(text, 300)
}
