package server

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/sorsa-gitops/sorsa/internal/api"
	"github.com/sorsa-gitops/sorsa/internal/pace"
)

// eventGap is the least time between two events, within which changes count as one.
const eventGap = 100 * time.Millisecond

// stream is a response that may last any time, so long as the client keeps reading.
type stream struct {
	w       http.ResponseWriter
	control *http.ResponseController
	started bool
}

func newStream(w http.ResponseWriter, mediaType string) *stream {
	w.Header().Set("Content-Type", mediaType)
	w.Header().Set("X-Accel-Buffering", "no") // asks nginx not to hold it back
	return &stream{w: w, control: http.NewResponseController(w)}
}

func (s *stream) Write(data []byte) (int, error) {
	s.started = true
	if err := s.control.SetWriteDeadline(time.Now().Add(writeTimeout)); err != nil {
		return 0, err
	}
	n, err := s.w.Write(data)
	if err != nil {
		return n, err
	}
	return n, s.control.Flush()
}

func (s *Server) change() api.Change {
	return api.Change{Sequence: s.config.Store.Journal().Sequence()}
}

// events says that something changed, and never what: a client reads again whatever
// it shows, so one that is slow or reconnects has missed nothing.
func (s *Server) events(w http.ResponseWriter, r *http.Request) error {
	out := newStream(w, api.EventsType)
	for open := r.Method != http.MethodHead; open; {
		changed, peerChanged := s.config.Store.Changed(), s.view.Changed()
		if r.URL.Query().Get("own") == "true" {
			peerChanged = nil
		}
		data, _ := json.Marshal(s.change()) // a number always encodes
		_, err := fmt.Fprintf(out, "data: %s\n\n", data)
		open = err == nil && s.awaitChange(out, r, changed, peerChanged)
	}
	return nil
}

// awaitChange reports whether the stream should go on. It ends when its token is revoked or its session is over.
func (s *Server) awaitChange(out io.Writer, r *http.Request, changed, peerChanged <-chan struct{}) bool {
	admitted := func() bool {
		_, err := s.admit(readers, r)
		return err == nil
	}
	if !pace.Sleep(r.Context(), eventGap) {
		return false
	}
	for {
		select {
		case <-changed:
			return admitted()
		case <-peerChanged:
			return admitted()
		case <-r.Context().Done():
			return false
		case <-time.After(api.Heartbeat):
			if _, err := io.WriteString(out, ":\n\n"); err != nil || !admitted() {
				return false
			}
		}
	}
}
