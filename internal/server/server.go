// Package server is the control plane's HTTP side: the API, the probes, and the
// rules on who gets in. It only reads the state store; the most a request can cause is a fetch.
package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"syscall"
	"time"

	"github.com/sorsa-gitops/sorsa/internal/secret"
	"github.com/sorsa-gitops/sorsa/internal/server/grid"
	"github.com/sorsa-gitops/sorsa/internal/server/signin"
	"github.com/sorsa-gitops/sorsa/internal/statestore"
)

// Config says what to serve, and to whom. Only Store and Listen are required.
type Config struct {
	Store *statestore.Store
	// Listen is a host and port. Any host but a loopback one needs Token, Tokens or SignIn.
	Listen string
	// TLS is nil for plain HTTP.
	TLS *tls.Config
	// PublicURL is the console's root as browsers see it, with no last slash.
	PublicURL string
	// Token returns the token that has every scope, and Tokens the named ones. Both are called for every request, so that they can change.
	Token  func() (string, error)
	Tokens func() ([]secret.Token, error)
	// SignIn lets people read through an identity provider.
	SignIn *signin.SignIn
	// Peers are the other control planes in the grid.
	Peers []grid.Peer
	// PublicBadges serves badges to anyone.
	PublicBadges bool
	// Sync prompts a fetch, and must not block.
	Sync func()
	// Contains reports whether the commit that a SHA, or the start of one, names is tip or an ancestor of it. It may be nil.
	Contains func(tip, sha string) bool
	// Hooks answers POST /hooks/{forge}. It gets anyone's requests, and must check their signatures.
	Hooks   http.Handler
	Metrics http.Handler
	Logger  *slog.Logger
}

// What one client may hold of the server.
const (
	headerTimeout = 10 * time.Second
	readTimeout   = 30 * time.Second
	// writeTimeout bounds a whole answer or, in a stream, each write.
	writeTimeout = time.Minute
	idleTimeout  = 2 * time.Minute
	// stopTimeout is how long requests in flight may delay a stop.
	stopTimeout = time.Second

	maxHeaderBytes = 64 << 10
	// maxHookBytes is the largest payload that GitHub sends. No other route reads a body.
	maxHookBytes = 25 << 20
	maxStreams   = 512
)

// Server is bound to its address from Listen until Serve returns.
type Server struct {
	config   Config
	listener net.Listener
	view     *grid.View
	// streams and scans hold a place for each event stream, and each pass over the whole journal.
	streams, scans chan struct{}
}

// Listen binds the address, so that a wrong one stops the program before anything else starts.
func Listen(config Config) (*Server, error) {
	config.Logger = cmp.Or(config.Logger, slog.New(slog.DiscardHandler))
	address, err := net.ResolveTCPAddr("tcp", config.Listen)
	if err != nil {
		return nil, fmt.Errorf("cannot listen on %q: %w; give --listen a host and port, such as 127.0.0.1:8080", config.Listen, err)
	}
	if _, err := config.tokens(); err != nil {
		return nil, err
	}
	if !config.guarded() && !address.IP.IsLoopback() {
		return nil, fmt.Errorf("other machines can reach %q, so it needs a token: give --token-file, --tokens-file or --oidc-issuer, or --listen on 127.0.0.1", config.Listen)
	}
	listener, err := net.ListenTCP("tcp", address)
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("%s is already in use: stop the program that has it, or choose another address with --listen", config.Listen)
	} else if err != nil {
		return nil, err
	}
	return &Server{
		config: config, listener: listener, view: grid.New(config.Store, config.Peers, config.Logger),
		streams: make(chan struct{}, maxStreams), scans: make(chan struct{}, 2),
	}, nil
}

// Addr returns the bound address, with the port that the system chose if Listen asked for 0.
func (s *Server) Addr() net.Addr { return s.listener.Addr() }

// Serve follows the peers and answers requests until ctx ends, and then returns nil.
func (s *Server) Serve(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	var following sync.WaitGroup
	defer following.Wait()
	defer stop()
	following.Go(func() { s.view.Follow(ctx) })

	server := &http.Server{
		Handler:           s.handler(),
		TLSConfig:         s.config.TLS,
		BaseContext:       func(net.Listener) context.Context { return ctx }, // so that streams end with it
		ReadHeaderTimeout: headerTimeout,
		ReadTimeout:       readTimeout,
		WriteTimeout:      writeTimeout,
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    maxHeaderBytes,
		ErrorLog:          slog.NewLogLogger(s.config.Logger.Handler(), slog.LevelWarn),
	}
	defer server.Close()
	failed := make(chan error, 1)
	go func() {
		if s.config.TLS != nil {
			failed <- server.ServeTLS(s.listener, "", "")
		} else {
			failed <- server.Serve(s.listener)
		}
	}()
	select {
	case err := <-failed:
		return fmt.Errorf("serve on %s: %w", s.Addr(), err)
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopTimeout)
	defer cancel()
	_ = server.Shutdown(grace) // Close cuts off whoever is left
	<-failed
	return nil
}
