package doctor

import "context"

func (s Subject) checkPrometheus(ctx context.Context) []Finding {
	if s.Loops.Prometheus == nil {
		return skipped("there is no --prometheus-url, so a release that asks for a canary fails")
	}
	if err := s.Loops.Prometheus.Check(ctx); err != nil {
		return fault(reason(ctx, err), "check --prometheus-url, --prometheus-token-file and --prometheus-ca-file")
	}
	return ok("it answers queries")
}
