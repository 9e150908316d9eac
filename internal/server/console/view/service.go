package view

import (
	"strings"
	"time"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/repo/plan"
	"github.com/sorsa-gitops/sorsa/internal/server/health"
)

// Service sets what Git asks of a service beside what was seen of it.
type Service struct {
	Status   state.Status   `json:"status"`
	Health   health.Summary `json:"standing"`
	Desired  Desired        `json:"desired"`
	Observed Observed       `json:"observed"`
	// Unproven is what Git asks for that differs from the last version that was Ready.
	Unproven []manifest.FieldChange `json:"unproven,omitempty"`
}

// Desired is what Git asks for, even where that was rolled back.
type Desired struct {
	Image        string         `json:"image"`
	State        manifest.State `json:"state"`
	MinInstances int            `json:"minInstances"`
	MaxInstances int            `json:"maxInstances"`
	Database     bool           `json:"database"`
	// Schedule is a cron expression and its time zone, or is empty.
	Schedule string `json:"schedule"`
	// Fields are those that differ from their defaults.
	Fields []manifest.FieldChange `json:"fields"`
}

// Observed is the operator's last stored report.
type Observed struct {
	// Image is that of the last version that was Ready.
	Image      string          `json:"image"`
	Lifecycle  state.Lifecycle `json:"lifecycle"`
	Generation int64           `json:"generation"`
	At         time.Time       `json:"at,omitzero"`
}

// Service describes a service, or returns nil if it is not listed.
func (v *Views) Service(key manifest.Key) *Service {
	status, listed := v.store.Status(key)
	if !listed {
		return nil
	}
	record := v.store.Service(key)
	asked := &record.Newest().Service
	service := &Service{Status: status, Health: health.Of(&status), Desired: desired(asked, record.State)}
	if record.Report != nil {
		service.Observed = Observed{Lifecycle: record.Report.Lifecycle, Generation: record.ReportedOn, At: record.ReportedAt}
	}
	if ready := record.LastReady; ready != nil {
		service.Observed.Image = ready.Service.Image
		if ready.Digest != record.Newest().Digest {
			service.Unproven = plan.MaskedDiff(&ready.Service, asked)
		}
	}
	if record.Baking() && record.Bake.WasReady {
		service.Observed.Image = record.Asked.Service.Image
	}
	return service
}

func desired(asked *manifest.Service, wanted manifest.State) Desired {
	bounds := asked.Resources.Autoscaling
	if !asked.UsesScaling() {
		bounds.MaxInstances = bounds.MinInstances
	}
	var schedule string
	if asked.Schedule != nil {
		schedule = strings.TrimSpace(asked.Schedule.Cron + " " + asked.Schedule.Timezone)
	}
	return Desired{
		Image: asked.Image, State: wanted, MinInstances: bounds.MinInstances, MaxInstances: bounds.MaxInstances,
		Database: asked.ProvisionDatabase(), Schedule: schedule, Fields: plan.MaskedDiff(nil, asked),
	}
}
