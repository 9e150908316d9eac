package state

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sorsa-gitops/sorsa/internal/core/canary"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/phrase"
)

// Status is what users read about a service. Every field is always printed.
type Status struct {
	Name             string    `json:"name"`
	ProjectID        string    `json:"projectId"`
	Lifecycle        Lifecycle `json:"lifecycle"`
	Generation       int64     `json:"generation"`
	Image            string    `json:"image"`
	ReadyInstances   int       `json:"readyInstances"`
	DesiredInstances int       `json:"desiredInstances"`
	Detail           string    `json:"detail"`
	// Confirmed says that the cluster is being watched, and that a running operator has
	// reported on exactly this state; or, with Unavailable, that it cannot be written.
	Confirmed bool   `json:"confirmed"`
	Database  string `json:"database"`
	Hostname  string `json:"hostname"`
	Exposed   bool   `json:"exposed"`
	Suspended bool   `json:"suspended"`
	Paused    bool   `json:"paused"`
	Hosting   string `json:"hosting"`
	Protocol  string `json:"protocol"`

	// Commit last changed the service. Digest is what Git asks for, and RunningDigest what was last Ready.
	Commit        string `json:"commit"`
	Digest        string `json:"digest"`
	RunningDigest string `json:"runningDigest"`
	// AskedImage is the image of the last valid version in Git. After a rollback, Image is another.
	AskedImage     string         `json:"askedImage"`
	DiffersFromGit bool           `json:"differsFromGit"`
	BlockedChange  *BlockedChange `json:"blockedChange"`
	// Obstacle is what stands between Git and a running pod. Detail says it too.
	Obstacle string `json:"obstacle"`
	// LiveImage is the resource's image, where admission or an edit under hands-off made it differ from sorsa's.
	LiveImage string `json:"liveImage"`
	// Hostnames are the service's own, beside Hostname.
	Hostnames []string `json:"hostnames"`
	// LastRun is nil unless the service has a schedule, and has run.
	LastRun *Run `json:"lastRun"`
	// WaitingFor is what the change that Git asks for waits for, if anything. Waiting is that change.
	WaitingFor Cause          `json:"waitingFor"`
	Waiting    *WaitingChange `json:"waiting"`
	// Bake is nil unless the released version is baking.
	Bake *BakeStatus `json:"bake"`
	// Canary is that of the latest release. It is nil if that had none.
	Canary *canary.Summary `json:"canary"`
	// Urgent is the value of urgent that let this generation through.
	Urgent string `json:"urgent"`
	// FormerDigest names the version that had baked before this one. A return to it passes the gate.
	FormerDigest string `json:"formerDigest"`

	Route        string             `json:"route"`
	RolledBack   bool               `json:"rolledBack"`
	DeletionHeld bool               `json:"deletionHeld"`
	Deleting     bool               `json:"deleting"`
	Override     Override           `json:"override"`
	Conditions   []Condition        `json:"conditions"`
	Steps        []Step             `json:"steps"`
	Problems     []manifest.Problem `json:"problems"`
}

// WaitingChange is a change that has not been released.
type WaitingChange struct {
	Commit string `json:"commit"`
	Kinds  []Kind `json:"kinds"`
	Reason string `json:"reason"`
	// Blocked says that it waits for something that has failed, so that somebody must act.
	Blocked bool `json:"blocked"`
	// Wave counts from 1 to Waves. Both are 0 outside a rollout.
	Wave  int `json:"wave"`
	Waves int `json:"waves"`
	// ReleasedDigest names the version that it would replace, and is empty for a new service.
	ReleasedDigest string `json:"releasedDigest"`
}

// BakeStatus says how far a bake has come.
type BakeStatus struct {
	Seconds float64 `json:"seconds"`
	// Until is when it will be over. It is nil while the service is not seen to be Ready.
	Until *time.Time `json:"until"`
}

