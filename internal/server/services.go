package server

import (
	"math"
	"net/http"
	"strings"
	"time"

	"github.com/sorsa-gitops/sorsa/internal/api"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
)

func (s *Server) services(r *http.Request) ([]api.Service, error) {
	project, when := r.URL.Query().Get("project"), r.URL.Query().Get("at")
	if when == "" {
		return s.config.Store.Statuses(project), nil
	}
	// The plus of a time zone that was not escaped arrives as a space.
	at, err := time.Parse(time.RFC3339, strings.ReplaceAll(when, " ", "+"))
	if err != nil {
		return nil, refuse(http.StatusBadRequest, "at must be a time such as 2026-01-05T10:00:00Z, not %q", when)
	}
	return s.config.Store.StatusesAt(project, at)
}

func keyOf(r *http.Request) manifest.Key {
	return manifest.Key{Project: r.PathValue("project"), Name: r.PathValue("name")}
}

func (s *Server) service(r *http.Request) (api.Service, error) {
	status, listed := s.config.Store.Status(keyOf(r))
	if !listed {
		return status, absence(s.config.Store.Service(keyOf(r)))
	}
	return status, nil
}

// absence says why a service is not listed.
func absence(service *state.Service) error {
	switch {
	case service.Fault != nil && len(service.Fault.Problems) > 0:
		return refuse(http.StatusNotFound, "service %s is not deployed, because it was rejected: %s", service.Key, service.Fault.Problems[0])
	case service.Presence == state.Deleted:
		return refuse(http.StatusNotFound, "service %s was deleted by commit %s; its history remains until it is pruned", service.Key, state.Short(service.Commit))
	case service.Presence == state.Released:
		return refuse(http.StatusNotFound, "service %s now belongs to another instance of sorsa", service.Key)
	default:
		return refuse(http.StatusNotFound, "there is no service %s", service.Key)
	}
}

func (s *Server) history(r *http.Request) ([]api.HistoryEntry, error) {
	limit, err := number(r, "limit", 0, math.MaxInt32)
	if err != nil {
		return nil, err
	}
	entries, err := s.config.Store.History(keyOf(r), limit)
	if err == nil && len(entries) == 0 && !s.config.Store.Service(keyOf(r)).Listed() {
		return nil, absence(s.config.Store.Service(keyOf(r)))
	}
	return entries, err
}

func (s *Server) moments(r *http.Request) ([]api.Moment, error) {
	limit, err := number(r, "limit", api.DefaultLimit, api.MaxLimit)
	if err != nil {
		return nil, err
	}
	// A service that has only ever been rejected has a history, and an empty timeline.
	if entries, err := s.config.Store.History(keyOf(r), 1); err != nil {
		return nil, err
	} else if len(entries) == 0 && !s.config.Store.Service(keyOf(r)).Listed() {
		return nil, absence(s.config.Store.Service(keyOf(r)))
	}
	return s.config.Store.Moments(keyOf(r), limit)
}

func (s *Server) canary(r *http.Request) (*api.Canary, error) {
	if service := s.config.Store.Service(keyOf(r)); !service.Listed() {
		return nil, absence(service)
	}
	report, err := s.config.Store.Canary(keyOf(r))
	if err == nil && report == nil {
		return nil, refuse(http.StatusNotFound, "the latest release of %s had no canary", keyOf(r))
	}
	return report, err
}

func (s *Server) content(r *http.Request) (*manifest.Service, error) {
	return s.config.Store.Content(r.PathValue("digest"))
}
