package server

import (
	"math"
	"net/http"
	"strings"

	"github.com/sorsa-gitops/sorsa/internal/api"
	"github.com/sorsa-gitops/sorsa/internal/core/advice"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/server/console"
	"github.com/sorsa-gitops/sorsa/internal/server/console/view"
	"github.com/sorsa-gitops/sorsa/internal/server/listing"
)

// The rows on a page of the fleet, and the services on a page of a commit, each of which brings its diff.
const (
	fleetPage  = 100
	commitPage = 50
)

// consoleRoutes serve the console of this same binary, and so may change with it.
// None of their answers grows with the fleet, because a browser asks again at every change.
func (s *Server) consoleRoutes() []route {
	c := consoleAPI{s, view.New(s.config.Store)}
	return []route{
		{"GET /api/v1/console/overview", readers, serveJSON(s, c.overview)},
		{"GET /api/v1/console/services", readers, serveJSON(s, c.fleet)},
		{"GET /api/v1/console/services/{project}/{name}", readers, serveJSON(s, c.service)},
		{"GET /api/v1/console/commits/{sha}", readers, serveJSON(s, c.commit)},
	}
}

// orPage gives a browser that was sent to an unknown address the console, which says so. Programs get next.
func (s *Server) orPage(next http.Handler) http.Handler {
	page := s.guard(visitors, console.Handler())
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet && strings.Contains(r.Header.Get("Accept"), "text/html") && !strings.HasPrefix(r.URL.Path, "/api/") {
			page.ServeHTTP(w, r)
		} else {
			next.ServeHTTP(w, r)
		}
	})
}

type consoleAPI struct {
	server *Server
	views  *view.Views
}

// overview is what every page shows. Its Problems are only the first of ProblemCount.
type overview struct {
	api.Status
	ProblemCount int                  `json:"problemCount"`
	Qualifiers   map[string]view.Some `json:"qualifiers"`
}

func (c consoleAPI) overview(r *http.Request) (overview, error) {
	status, err := c.server.status(r)
	all := status.Problems
	status.Problems = all[:min(len(all), view.Examples)]
	return overview{status, len(all), c.views.Qualifiers()}, err
}

func (c consoleAPI) fleet(r *http.Request) (view.Fleet, error) {
	query, err := pageQuery(r, fleetPage)
	if err != nil {
		return view.Fleet{}, err
	}
	return c.views.Fleet(query), nil
}

// serviceView has either a Service, or the reason for its Absence and the Problems behind that.
type serviceView struct {
	*view.Service
	Canary   *api.Canary        `json:"canary,omitempty"`
	Absence  string             `json:"absence,omitempty"`
	Problems []manifest.Problem `json:"problems,omitempty"`
	Next     advice.Step        `json:"next"`
}

func (c consoleAPI) service(r *http.Request) (serviceView, error) {
	store := c.server.config.Store
	if service := c.views.Service(keyOf(r)); service != nil {
		canary, err := store.Canary(keyOf(r))
		return serviceView{Service: service, Canary: canary, Next: advice.ForService(service.Status, store.Summary().Source)}, err
	}
	record := store.Service(keyOf(r))
	absent := serviceView{Absence: absence(record).Error()}
	if record.Fault != nil {
		absent.Problems, absent.Next = record.Fault.Problems, advice.ForProblems()
	}
	return absent, nil
}

// commitView is a commit whose services are replaced by one page of changes.
type commitView struct {
	Commit api.Commit  `json:"commit"`
	Next   advice.Step `json:"next"`
	view.Changes
}

func (c consoleAPI) commit(r *http.Request) (commitView, error) {
	query, err := pageQuery(r, commitPage)
	if err != nil {
		return commitView{}, err
	}
	commit, results, err := c.server.config.Store.CommitWithResults(r.PathValue("sha"))
	if err != nil {
		return commitView{}, err
	}
	changes, err := c.views.Changes(results, query)
	problems := commit.Problems[:min(len(commit.Problems), api.DefaultLimit)]
	described := c.server.describe(commit, []api.Result{}, problems)
	described.Waves = api.WavesOf(results)
	return commitView{described, c.views.Next(commit, results), changes}, err
}

func pageQuery(r *http.Request, size int) (listing.Query, error) {
	page, err := number(r, "page", 1, math.MaxInt32)
	values := r.URL.Query()
	return listing.Query{Search: values.Get("q"), Show: values.Get("show"), Project: values.Get("project"), Page: page, Size: size}, err
}
