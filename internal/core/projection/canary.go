package projection

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sorsa-gitops/sorsa/internal/core/canary"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/podtemplate"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// besideStable is Intent for a service whose canary runs. The spec and the marks are the stable's, so
// that a journal which takes the resource for what is released loses the canary, and nothing else.
func (t Target) besideStable(service *state.Service, live *resource.AnkkaService) (intent *resource.AnkkaService, lacking []string) {
	intent, lacking = t.Intent(service.AsStable(), live)
	c := service.Canary
	if c.Until.IsZero() {
		return intent, lacking
	}
	spec, canaryLacks := t.specOf(service)
	// The canary takes these from the stable. They are left out, so that an emergency pause need change only one field.
	spec.Paused, spec.Exposed, spec.CustomHostnames = false, false, nil
	if live != nil && equivalentEnv(spec.Env, live.Spec.Env) {
		spec.Env = live.Spec.Env // as it will be once promoted
	}
	intent.Spec.Canary = &resource.Canary{Digest: c.Digest, Commit: service.Commit, Weight: c.Weight, Until: &metav1.Time{Time: c.Until}, Spec: spec}
	return intent, append(lacking, canaryLacks...)
}

// ofCanary turns the report on a stable into one on the generation that is tried beside it, which is neither Ready nor Failed.
func ofCanary(report *state.Report) {
	switch report.Lifecycle {
	case state.Ready, state.UpdateInProgress:
		report.Lifecycle, report.Detail = state.UpdateInProgress, ""
	case state.Failed:
		report.Lifecycle = state.Unavailable
	}
	if report.Detail != "" {
		report.Detail = "the stable: " + report.Detail
	}
}

// pastStable reports whether the resource has gone beyond the stable of the journal's canary, as it has if the journal is an old copy.
func (a *adoption) pastStable() bool {
	stable := a.Service.AsStable()
	differs := a.marks[AnnotationDigest] != stable.Content().Digest || int64(a.spec.Restarts) != stable.Restarts
	return a.Service.CanaryRuns() && (a.spec.Generation > stable.Generation || a.spec.Generation == stable.Generation && differs)
}

// atStable reports whether the resource is the stable of the journal's canary, or only lacks the write that makes it so.
func (a *adoption) atStable() bool {
	return a.Service.CanaryRuns() && !a.pastStable() && (a.spec.Generation == a.Service.Canary.Beside.Generation || a.awaitsWrite())
}

// Sight is what a resource shows of a running canary.
type Sight struct {
	// Verdict ends the canary for a Reason, if it is set. Otherwise Reason is why the step is not in force, or "" if it is.
	Verdict canary.Verdict
	Reason  string
	// MayServe says that the canary has started, or that there is now a stable for it to start beside.
	MayServe bool
	// Status names the pods to ask Prometheus about. It is nil if there are none.
	Status *resource.CanaryStatus
}

// SeeCanary reads a resource, which may be nil, for a service whose canary runs.
func (t Target) SeeCanary(service *state.Service, live *resource.AnkkaService) Sight {
	c := service.Canary
	sight := Sight{MayServe: !c.Until.IsZero()}
	cannot := canary.Skipped
	if c.Rules.RequireProof {
		cannot = canary.Failed
	}
	intent, _ := t.Intent(service, live)
	if !t.Owns(live) || !caughtUp(live) || !holds(service, withReleaseMarksOf(live, intent), live) {
		sight.Reason = cmp.Or(service.Blocked, "waiting for the operator's report")
		return sight
	}
	status := live.Status.Canary
	down, known := state.Lifecycle(live.Status.Lifecycle).Health()
	switch {
	case !sight.MayServe && t.samePods(service):
		sight.Verdict, sight.Reason = canary.Skipped, "the change replaces no pod"
	case c.Rules.Gateway != "" && !service.State.Exposed:
		sight.Verdict, sight.Reason = cannot, "the gateway counts nothing for a service that is not exposed"
	case !sight.MayServe && (down || !known && live.Status.ReadyInstances == 0):
		sight.Verdict, sight.Reason = canary.Skipped, "the stable is down"
	case !sight.MayServe && !known:
		sight.Reason = "waiting for the stable's own rollout"
	case !sight.MayServe && slices.Contains(t.Schema.lacks(resource.Spec{Canary: &resource.Canary{}}), "spec.canary"):
		sight.Verdict, sight.Reason = canary.Failed, "the installed CRD has no spec.canary: install sorsa's CRD and operator, or remove release.canary"
	case !sight.MayServe:
		sight.MayServe, sight.Reason = true, "starting"
	case status == nil:
		sight.Verdict, sight.Reason = canary.Failed, "the operator cannot run a canary: use this release of sorsa-operator, or remove release.canary"
	case !status.Describes(intent.Spec.Canary):
		sight.Reason = "waiting for the operator's report"
	case status.State == resource.CanaryFailed:
		sight.Verdict, sight.Reason = canary.Failed, clip(status.Detail)
	case status.State == resource.CanaryImpossible:
		sight.Verdict, sight.Reason = cannot, clip(status.Detail)
	default:
		if status.State != resource.CanaryServing {
			sight.Reason = clip(cmp.Or(status.Detail, "waiting for its pods"))
		}
		if len(status.Pods) > 0 {
			sight.Status = status
		}
	}
	return sight
}

// samePods reports whether a service's canary would have the very pods that its stable has.
func (t Target) samePods(service *state.Service) bool {
	id := func(version *state.Service) string {
		spec, _ := t.specOf(version)
		// The platform's images only have to be the same each time.
		template, _ := podtemplate.For(service.Key.Name, &spec, podtemplate.Platform{SidecarImage: "-", RunnerImage: "-"})
		return podtemplate.ID(&template)
	}
	tried := id(service)
	return tried != "" && tried == id(service.AsStable())
}

func (s Schema) lacks(spec resource.Spec) []string { return s.fit(&spec) }
