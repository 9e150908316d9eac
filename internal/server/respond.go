package server

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"

	"github.com/sorsa-gitops/sorsa/internal/api"
	"github.com/sorsa-gitops/sorsa/internal/statestore"
)

// handler returns an error only while it has written nothing.
type handler func(http.ResponseWriter, *http.Request) error

func refuse(code int, format string, args ...any) error {
	return &api.Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// handle turns a handler's error into a response.
func (s *Server) handle(h handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		err := h(w, r)
		if err == nil {
			return
		}
		code := statusOf(err)
		switch code {
		case http.StatusUnauthorized:
			w.Header().Set("WWW-Authenticate", `Bearer realm="sorsa"`)
		case http.StatusInternalServerError:
			s.config.Logger.Error("request failed", "route", r.Pattern, "error", err)
		}
		writeJSON(w, code, api.Error{Message: err.Error(), Passed: api.IsPassed(err)})
	})
}

func statusOf(err error) int {
	switch refusal, ok := errors.AsType[*api.Error](err); {
	case ok:
		return refusal.Code
	case errors.Is(err, statestore.ErrNotFound):
		return http.StatusNotFound
	case errors.Is(err, statestore.ErrAmbiguous):
		return http.StatusBadRequest
	default:
		return http.StatusInternalServerError
	}
}

// serveJSON serves what read returns.
func serveJSON[T any](s *Server, read func(*http.Request) (T, error)) http.Handler {
	return s.handle(func(w http.ResponseWriter, r *http.Request) error {
		value, err := read(r)
		if err == nil {
			writeJSON(w, http.StatusOK, value)
		}
		return err
	})
}

func writeJSON[T any](w http.ResponseWriter, code int, value T) {
	w.Header().Set("Content-Type", api.JSONType)
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(value) // it fails only if the client has gone
}

// limited runs a handler if one of a limited number of places is free, and otherwise responds with 429.
func (s *Server) limited(places chan struct{}, what string, h handler) http.Handler {
	return s.handle(func(w http.ResponseWriter, r *http.Request) error {
		select {
		case places <- struct{}{}:
			defer func() { <-places }()
			return h(w, r)
		default:
			w.Header().Set("Retry-After", "5")
			return refuse(http.StatusTooManyRequests, "%d %s are running already: try again later", cap(places), what)
		}
	})
}

// number reads a query parameter that lies between 1 and highest, or returns fallback if it is absent.
func number(r *http.Request, name string, fallback, highest int) (int, error) {
	text := r.URL.Query().Get(name)
	if text == "" {
		return fallback, nil
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 || n > highest {
		return 0, refuse(http.StatusBadRequest, "%s must be a whole number from 1 to %d, not %q", name, highest, text)
	}
	return n, nil
}