// Key returns the service's identity.
func (s Status) Key() manifest.Key { return manifest.Key{Project: s.ProjectID, Name: s.Name} }

// Circumstances are what a status depends on beyond the service's own record.
type Circumstances struct {
	BaseDomain string
	// ClusterProblem is why the cluster is not being watched, if it is not.
	ClusterProblem string
	// Latest is a report on this revision that is too recent to have been stored.
	Latest *Report
	// Trouble is the obstacle that the projector last met, which the journal may not have.
	Trouble string
	// OperatorProblem says that the service's operator has stopped, if it has.
	OperatorProblem string
	// Wait is what the gate says of the service's wanted change.
	Wait Wait
}

// Status describes a listed service.
func (s *Service) Status(c Circumstances) Status {
	content := s.Content()
	status := Status{
		Name: s.Key.Name, ProjectID: s.Key.Project, Generation: s.Generation,
		Image: content.Service.Image, Hosting: content.Service.Hosting, Protocol: content.Service.Protocol,
		Exposed: s.State.Exposed, Suspended: s.State.Suspended, Paused: s.State.Paused || s.Override == OverridePaused,
		Commit: s.Commit, Digest: s.Newest().Digest, RunningDigest: s.LastReady.digest(),
		RolledBack: s.Rollback != nil, DeletionHeld: s.DeletionHeld(), Deleting: s.Presence == Deleted || s.DeletionWaits(), Override: s.Override,
		AskedImage: s.Newest().Service.Image, DiffersFromGit: s.DiffersFromGit(), BlockedChange: s.BlockedChange,
		Obstacle: s.Obstacle(c), Hostnames: append([]string{}, s.State.Hostnames...),
		Conditions: []Condition{}, Steps: []Step{}, Problems: []manifest.Problem{},
	}
	if s.State.Exposed {
		status.Hostname = manifest.Hostname(s.Key, c.BaseDomain)
	}
	if s.HandsOffImage != "" && s.HandsOffImage != status.Image {
		status.Image, status.LiveImage = s.HandsOffImage, s.HandsOffImage
	} else if s.Admission != nil {
		status.LiveImage = s.Admission.Image
	}
	if s.Fault != nil {
		status.Problems = s.Fault.Problems
	}
	report := s.lastReport(c)
	if report != nil {
		status.ReadyInstances, status.DesiredInstances, status.Database = report.Ready, report.Desired, report.Database
		status.LastRun = report.LastRun
		if s.State.Exposed {
			status.Hostname = cmp.Or(report.Hostname, status.Hostname)
		}
	}
	if s.Current {
		status.Route = report.Route
		status.Conditions = append(status.Conditions, report.Conditions...)
		status.Steps = append(status.Steps, report.Steps...)
	}
	s.describeRelease(&status, c)
	status.Lifecycle = s.lifecycle(report)
	status.Confirmed = s.confirmed(c)
	status.Detail = s.detail(report, c)
	return status
}

func (s *Service) describeRelease(status *Status, c Circumstances) {
	status.Urgent, status.FormerDigest = s.ReleasedAsUrgent, s.Former
	if s.Canary != nil {
		status.Canary = &s.Canary.Summary
	}
	if s.Baking() {
		status.Bake = &BakeStatus{Seconds: s.Bake.Length.Seconds()}
		if ends := s.Bake.Ends(); !ends.IsZero() {
			status.Bake.Until = &ends
		}
		if s.Bake.WasReady {
			status.RunningDigest = s.Asked.Digest
		}
	}
	if w := s.Wanted; w != nil {
		wait := cmp.Or(c.Wait, w.Blocked)
		status.WaitingFor = wait.For
		status.Waiting = &WaitingChange{
			Commit: w.Commit, Kinds: w.Kinds, Reason: wait.Reason, Blocked: w.Blocked != Wait{}, Wave: w.Place.Wave, Waves: w.Place.Waves,
		}
		if !s.Unreleased {
			status.Waiting.ReleasedDigest = s.Content().Digest
		}
	}
}

