package server_test

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/sorsa-gitops/sorsa/internal/api"
	"github.com/sorsa-gitops/sorsa/internal/server"
	"github.com/sorsa-gitops/sorsa/internal/server/servertest"
	"github.com/sorsa-gitops/sorsa/internal/statestore"
)

// events opens the stream, and returns a reader of each event's data that gives "" at its end.
func events(t *testing.T, plane *servertest.Plane, token string) func() string {
	request := must(http.NewRequestWithContext(t.Context(), http.MethodGet, plane.URL+"/api/v1/events", nil))
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { response.Body.Close() })
	lines := bufio.NewScanner(response.Body)
	return func() string {
		for lines.Scan() {
			if data, ok := strings.CutPrefix(lines.Text(), "data: "); ok {
				return data
			}
		}
		equal(t, "error at the end of the stream", fmt.Sprint(lines.Err()), "<nil>")
		return ""
	}
}

func TestEventsTellOfStoredAndLiveChanges(t *testing.T) {
	plane, _ := serve(t, server.Config{})
	next := events(t, plane, "")
	equal(t, "on connecting", next(), `{"sequence":1}`)
	plane.Push("a1", "Add", "shop/cart=cart:1")
	equal(t, "after a commit", next(), `{"sequence":2}`)
	plane.SetLive(func(live *statestore.Live) { live.GitProblem = "503" })
	equal(t, "after an outage", next(), `{"sequence":2}`)
	plane.Stop()
	equal(t, "after a stop", next(), "")
}

func TestEventsCoalesceAndLoseNoLastChange(t *testing.T) {
	plane, _ := serve(t, server.Config{})
	next := events(t, plane, "")
	next()
	const changes = 10000
	for i := range changes {
		plane.SetLive(func(live *statestore.Live) { live.Backlog = i })
	}
	plane.Push("a1", "Add", "shop/cart=cart:1")
	for seen := 1; next() != `{"sequence":2}`; seen++ {
		if seen > changes/100 {
			t.Fatalf("%d changes made over %d events", changes, seen)
		}
	}
}

func TestEventsEndWhenTheTokenIsReplaced(t *testing.T) {
	var token atomic.Value
	token.Store("first")
	plane, _ := serve(t, server.Config{Token: func() (string, error) { return token.Load().(string), nil }})
	next := events(t, plane, "first")
	equal(t, "on connecting", next(), `{"sequence":1}`)
	token.Store("second")
	plane.Push("a1", "Add", "shop/cart=cart:1")
	equal(t, "after a commit", next(), "")
}

func TestWatchEndsAsUnreachableWhenTheServerStops(t *testing.T) {
	plane, client := serve(t, server.Config{})
	err := client.Watch(t.Context(), func() error {
		plane.Stop()
		return nil
	})
	if !errors.Is(err, api.ErrUnreachable) {
		t.Errorf("Watch = %v, want ErrUnreachable", err)
	}
}

func TestVerifyNamesTheLastHashOrTheDamage(t *testing.T) {
	plane, client := serve(t, server.Config{})
	plane.Push("a1", "Add", "shop/cart=cart:1")
	var export bytes.Buffer
	if err := client.Export(t.Context(), &export); err != nil {
		t.Fatal(err)
	}
	result := must(client.Verify(t.Context()))
	if !result.Intact || result.Events != 2 || !strings.HasSuffix(export.String(), `"hash":"`+result.Hash+"\"}\n") {
		t.Errorf("Verify = %+v, of this journal:\n%s", result, &export)
	}
	plane.Tamper()
	equal(t, "tampered", must(client.Verify(t.Context())), &api.Verification{Events: 2, Damage: "journal is damaged: no event made view content/stray"})
}

func TestDownloadThatCannotStartIsAnError(t *testing.T) {
	plane, client := serve(t, server.Config{})
	if err := plane.Store.Journal().Close(); err != nil {
		t.Fatal(err)
	}
	equal(t, "backup", fmt.Sprint(client.Backup(t.Context(), io.Discard)), "journal is closed")
}
