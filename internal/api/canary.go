package api

import (
	"context"
	"net/http"

	"github.com/sorsa-gitops/sorsa/internal/core/canary"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
)

// Canary is a service's latest canary, with its looks over time.
type Canary = canary.Report

// Canary returns the canary of a service's latest release. If that had none, the error is one for IsNotFound.
func (c *Client) Canary(ctx context.Context, key manifest.Key) (*Canary, error) {
	return call[*Canary](ctx, c, http.MethodGet, servicePath(key)+"/canary")
}
