package statestore

import (
	"github.com/sorsa-gitops/sorsa/internal/core/canary"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/journal"
)

func lookKey(l state.Of[state.CanaryLook]) string {
	return under(lookPrefix, l.Key) + number(uint64(l.Record.Index))
}

func encodeLook(l state.Of[state.CanaryLook]) []byte { return encode(l.Record.Look) }

// Canary returns the canary of a service's latest release with its looks, as of one instant. It is nil if there was none.
func (s *Store) Canary(key manifest.Key) (report *canary.Report, err error) {
	err = s.journal.Read(func(snapshot *journal.Snapshot) error {
		service, _, err := get[serviceView](snapshot, serviceKey(&state.Service{Key: key}))
		if err != nil || service.Canary == nil {
			return err
		}
		// The views beyond its count are left from an earlier canary.
		if report = (&canary.Report{Summary: service.Canary.Summary, Looks: []canary.Look{}}); service.Canary.Looks > 0 {
			report.Looks, err = list[canary.Look](snapshot, journal.Range{Prefix: under(lookPrefix, key)}, service.Canary.Looks)
		}
		return err
	})
	return report, err
}
