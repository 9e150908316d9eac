package servertest

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sorsa-gitops/sorsa/internal/api"
	"github.com/sorsa-gitops/sorsa/internal/testenv"
)

// Route is a row of the manual's tables of routes.
type Route struct {
	Pattern string
	// Scope is empty for a route that needs none.
	Scope api.Scope
}

var routeRow = regexp.MustCompile("(?m)^\\| `((?:GET|POST) /[^`…]*)…?` \\| (?:`(\\w+)`|None) \\|")

// Routes returns the routes that the manual lists. A test keeps them equal to those that are served.
func Routes(t testing.TB) (routes []Route) {
	manual, err := os.ReadFile(filepath.Join(testenv.Root(), "docs", "reference", "api.md"))
	if err != nil {
		t.Fatal(err)
	}
	for _, row := range routeRow.FindAllStringSubmatch(string(manual), -1) {
		routes = append(routes, Route{row[1], api.Scope(row[2])})
	}
	return routes
}

var wildcard = regexp.MustCompile(`\{\w+\}`)

// CheckScopes calls every route with some headers, and fails unless exactly those that the manual gives to the scopes let it in.
// The others must answer with refusal.
func CheckScopes(t testing.TB, url string, header http.Header, scopes []api.Scope, refusal int) {
	t.Helper()
	for _, route := range Routes(t) {
		method, path, _ := strings.Cut(wildcard.ReplaceAllString(route.Pattern, "x"), " ")
		switch {
		case path == "/auth/sign-out":
			defer checkRoute(t, route, method, url+path, header, 0) // last, since it ends the session
		case route.Scope == "" || slices.Contains(scopes, route.Scope):
			checkRoute(t, route, method, url+path, header, 0)
		default:
			checkRoute(t, route, method, url+path, header, refusal)
		}
	}
}

// checkRoute takes a refusal of 0 to mean that the request must be let in.
func checkRoute(t testing.TB, route Route, method, url string, header http.Header, refusal int) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, url, nil)
	if err != nil {
		t.Fatal(err)
	}
	request.Header = header.Clone()
	response, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	got := response.StatusCode
	admitted := got != http.StatusUnauthorized && got != http.StatusForbidden && got < http.StatusInternalServerError
	if refusal == 0 && !admitted || refusal != 0 && got != refusal {
		t.Errorf("%s, whose scope is %q, answered %d", route.Pattern, route.Scope, got)
	}
}
