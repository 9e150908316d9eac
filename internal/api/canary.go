package api

import "github.com/sorsa-gitops/sorsa/internal/core/canary"

// Canary is a service's latest canary, with its looks over time.
type Canary = canary.Report