// releaseDetails says what waits, what bakes, and what was urgent. Some entries are empty.
func (s *Service) releaseDetails(c Circumstances) (parts []string) {
	parts = append(parts, s.canaryDetail())
	if s.Baking() && s.Bake.Phase == PhaseWell {
		parts = append(parts, "baking until "+phrase.Clock(s.Bake.Ends()))
	}
	if s.ReleasedAsUrgent != "" {
		parts = append(parts, "released as urgent: "+s.ReleasedAsUrgent)
	}
	if w := s.Wanted; w != nil && !s.Refused() && s.Handover == nil {
		parts = append(parts, fmt.Sprintf("the change in %s is not released: %s", Short(w.Commit), cmp.Or(c.Wait.Reason, w.Blocked.Reason, "it waits for the gate")))
	}
	return parts
}

// lastReport is the operator's latest report, stored or not. It is nil if there has been none.
func (s *Service) lastReport(c Circumstances) *Report {
	if s.Current && c.Latest != nil {
		return c.Latest
	}
	return s.Report
}

// Unwritable is why the service's desired state will not reach the cluster as things stand.
func (s *Service) Unwritable() string {
	if s.Refused() {
		return s.Refusal
	}
	return s.Blocked
}

func (s *Service) confirmed(c Circumstances) bool {
	switch {
	case s.Refused():
		return true // it follows from Git alone
	case c.ClusterProblem != "":
		return false
	case s.Blocked != "":
		return s.Presence != Deleted // which would read as NotDeployed, while the resource is still there
	default:
		return s.Current && c.OperatorProblem == ""
	}
}

func (s *Service) lifecycle(report *Report) Lifecycle {
	switch {
	case s.Presence == Deleted:
		return NotDeployed
	case s.Unwritable() != "":
		// Not even Paused: a pause that was never written has stopped nothing.
		return Unavailable
	case s.Unreleased:
		return NotDeployed
	case s.State.Paused || s.Override == OverridePaused:
		return Paused
	case s.State.Suspended:
		return Suspended
	case s.Current:
		return report.Lifecycle
	default:
		return UpdateInProgress
	}
}

// detail joins all that needs saying, the most urgent first.
func (s *Service) detail(report *Report, c Circumstances) string {
	parts := s.obstacles(c)
	switch {
	case s.Obstacle(c) != "" || s.Current || s.Presence == Deleted || s.Unreleased:
	case s.HandsOffImage != "":
		parts = append(parts, "no report counts while the resource is not what Git says")
	default:
		parts = append(parts, fmt.Sprintf("no operator has reported on generation %d as it now stands", s.Generation))
	}
	if s.Current {
		parts = append(parts, report.Detail)
		if report.Route != "" && report.Route != RouteAccepted && s.wrongRoute(c) == "" {
			parts = append(parts, "route "+report.Route)
		}
	}
	if admitted := s.Admission; admitted != nil {
		parts = append(parts, "admission changed "+admitted.Fields)
		if admitted.Image != "" {
			parts = append(parts, "the image is "+admitted.Image)
		}
	}
	if s.Rollback != nil {
		parts = append(parts, fmt.Sprintf("rolled back: %s", s.Rollback.Reason))
	}
	parts = append(parts, s.releaseDetails(c)...)
	if s.Override != "" {
		parts = append(parts, "emergency override: "+string(s.Override))
	}
	switch s.Presence {
	case Held:
		parts = append(parts, s.HoldDetail())
	case Deleted:
		parts = append(parts, "being deleted")
	}
	if s.Fault != nil && len(s.Fault.Problems) > 0 {
		parts = append(parts, "last change rejected: "+s.Fault.Problems[0].String())
	} else if blocked := s.BlockedChange; blocked != nil {
		parts = append(parts, fmt.Sprintf("the change in %s is blocked: %s", Short(blocked.Commit), blocked.Reason))
	}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "; ")
}
