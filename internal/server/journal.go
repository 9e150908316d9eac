package server

import (
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/sorsa-gitops/sorsa/internal/api"
	"github.com/sorsa-gitops/sorsa/internal/statestore"
	"github.com/sorsa-gitops/sorsa/journal"
)

// Verify checks a journal. Damage is a result; an error means that the check could not be made.
func Verify(j *journal.Journal) (*api.Verification, error) {
	events, err := statestore.Verify(j)
	result := &api.Verification{Events: events, Intact: err == nil}
	if errors.Is(err, journal.ErrCorrupt) {
		result.Damage = err.Error()
		return result, nil
	}
	if err != nil || events == 0 {
		return result, err
	}
	return result, j.Read(func(snapshot *journal.Snapshot) error {
		pruned, err := snapshot.Pruned()
		if err != nil {
			return err
		}
		result.Pruned = journal.Link{Sequence: pruned.Through, Hash: pruned.Hash}
		if result.Lost, err = statestore.LostEvents(snapshot); err != nil {
			return err
		}
		return snapshot.Events(events, func(event journal.Event) error {
			if event.Sequence == events {
				result.Hash = event.Hash
			}
			return nil
		})
	})
}

// scan runs a handler that reads the whole journal, and so may take long to start its response.
func (s *Server) scan(h handler) http.Handler {
	return s.limited(s.scans, "passes over the journal", func(w http.ResponseWriter, r *http.Request) error {
		if err := http.NewResponseController(w).SetWriteDeadline(time.Time{}); err != nil {
			return err
		}
		return h(w, r)
	})
}

func (s *Server) verify(w http.ResponseWriter, _ *http.Request) error {
	result, err := Verify(s.config.Store.Journal())
	if err == nil {
		writeJSON(w, http.StatusOK, result)
	}
	return err
}

func (s *Server) export(w http.ResponseWriter, r *http.Request) error {
	return s.download(w, r, api.ExportType, (*journal.Snapshot).Export)
}

func (s *Server) backup(w http.ResponseWriter, r *http.Request) error {
	return s.download(w, r, api.BackupType, (*journal.Snapshot).Backup)
}

func (s *Server) download(w http.ResponseWriter, r *http.Request, mediaType string, write func(*journal.Snapshot, io.Writer) error) error {
	out := newStream(w, mediaType)
	err := s.config.Store.Journal().Read(func(snapshot *journal.Snapshot) error { return write(snapshot, out) })
	if err == nil || !out.started {
		return err
	}
	// The 200 has been sent, so breaking the connection is the only way to tell the client that the download is incomplete.
	s.config.Logger.Warn("answer cut short", "route", r.Pattern, "error", err)
	panic(http.ErrAbortHandler)
}
