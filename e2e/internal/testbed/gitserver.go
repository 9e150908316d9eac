package testbed

import (
	"bytes"
	"cmp"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/cgi"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
)

// GitFault is a way for a Git server to fail.
type GitFault int

const (
	// GitHealthy is no fault.
	GitHealthy GitFault = iota
	// GitUnavailable answers every request with 503.
	GitUnavailable
	// GitHangs holds every request until the client gives up or the fault changes.
	GitHangs
)

// GitServerOptions vary a Git server.
type GitServerOptions struct {
	// Username and Password, if either is set, are required as basic auth.
	Username, Password string
	// Host is the address to listen on. The default is 127.0.0.1.
	Host string
}

// GitServer serves a Repo's remote with git http-backend. Repo.Push does not go
// through it, so a test can push during an outage.
type GitServer struct {
	// URL is the repository's URL, without credentials.
	URL string

	options GitServerOptions
	backend http.Handler

	mu           sync.Mutex
	fault        GitFault
	faultChanged chan struct{}
	requests     int
}

// Serve serves the repository over HTTP.
func (r *Repo) Serve(options GitServerOptions) *GitServer {
	r.t.Helper()
	git, err := exec.LookPath("git")
	Must(r.t, err)
	listener, err := net.Listen("tcp", net.JoinHostPort(cmp.Or(options.Host, "127.0.0.1"), "0"))
	Must(r.t, err)
	s := &GitServer{
		URL:          "http://" + listener.Addr().String() + "/" + filepath.Base(r.Remote),
		options:      options,
		faultChanged: make(chan struct{}),
		backend: &cgi.Handler{
			Path: git, Args: []string{"http-backend"}, Stderr: io.Discard, Logger: log.New(io.Discard, "", 0),
			Env: []string{
				"GIT_PROJECT_ROOT=" + filepath.Dir(r.Remote), "GIT_HTTP_EXPORT_ALL=1",
				"GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1",
			},
		},
	}
	server := &http.Server{Handler: http.HandlerFunc(s.serve)}
	go func() { _ = server.Serve(listener) }() // It returns when it is closed.
	r.t.Cleanup(func() { server.Close() })
	return s
}

// SetFault makes the server fail in some way, or recover.
func (s *GitServer) SetFault(fault GitFault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	close(s.faultChanged)
	s.fault, s.faultChanged = fault, make(chan struct{})
}

// MakePublic stops the server from asking for credentials.
func (s *GitServer) MakePublic() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.options.Username, s.options.Password = "", ""
}

// Requests returns how many requests have arrived, failed ones included.
func (s *GitServer) Requests() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.requests
}

func (s *GitServer) serve(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	s.requests++
	fault, faultChanged := s.fault, s.faultChanged
	s.mu.Unlock()

	// CGI cannot take a chunked body, which is how git sends a large one.
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	r.Body, r.ContentLength, r.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil

	if fault == GitHangs {
		select {
		case <-faultChanged:
		case <-r.Context().Done():
		}
	}
	switch {
	case fault != GitHealthy:
		http.Error(w, "unavailable", http.StatusServiceUnavailable)
	case !s.admits(r):
		w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
		http.Error(w, "wrong credentials", http.StatusUnauthorized)
	default:
		s.backend.ServeHTTP(w, r)
	}
}

func (s *GitServer) admits(r *http.Request) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	username, password, _ := r.BasicAuth()
	open := s.options.Username == "" && s.options.Password == ""
	return open || username == s.options.Username && password == s.options.Password
}
