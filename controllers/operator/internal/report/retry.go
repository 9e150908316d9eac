package report

import (
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/sorsa-gitops/sorsa/internal/resource"
)

const (
	soonestAttempt = 5 * time.Second
	latestAttempt  = time.Minute
)

// NextAttempt returns when to repeat a write that was refused as invalid. The wait is as
// long as the service has been stalled, within bounds, so it doubles with no count to keep.
func NextAttempt(status *resource.Status, now time.Time) time.Time {
	wait := latestAttempt
	if c := meta.FindStatusCondition(status.Conditions, resource.ConditionStalled); c != nil {
		wait = min(max(now.Sub(c.LastTransitionTime.Time), soonestAttempt), latestAttempt)
	}
	return now.Add(wait)
}
