package server

import (
	"net/http"
	"strings"

	"github.com/sorsa-gitops/sorsa/internal/server/badge"
	"github.com/sorsa-gitops/sorsa/internal/server/console"
	"github.com/sorsa-gitops/sorsa/internal/server/signin"
)

// route is one pattern of http.ServeMux, and who may call it.
type route struct {
	pattern  string
	audience audience
	handler  http.Handler
}

func (s *Server) routes() []route {
	const service = "GET /api/v1/projects/{project}/services/{name}"
	pages, badgeReaders := console.Handler(), readers
	if s.config.PublicBadges {
		badgeReaders = anyone
	}
	return append(s.consoleRoutes(), []route{
		{"GET /api/v1/status", readers, serveJSON(s, s.status)},
		{"GET /api/v1/services", readers, serveJSON(s, s.services)},
		{service, readers, serveJSON(s, s.service)},
		{service + "/history", readers, serveJSON(s, s.history)},
		{service + "/canary", readers, serveJSON(s, s.canary)},
		{service + "/moments", readers, serveJSON(s, s.moments)},
		{"GET /api/v1/contents/{digest}", readers, serveJSON(s, s.content)},
		{"GET /api/v1/commits", readers, serveJSON(s, s.commits)},
		{"GET /api/v1/commits/{sha}", readers, serveJSON(s, s.commit)},
		{"GET /api/v1/grid", readers, serveJSON(s, s.grid)},
		{"GET /api/v1/cells", readers, http.HandlerFunc(s.cells)},
		{"GET /api/v1/events", readers, s.limited(s.streams, "event streams", s.events)},
		{"POST /api/v1/sync", syncers, s.handle(s.sync)},
		{"POST /api/v1/journal/verify", journalKeepers, s.scan(s.verify)},
		{"GET /api/v1/journal/export", journalKeepers, s.scan(s.export)},
		{"GET /api/v1/journal/backup", journalKeepers, s.scan(s.backup)},
		{"GET /metrics", readers, s.optional(s.config.Metrics, "metrics are not served here")},
		{"POST /hooks/{forge}", anyone, http.MaxBytesHandler(s.optional(s.config.Hooks, "webhooks are not set up here"), maxHookBytes)},
		{"GET /livez", anyone, s.handle(serving)},
		{"GET /healthz", anyone, s.handle(s.alive)},
		{"GET /readyz", anyone, s.handle(s.ready)},
		{"GET /badge/", badgeReaders, badge.Handler(s.config.Store)},
		{"GET /api/v1/session", visitors, serveJSON(s, s.session)},
		{"GET /auth/sign-in", visitors, s.ifSignIn(s.config.SignIn.Begin)},
		{"GET " + signin.CallbackPath, visitors, s.ifSignIn(s.config.SignIn.Finish)},
		{"POST /auth/sign-out", visitors, s.ifSignIn(s.config.SignIn.End)},
		{"GET /{$}", visitors, pages},
		{"GET /services", visitors, pages},
		{"GET /services/", visitors, pages},
		{"GET /commits", visitors, pages},
		{"GET /commits/", visitors, pages},
		{"GET /environments", visitors, pages},
		{"GET /environments/", visitors, pages},
		{"GET /assets/", visitors, pages},
	}...)
}

func (s *Server) handler() http.Handler {
	mux := http.NewServeMux()
	for _, route := range s.routes() {
		mux.Handle(route.pattern, s.guard(route.audience, route.handler))
	}
	mux.Handle("/", s.orPage(s.guard(members, s.handle(unrouted(mux)))))

	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// These are the strictest settings; the console and the badges replace what they must.
		header := w.Header()
		header.Set("Cache-Control", "no-store")
		header.Set("Content-Security-Policy", "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'")
		header.Set("Referrer-Policy", "no-referrer")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("X-Frame-Options", "DENY")
		mux.ServeHTTP(w, r)
	})
}

// unrouted responds with 404 or 405 as the mux would, but in JSON.
func unrouted(mux *http.ServeMux) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		for _, method := range []string{http.MethodGet, http.MethodPost} {
			other := r.Clone(r.Context())
			other.Method = method
			if _, pattern := mux.Handler(other); strings.HasPrefix(pattern, method) {
				w.Header().Set("Allow", method)
				return refuse(http.StatusMethodNotAllowed, "%s takes %s, not %s", r.URL.Path, method, r.Method)
			}
		}
		return refuse(http.StatusNotFound, "there is no route %s", r.URL.Path)
	}
}

// optional responds with 404 where a handler was not configured.
func (s *Server) optional(configured http.Handler, absence string) http.Handler {
	if configured != nil {
		return configured
	}
	return s.handle(func(http.ResponseWriter, *http.Request) error { return refuse(http.StatusNotFound, "%s", absence) })
}
