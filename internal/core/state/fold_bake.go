package state

import (
	"time"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
)

// BakeTimed says that a baking generation has been seen to enter a phase.
type BakeTimed struct {
	Key        manifest.Key `json:"key"`
	Generation int64        `json:"generation"`
	Phase      Phase        `json:"phase,omitempty"`
	// Unwatched says that nobody saw the end of the last phase, so that none of it counts.
	Unwatched bool `json:"unwatched,omitempty"`
}

// Baked says that a generation has been Ready for as long as it had to be.
type Baked struct {
	Key        manifest.Key `json:"key"`
	Generation int64        `json:"generation"`
}

func (s *Service) bakes(generation int64) bool { return s.Baking() && s.Generation == generation }

func (e BakeTimed) fold(f *fold) {
	if !f.state.Service(e.Key).bakes(e.Generation) {
		return
	}
	f.edit(e.Key, func(service *Service) {
		if service.Bake.Phase == PhaseWell {
			f.restartDeadlines(service)
		}
		service.editBake(func(bake *Bake) {
			switch lasted := max(f.stamp.Time.Sub(bake.Since), 0); {
			case e.Unwatched:
			case bake.Phase == PhaseWell:
				bake.Well += lasted
			case bake.Phase == PhaseIll:
				bake.Ill += lasted
			}
			bake.Phase, bake.Since, bake.WasReady = e.Phase, f.stamp.Time, bake.WasReady || e.Phase == PhaseWell
			if e.Phase == PhaseIll || service.FailedToBake() {
				bake.Well = 0 // it must stay well for the whole length
			}
			if e.Phase == "" {
				bake.Since = time.Time{}
			}
		})
	})
}

// restartDeadlines gives the service's results their whole time again, since waiting and baking use up none.
func (f *fold) restartDeadlines(service *Service) {
	for i := range service.Awaited {
		service.Awaited[i].Deadline = f.stamp.Time.Add(service.Awaited[i].Timeout)
	}
}

func (e Baked) fold(f *fold) {
	if service := f.state.Service(e.Key); !service.bakes(e.Generation) || !service.Current {
		return
	}
	f.edit(e.Key, func(service *Service) {
		if service.Halts() && f.state.Rollout(service.Place.Rollout).Total().Halting == 1 {
			for _, awaited := range service.Awaited {
				f.commit(awaited.Commit).Halt = ""
			}
		}
		service.Bake = nil
		f.remark(service)
		f.restartDeadlines(service)
		f.takeReport(service, service.Report)
	})
}

// remark marks a change in the resource's annotations that leaves its spec, and so its reports, as they are.
func (f *fold) remark(service *Service) { service.Revision = f.stamp.Sequence }

// measureBake gives a bake the length that the release blocks now ask for. While those cannot be read, it keeps the one that it has.
func (f *fold) measureBake(service *Service) {
	policy := f.state.Settings.Release
	service.editBake(func(bake *Bake) {
		if bake.Exempt {
			bake.Length = 0
		} else if policy.Unreadable == "" {
			bake.Length = policy.BakeOf(service.Release)
		}
	})
}

// followBake follows what a change does to a bake that is under way.
func (f *fold) followBake(service, before *Service) {
	if service.Generation != before.Generation || service.Presence == Deleted || service.Unreleased {
		service.Bake, service.Place, service.Former, service.ReleasedAsUrgent = nil, Place{}, "", ""
	}
	if !service.Baking() {
		return
	}
	if service.Urgent != before.Urgent && service.Wanted == nil {
		// It leaves its rollout, since it will prove nothing for the next wave.
		service.editBake(func(bake *Bake) { bake.Exempt, bake.InWaves = true, false })
		service.Place, service.ReleasedAsUrgent = Place{}, service.Urgent
	}
	f.measureBake(service)
}
