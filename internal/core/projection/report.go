package projection

import (
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// maxDetail bounds each text that an operator can put into the journal.
const maxDetail = 2048

// Report returns what the operator says about the current revision of a service. It is
// nil unless the live resource is the intent, as admitted, and the operator has caught up with it.
func (t Target) Report(service *state.Service, live *resource.AnkkaService, baseDomain string) *state.Report {
	if !service.Deployed() || service.Refusal != "" || service.Unreleased || !t.Owns(live) || !caughtUp(live) {
		return nil
	}
	if intent, _ := t.Intent(service, live); !holds(service, withReleaseMarksOf(live, intent), live) {
		return nil
	}
	status := &live.Status
	report := &state.Report{
		UID: string(live.UID), Lifecycle: lifecycle(status.Lifecycle),
		Ready: status.ReadyInstances, Desired: status.DesiredInstances, Detail: clip(status.Detail), Route: clip(status.Route),
		Conditions: convert(status.Conditions, func(c metav1.Condition) state.Condition {
			return state.Condition{Type: c.Type, Status: string(c.Status), Reason: c.Reason, Message: clip(c.Message)}
		}),
		Steps: convert(status.Init, func(s resource.InitStepStatus) state.Step {
			return state.Step{Name: s.Name, State: string(s.State), Detail: clip(s.Detail)}
		}),
	}
	if service.CanaryRuns() {
		ofCanary(report)
	}
	if status.Database != nil {
		report.Database = string(status.Database.Phase)
		// Ready pods say nothing of their database.
		unwell := status.Database.Phase == resource.PhaseWaiting || status.Database.Phase == resource.PhaseFailed
		if unwell && report.Detail == "" && status.Database.Detail != "" {
			report.Detail = clip("database: " + status.Database.Detail)
		}
	}
	if status.Schedule != nil && status.Schedule.LastRun != nil {
		report.LastRun = runOf(status.Schedule.LastRun)
	}
	if i := slices.IndexFunc(status.RouteHostnames, func(name string) bool { return !slices.Contains(live.Spec.CustomHostnames, name) }); i >= 0 {
		report.Hostname = clip(status.RouteHostnames[i])
		if wanted := manifest.Hostname(service.Key, baseDomain); wanted != "" && wanted != report.Hostname {
			report.WrongHostname = true
			report.Route = resource.RouteRejected + fmt.Sprintf("platform.baseDomain in sorsa.yaml asks for %s, but the operator's --base-domain gives %s: make them the same", wanted, report.Hostname)
		}
	}
	return report
}

func runOf(run *resource.RunStatus) *state.Run {
	at := ptr.Deref(run.FinishedAt, run.StartedAt).UTC()
	if _, err := at.MarshalJSON(); err != nil {
		at = time.Time{} // not every time that the API server takes can be written to the journal
	}
	return &state.Run{State: clip(string(run.State)), At: at, Detail: clip(run.Detail)}
}

// Absence returns the events that end a deleted service, once no resource of ours is left.
func (t Target) Absence(service *state.Service, live *resource.AnkkaService) []state.Event {
	removed := state.Removed{Key: service.Key}
	switch {
	case t.Owns(live):
		return nil
	case live != nil && service.Report != nil && service.Report.UID == string(live.UID):
		reason := fmt.Sprintf("not deleted: the resource %s/%s has lost this control plane's owner mark", live.Namespace, live.Name)
		return []state.Event{state.WriteBlocked{Key: service.Key, Revision: service.Revision, Reason: reason}, removed}
	default:
		return []state.Event{removed}
	}
}

// MissedDeployments looks for deployments that were made while this journal was not in
// use. It returns the event that keeps a rollback from reaching back past them, or nil.
func (t Target) MissedDeployments(service *state.Service, live *resource.AnkkaService) state.Event {
	if !service.Listed() || !t.Owns(live) {
		return nil
	}
	if service.LastReady == nil || service.LastReady.Digest == live.Annotations[AnnotationDigest] {
		return nil // there is no rollback target, or it is what runs
	}
	var ready *state.Content
	// Where edits are not undone, what is Ready may never have been in Git.
	if service.InGit() && OverrideOf(live) != state.OverrideHandsOff {
		ready = t.readyContent(service, live)
	}
	if skippedNone := live.Spec.Generation <= service.ReportedOn+1; ready == nil && skippedNone {
		return nil
	}
	return state.LastReadyRevised{Key: service.Key, Content: ready}
}

// caughtUp reports whether a resource's status describes its present spec.
func caughtUp(live *resource.AnkkaService) bool {
	return live.Status.Reported() && live.DeletionTimestamp == nil &&
		live.Status.ObservedGeneration == live.Generation && live.Status.Generation == live.Spec.Generation
}

// lifecycle reads a value that this release does not know as Unavailable.
func lifecycle(reported resource.Lifecycle) state.Lifecycle {
	if known := state.Lifecycle(reported); known != state.Suspended && slices.Contains(state.Lifecycles(), known) {
		return known
	}
	return state.Unavailable
}

func clip(text string) string {
	if len(text) <= maxDetail {
		return text
	}
	return strings.ToValidUTF8(text[:maxDetail], "") + "…"
}

// Editor names who last changed a resource, other than sorsa and the writers of its status.
func Editor(live *resource.AnkkaService) string {
	return lastManager(live, func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Subresource == "" && entry.Manager != FieldManager
	})
}

// Reporter names who last wrote a resource's status.
func Reporter(live *resource.AnkkaService) string {
	return lastManager(live, func(entry metav1.ManagedFieldsEntry) bool { return entry.Subresource == "status" })
}

func lastManager(live *resource.AnkkaService, counts func(metav1.ManagedFieldsEntry) bool) string {
	var last metav1.ManagedFieldsEntry
	for _, entry := range live.ManagedFields {
		if counts(entry) && !entry.Time.Before(last.Time) {
			last = entry
		}
	}
	return last.Manager
}
