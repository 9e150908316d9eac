package cluster

import (
	"encoding/json"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sorsa-gitops/sorsa/internal/resource"
)

func TestTheCacheKeepsOnlyWhatTheControlPlaneReads(t *testing.T) {
	decode := func(object string) (live *resource.AnkkaService) {
		if err := json.Unmarshal([]byte(object), &live); err != nil {
			t.Fatal(err)
		}
		return live
	}
	cached, err := trim(decode(`{"kind":"AnkkaService","metadata":{"name":"a","resourceVersion":"7","managedFields":[
		{"manager":"sorsa","fieldsV1":{"f:spec":{}}},{"manager":"kubectl-edit","fieldsV1":{"f:spec":{}}},
		{"manager":"operator","subresource":"status","fieldsV1":{"f:status":{}}}]},
		"spec":{"image":"v1"},
		"status":{"lifecycle":"Ready","rollout":{"template":"t"},"conditions":[{"type":"Ready","status":"True"}]}}`))
	if err != nil {
		t.Fatal(err)
	}
	want := decode(`{"metadata":{"name":"a","resourceVersion":"7","managedFields":[{"manager":"kubectl-edit"},{"manager":"operator","subresource":"status"}]},
		"spec":{"image":"v1"},"status":{"lifecycle":"Ready","conditions":[{"type":"Ready","status":"True"}]}}`)
	if diff := cmp.Diff(want, cached); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}
