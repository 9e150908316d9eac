package projection

import (
	"strings"
	"testing"
	"time"

	apiextensions "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/sorsa-gitops/sorsa/internal/core/canary"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

func TestACanaryThatTheCRDHasNoRoomForFailsBeforeItIsWritten(t *testing.T) {
	service := deployed(t, `{image: "a:2"}`)
	service.Generation, service.Stable = 2, deployed(t, `{image: "a:1"}`).Asked
	service.Canary = &state.Canary{Rules: &manifest.Canary{}, Beside: state.Beside{Generation: 1}}
	ankkas := parse[apiextensions.JSONSchemaProps](t, `{properties: {projectId: {}, serviceName: {}, generation: {}, image: {}}}`)
	target := Target{Owner: "us", Schema: compile(&ankkas)}
	live, _ := target.Intent(service, nil)
	live.Status = resource.Status{Generation: 1, Lifecycle: resource.LifecycleReady}

	sight := target.SeeCanary(service, live)
	if live.Spec.Image != "a:1" || live.Spec.Canary != nil || sight.Verdict != canary.Failed || !strings.Contains(sight.Reason, "no spec.canary") {
		t.Errorf("got %+v for the spec %+v", sight, live.Spec)
	}
}

func TestAnEmergencyPauseOfTheStableAloneGivesTheIntent(t *testing.T) {
	service := deployed(t, `{image: "a:2"}`)
	service.Generation, service.Stable = 2, deployed(t, `{image: "a:1"}`).Asked
	service.Canary = &state.Canary{Beside: state.Beside{Generation: 1}, Until: time.Unix(1, 0)}
	live, _ := target.Intent(service, nil)
	live.Spec.Paused, service.Override = true, state.OverridePaused
	if intent, _ := target.Intent(service, live); live.Spec.Canary == nil || !Matches(intent, live) {
		t.Errorf("the intent is %+v", intent.Spec)
	}
}
