package manifest

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestAnEmptyValueIsNoDefault(t *testing.T) {
	service := DefaultService()
	service.Env = []EnvVar{{Name: "A"}, {Name: "B", SecretKeyRef: &SecretKeyRef{Name: "s", Key: "k"}}}
	const canonical = `{"name":"cart","project":"shop","service":{"env":[{"name":"A","value":""},{"name":"B","secretKeyRef":{"key":"k","name":"s"}}]}}`
	if got := string(Canonical(Key{Project: "shop", Name: "cart"}, service)); got != canonical {
		t.Errorf("hashed as %s", got)
	}
	written, err := json.Marshal(service)
	if err != nil || !strings.Contains(string(written), `[{"name":"A","value":""},{"name":"B","secretKeyRef":{"name":"s","key":"k"}}]`) {
		t.Errorf("written as %s, %v", written, err)
	}
}
