package api

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func clientOf(t *testing.T, prefix string, handler http.HandlerFunc) *Client {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	client, err := NewClient(server.URL+prefix, "secret")
	if err != nil {
		t.Fatal(err)
	}
	return client
}

func TestBadURLsAreRefusedWithoutRepeatingAPassword(t *testing.T) {
	for _, server := range []string{
		"", "localhost:8080", "127.0.0.1:8080", "ftp://example.com", "http://",
		"http://example.com?", "http://example.com?token=hunter2", "http://example.com#hunter2", "http://user:hunter2@example.com",
	} {
		if _, err := NewClient(server, ""); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("NewClient(%q) = %v", server, err)
		}
	}
}

func TestServerMayLieUnderAPath(t *testing.T) {
	client := clientOf(t, "/sorsa/", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", JSONType)
		fmt.Fprintf(w, `{"head": %q}`, r.URL.Path+" "+r.Header.Get("Authorization"))
	})
	if status, err := client.Status(t.Context()); err != nil || status.Head != "/sorsa/api/v1/status Bearer secret" {
		t.Errorf("Status = %+v, %v", status, err)
	}
}

func TestAnswersAreSortedByWhatTheCallerCanDo(t *testing.T) {
	for _, c := range []struct {
		code              int
		mediaType, body   string
		want              string
		passing, notFound bool
	}{
		{404, JSONType, `{"error": "no such commit"}`, "no such commit", false, true},
		{404, "text/html", "<h1>Not Found</h1>", "does not answer as sorsa does (404", false, false},
		{200, "text/html", "<h1>Sign in</h1>", "does not answer as sorsa does (200", false, false},
		{200, JSONType, "[1]", "does not answer as sorsa does", false, false},
		{200, JSONType, "null", "does not answer as sorsa does", false, false},
		{302, "text/html", "", "does not answer as sorsa does (302", false, false},
		{502, "text/html", "<h1>Bad Gateway</h1>", "502 Bad Gateway", true, false},
		{503, JSONType, `{"error": "on standby"}`, "on standby", true, false},
		{429, JSONType, `{"error": "too many streams"}`, "too many streams", true, false},
	} {
		client := clientOf(t, "", func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", c.mediaType)
			w.Header().Set("Location", "/sign-in")
			w.WriteHeader(c.code)
			fmt.Fprint(w, c.body)
		})
		_, err := client.Commit(t.Context(), "abcd")
		if err == nil || !strings.Contains(err.Error(), c.want) || errors.Is(err, ErrUnreachable) != c.passing || IsNotFound(err) != c.notFound {
			t.Errorf("%d %s: got %v, want %+v", c.code, c.body, err, c)
		}
	}
}

func TestDownloadThatIsCutOffFails(t *testing.T) {
	client := clientOf(t, "", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", BackupType)
		fmt.Fprint(w, "the start")
		w.(http.Flusher).Flush()
		panic(http.ErrAbortHandler)
	})
	if err := client.Backup(t.Context(), io.Discard); err == nil || !strings.Contains(err.Error(), "broke off") {
		t.Errorf("Backup = %v", err)
	}
}
