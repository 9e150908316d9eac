package server_test

import (
	"io"
	"net/http"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sorsa-gitops/sorsa/internal/api"
	"github.com/sorsa-gitops/sorsa/internal/server"
	"github.com/sorsa-gitops/sorsa/internal/server/servertest"
)

func serve(t *testing.T, config server.Config) (*servertest.Plane, *api.Client) {
	t.Helper()
	plane := servertest.New(t)
	plane.Serve(config)
	return plane, must(api.NewClient(plane.URL, ""))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

type reply struct {
	code   int
	header http.Header
	body   string
}

// send makes a request with headers given as name, value, name, value.
func send(t *testing.T, plane *servertest.Plane, method, path string, headers ...string) reply {
	t.Helper()
	request := must(http.NewRequestWithContext(t.Context(), method, plane.URL+path, nil))
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	got := reply{code: response.StatusCode, header: response.Header}
	if response.Header.Get("Content-Type") != api.EventsType {
		got.body = string(must(io.ReadAll(response.Body)))
	}
	return got
}

func get(t *testing.T, plane *servertest.Plane, path string, headers ...string) reply {
	t.Helper()
	return send(t, plane, http.MethodGet, path, headers...)
}
