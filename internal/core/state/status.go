package state

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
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

	Route        string             `json:"route"`
	RolledBack   bool               `json:"rolledBack"`
	DeletionHeld bool               `json:"deletionHeld"`
	Deleting     bool               `json:"deleting"`
	Override     Override           `json:"override"`
	Conditions   []Condition        `json:"conditions"`
	Steps        []Step             `json:"steps"`
	Problems     []manifest.Problem `json:"problems"`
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
}

// Status describes a listed service.
func (s *Service) Status(c Circumstances) Status {
	content := s.Content()
	status := Status{
		Name: s.Key.Name, ProjectID: s.Key.Project, Generation: s.Generation,
		Image: content.Service.Image, Hosting: content.Service.Hosting, Protocol: content.Service.Protocol,
		Exposed: s.State.Exposed, Suspended: s.State.Suspended, Paused: s.State.Paused || s.Override == OverridePaused,
		Commit: s.Commit, Digest: s.Asked.Digest, RunningDigest: s.LastReady.digest(),
		RolledBack: s.Rollback != nil, DeletionHeld: s.DeletionHeld(), Deleting: s.Presence == Deleted || s.DeletionWaits(), Override: s.Override,
		AskedImage: s.Asked.Service.Image, DiffersFromGit: s.DiffersFromGit(), BlockedChange: s.BlockedChange,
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
	status.Lifecycle = s.lifecycle(report)
	status.Confirmed = s.confirmed(c)
	status.Detail = s.detail(report, c)
	return status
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
	if s.Refusal != "" && s.InGit() {
		return s.Refusal
	}
	return s.Blocked
}

func (s *Service) confirmed(c Circumstances) bool {
	switch {
	case s.Refusal != "" && s.InGit():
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
	case s.Obstacle(c) != "" || s.Current || s.Presence == Deleted:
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
	if s.Override != "" {
		parts = append(parts, "emergency override: "+string(s.Override))
	}
	switch s.Presence {
	case Held:
		parts = append(parts, s.holdDetail())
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
