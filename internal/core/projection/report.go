package projection

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// maxDetail bounds each text that an operator can put into the journal.
const maxDetail = 2048

// Report returns what the operator says about the current revision of a service. It is
// nil unless the live resource is exactly the intent and the operator has caught up with it.
func (t Target) Report(service *state.Service, live *resource.AnkkaService) *state.Report {
	if !service.Deployed() || service.Refusal != "" || !t.Owns(live) || !caughtUp(live) {
		return nil
	}
	if intent, _ := t.Intent(service, live); !Matches(intent, live) {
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
	if status.Database != nil {
		report.Database = string(status.Database.Phase)
	}
	return report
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
	if !service.Deployed() || !t.Owns(live) {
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
	var last metav1.ManagedFieldsEntry
	for _, entry := range live.ManagedFields {
		if entry.Manager != FieldManager && entry.Subresource == "" && !entry.Time.Before(last.Time) {
			last = entry
		}
	}
	return last.Manager
}
