package cluster

import (
	"errors"
	"io"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/sorsa-gitops/sorsa/internal/resource"
)

func eventsOf(text string) events { return newEvents(io.NopCloser(strings.NewReader(text))) }

func TestAWatchGivesServicesThenItsEnd(t *testing.T) {
	stream := eventsOf(`{"type":"ADDED","object":{"metadata":{"name":"a"},"spec":{"image":"v1"},"status":{"lifecycle":"Ready"}}}
		{"object":{"metadata":{"name":"b"}},"type":"DELETED"}`)
	for _, want := range []string{"ADDED a v1 Ready", "DELETED b  "} {
		kind, object, err := stream.Decode()
		if err != nil {
			t.Fatal(err)
		}
		live := object.(*resource.AnkkaService)
		if got := strings.Join([]string{string(kind), live.Name, live.Spec.Image, string(live.Status.Lifecycle)}, " "); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	if _, _, err := stream.Decode(); !errors.Is(err, io.EOF) {
		t.Errorf("at the end, got %v", err)
	}
}

// An informer lists again only if it can tell why its watch failed.
func TestAWatchsErrorKeepsItsReason(t *testing.T) {
	kind, object, err := eventsOf(`{"type":"ERROR","object":{"kind":"Status","apiVersion":"v1","metadata":{},"status":"Failure",
		"message":"too old resource version","reason":"Expired","details":{"causes":[{"reason":"ResourceVersionTooLarge"}]},"code":410}}`).Decode()
	if kind != watch.Error || err != nil {
		t.Fatalf("got %s, %v", kind, err)
	}
	if err := apierrors.FromObject(object); !apierrors.IsResourceExpired(err) || !apierrors.HasStatusCause(err, metav1.CauseTypeResourceVersionTooLarge) {
		t.Errorf("got %#v", err)
	}
}

func TestAnEventThatCannotBeReadIsAnError(t *testing.T) {
	for _, text := range []string{
		`{"type":"MODIFIED","object":{"spec":{"image":1}}}`, `{"type":"MODIFIED","object":{"spec":`,
		`{"type":"RENAMED","object":{}}`, `{"message":"bad gateway"}`, `null`,
	} {
		if _, _, err := eventsOf(text).Decode(); err == nil || errors.Is(err, io.EOF) {
			t.Errorf("%s: got %v", text, err)
		}
	}
}
