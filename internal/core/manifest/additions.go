package manifest

import (
	"reflect"
	"time"

	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// InitStep is the resource's, except that its JSON always has retries.
type InitStep resource.InitStep

// MarshalJSON writes retries even when it is 0, as readers of rendered files expect.
func (step InitStep) MarshalJSON() ([]byte, error) {
	return marshalUnescaped(struct {
		resource.InitStep
		Retries int `json:"retries"`
	}{resource.InitStep(step), step.Retries})
}

// Rollout says how a new version replaces the old.
type Rollout struct {
	MaxUnavailable   int               `json:"maxUnavailable" doc:"How many instances may be down during a rollout."`
	MaxExtra         int               `json:"maxExtra" default:"1" doc:"How many instances beyond the wanted number may run during a rollout. This and maxUnavailable cannot both be 0."`
	FailureThreshold int               `json:"failureThreshold" default:"3" min:"1" doc:"How many failures of the new pods fail the rollout."`
	Deadline         resource.Duration `json:"deadline" default:"10m" doc:"How long a rollout may make no progress."`
	// AutoRollback has a default that depends on Init: read it with Service.AutoRollback.
	AutoRollback *bool `json:"autoRollback,omitempty" doc:"Whether a failed version gives way to the last that was ready. On unless the service has init steps."`
}

// UsesScaling reports whether the service asks for anything but a fixed count.
func (s *Service) UsesScaling() bool { return s.Uses("scaling") }

// Uses reports whether the field with this name differs from its default.
func (s *Service) Uses(name string) bool {
	return !ServiceShape.Field(name).IsDefault(reflect.ValueOf(s).Elem())
}

// UsesRollout reports whether a rollout field that only the operator can honour
// differs from its default. The deadline and automatic rollback are not among them.
func (s *Service) UsesRollout() bool {
	rollout := s.Rollout
	rollout.Deadline, rollout.AutoRollback = defaultService.Rollout.Deadline, nil
	return rollout != defaultService.Rollout
}

// RolloutDeadline returns how long a rollout may make no progress.
func (s *Service) RolloutDeadline() time.Duration { return s.Rollout.Deadline.Length() }

// AutoRollback reports whether a failed version is rolled back. Unless the service
// says, it is off with init steps, which may have migrated data.
func (s *Service) AutoRollback() bool {
	if s.Rollout.AutoRollback != nil {
		return *s.Rollout.AutoRollback
	}
	return len(s.Init) == 0
}
