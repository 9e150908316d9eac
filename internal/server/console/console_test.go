package console_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/sorsa-gitops/sorsa/internal/server/console"
)

func get(path, etag string) *httptest.ResponseRecorder {
	request, response := httptest.NewRequest(http.MethodGet, path, nil), httptest.NewRecorder()
	request.Header.Set("If-None-Match", etag)
	console.Handler().ServeHTTP(response, request)
	return response
}

func TestFilesCarryThePolicyAndAreSentOnlyWhenChanged(t *testing.T) {
	for path, mediaType := range map[string]string{
		"/": "text/html", "/services/shop/cart": "text/html", "/services": "text/html", "/commits/": "text/html", "/commits/abc1234": "text/html",
		"/assets/app.js": "text/javascript", "/assets/styles/base.css": "text/css", "/assets/icon.svg": "image/svg+xml",
	} {
		response := get(path, "")
		if got := response.Header().Get("Content-Type"); response.Code != http.StatusOK || !strings.HasPrefix(got, mediaType) {
			t.Errorf("%s: got %d %s, want 200 %s", path, response.Code, got, mediaType)
		}
		if policy := response.Header().Get("Content-Security-Policy"); !strings.HasPrefix(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
			t.Errorf("%s has the policy %q", path, policy)
		}
		if again := get(path, response.Header().Get("ETag")); again.Code != http.StatusNotModified {
			t.Errorf("%s: got %d for a copy that is current, want 304", path, again.Code)
		}
	}
}

func TestNothingElseIsServed(t *testing.T) {
	for _, path := range []string{"/assets/", "/assets/core", "/assets/absent.js", "/index.html", "/services/shop/cart/logs"} {
		if got := get(path, "").Code; got != http.StatusNotFound {
			t.Errorf("%s: got %d, want 404", path, got)
		}
	}
}
