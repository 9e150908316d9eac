package cluster

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sorsa-gitops/sorsa/internal/resource"
)

func TestTheCacheKeepsOnlyWhatTheControlPlaneReads(t *testing.T) {
	decode := func(object string) *resource.AnkkaService {
		_, decoded, err := eventsOf(`{"type":"ADDED","object":` + object + `}`).Decode()
		if err != nil {
			t.Fatal(err)
		}
		return decoded.(*resource.AnkkaService)
	}
	const pastTheLastYear = `"9999-12-31T23:59:59-01:00"`
	cached, err := pack(decode(`{"kind":"AnkkaService","metadata":{"name":"a","resourceVersion":"7","managedFields":[
		{"manager":"sorsa","fieldsV1":{"f:spec":{}}},{"manager":"kubectl-edit","fieldsV1":{"f:spec":{}}}]},
		"spec":{"image":"v1"},
		"status":{"lifecycle":"Ready","rollout":{"startedAt":` + pastTheLastYear + `},"conditions":[{"type":"Ready","status":"True","lastTransitionTime":` + pastTheLastYear + `}]}}`))
	if err != nil {
		t.Fatal(err)
	}
	want := decode(`{"metadata":{"name":"a","resourceVersion":"7","managedFields":[{"manager":"kubectl-edit"}]},
		"spec":{"image":"v1"},"status":{"lifecycle":"Ready","conditions":[{"type":"Ready","status":"True"}]}}`)
	if diff := cmp.Diff(want, cached.(*packed).unpack()); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}
