// Package testbed starts the real things that sorsa is tested against: a
// Kubernetes control plane, a Git server, and the built programs.
//
// Whatever is started lives as long as the [T] that started it. A test passes
// its *testing.T; a package shares one cluster through [Main]; and a program,
// such as the demo, gets its T from [Run].
//
//	var cluster *testbed.Cluster
//
//	func TestMain(m *testing.M) {
//		testbed.Main(m, func(t testbed.T) {
//			cluster = testbed.StartCluster(t, testbed.ClusterOptions{})
//			cluster.Install(t, testbed.Path("manifests/crd.yaml"))
//		})
//	}
package testbed

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"sync"
	"syscall"

	"github.com/sorsa-gitops/sorsa/internal/testenv"
)

// T is the part of testing.TB that the test bed uses.
type T interface {
	Helper()
	Context() context.Context
	TempDir() string
	Cleanup(func())
	Logf(format string, args ...any)
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
	Failed() bool
}

// Path returns the absolute form of a path in the checkout.
func Path(name string) string {
	return filepath.Join(testenv.Root(), name)
}

// Main is the body of a TestMain: it calls setup, runs the tests, stops what
// setup started, and exits.
func Main(m interface{ Run() int }, setup func(T)) {
	err := Run(context.Background(), func(t T) {
		setup(t)
		// Tests do not watch this context, so an interrupt must end them itself.
		signal.Reset(os.Interrupt, syscall.SIGTERM)
		if m.Run() != 0 {
			t.Errorf("tests failed")
		}
	})
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// Run calls body as if it were a test, runs its cleanups, and returns its
// failures. SIGINT and SIGTERM cancel the context of its T; what fails after
// that is an effect of the interruption, and is reported as context.Canceled.
func Run(ctx context.Context, body func(T)) error {
	interrupted, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	ctx, cancel := context.WithCancel(interrupted)
	s := &scope{ctx: ctx, interrupted: interrupted}
	untilGoexit(func() { body(s) })
	cancel()
	for cleanup := s.popCleanup(); cleanup != nil; cleanup = s.popCleanup() {
		untilGoexit(cleanup)
	}
	if len(s.failures) == 0 && s.cutShort {
		return context.Canceled
	}
	return errors.Join(s.failures...)
}

func untilGoexit(f func()) {
	var wg sync.WaitGroup
	wg.Go(f)
	wg.Wait()
}

// scope is a T outside a test.
type scope struct {
	ctx, interrupted context.Context

	mu       sync.Mutex
	cleanups []func()
	failures []error
	cutShort bool
}

func (s *scope) Helper()                  {}
func (s *scope) Context() context.Context { return s.ctx }

func (s *scope) TempDir() string {
	dir, err := os.MkdirTemp("", "sorsa-")
	Must(s, err)
	s.Cleanup(func() { Must(s, os.RemoveAll(dir)) })
	return dir
}

func (s *scope) Cleanup(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cleanups = append(s.cleanups, f)
}

func (s *scope) popCleanup() func() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.cleanups) == 0 {
		return nil
	}
	last := s.cleanups[len(s.cleanups)-1]
	s.cleanups = s.cleanups[:len(s.cleanups)-1]
	return last
}

func (s *scope) Logf(format string, args ...any) {
	fmt.Fprintln(os.Stderr, fmt.Sprintf(format, args...))
}

func (s *scope) Errorf(format string, args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.interrupted.Err() != nil {
		s.cutShort = true
		return
	}
	s.failures = append(s.failures, fmt.Errorf(format, args...))
}

func (s *scope) Fatalf(format string, args ...any) {
	s.Errorf(format, args...)
	runtime.Goexit()
}

func (s *scope) Failed() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.failures) > 0
}

// Must fails t if there is an error.
func Must(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}
