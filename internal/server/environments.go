package server

import (
	"encoding/json"
	"net/http"
	"strconv"

	"github.com/sorsa-gitops/sorsa/internal/api"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
)

func (s *Server) grid(r *http.Request) (api.Grid, error) {
	size, err := number(r, "limit", 0, api.MaxLimit)
	if err != nil {
		return api.Grid{}, err
	}
	query, err := pageQuery(r, size)
	if err != nil {
		return api.Grid{}, err
	}
	live := s.config.Store.Live()
	own := api.Brief{Git: gitStatus(live), Stalled: live.Stalled}
	s.config.Store.Read(func(now *state.State) { own.Source, own.Head = now.Source, now.Head })
	result, err := s.view.Grid(own, query)
	if err != nil {
		return result, refuse(http.StatusBadRequest, "%v", err)
	}
	return result, nil
}

// cells serves this control plane's own part of the grid to its peers.
func (s *Server) cells(w http.ResponseWriter, r *http.Request) {
	values := r.URL.Query()
	version, _ := strconv.ParseUint(values.Get("version"), 10, 64) // 0 asks for all
	header, entries := s.view.Own(api.Cursor{Instance: values.Get("instance"), Version: version})
	w.Header().Set("Content-Type", api.LinesType)
	out := json.NewEncoder(w)
	// Encoding fails only if the client has gone.
	for i, err := 0, out.Encode(header); i < len(entries) && err == nil; i++ {
		err = out.Encode(entries[i])
	}
}
