// Package doctor checks all that a control plane depends on, and says how to mend each fault.
// It only reads, and what it could not check it never reports as working.
package doctor

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/sorsa-gitops/sorsa/controllers"
	"github.com/sorsa-gitops/sorsa/gitsource"
)

// Subject is a control plane's configuration, as run would start it.
type Subject struct {
	Git   gitsource.Options
	Loops controllers.Config
	// Lease is nil without leader election.
	Lease *controllers.Lease
}

// A check returns at least one finding.
type check struct {
	name string
	run  func(context.Context) []Finding
}

// Examine runs the checks side by side, each for no longer than the timeout.
func Examine(ctx context.Context, s Subject, timeout time.Duration) Report {
	// The checks of the cluster share their readings, and so one deadline.
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("no answer within %s", timeout))
	defer cancel()
	c := newCluster(ctx, s)
	checks := []check{
		{"git", s.checkGit},
		{"forge", s.checkForge},
		{"prometheus", s.checkPrometheus},
		{"cluster", c.checkConnection},
		{"crd", c.ifConnected(c.checkCRD)},
		{"rbac", c.ifConnected(c.checkRights)},
		{"operator", c.ifConnected(c.checkOperator)},
		{"gateway", c.ifConnected(c.checkGateway)},
	}
	findings := make([][]Finding, len(checks))
	var running sync.WaitGroup
	for i, check := range checks {
		running.Go(func() { findings[i] = check.within(ctx) })
	}
	running.Wait()
	return newReport(slices.Concat(findings...))
}

// grace is how long after its deadline a check may take to clean up and give its own account.
const grace = 2 * time.Second

// within abandons a check that ignores its deadline, as a kubeconfig's credential plugin does.
func (c check) within(ctx context.Context) (findings []Finding) {
	done := make(chan []Finding, 1)
	go func() { done <- c.run(ctx) }()
	select {
	case findings = <-done:
	case <-ctx.Done():
		select {
		case findings = <-done:
		case <-time.After(grace):
			findings = fault(context.Cause(ctx).Error(), "check the network, or allow longer with --timeout")
		}
	}
	for i := range findings {
		findings[i].Check = c.name
	}
	return findings
}

// reason words an error. Libraries give a passed deadline in many ways, none of which says how long it was.
func reason(ctx context.Context, err error) string {
	if ctx.Err() != nil {
		return context.Cause(ctx).Error()
	}
	return err.Error()
}
