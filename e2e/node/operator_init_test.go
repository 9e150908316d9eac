//go:build node

package node

import (
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
	"github.com/sorsa-gitops/sorsa/e2e/internal/testnode"
	"github.com/sorsa-gitops/sorsa/internal/api"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
)

// oracle is what init steps ask for their outcome, so it sees every attempt.
type oracle struct {
	url string

	mu       sync.Mutex
	attempts []string
}

// startOracle answers each attempt with the next handler. Once those run out, attempts succeed.
func (s shop) startOracle(outcomes ...http.HandlerFunc) *oracle {
	s.t.Helper()
	listener, err := net.Listen("tcp", testnode.HostIP+":0")
	testbed.Must(s.t, err)
	o := &oracle{url: "http://" + listener.Addr().String()}
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		o.mu.Lock()
		n := len(o.attempts)
		o.attempts = append(o.attempts, strings.TrimPrefix(r.URL.Path, "/"))
		o.mu.Unlock()
		if n < len(outcomes) {
			outcomes[n](w, r)
		}
	})}
	go func() { _ = server.Serve(listener) }() // It returns when it is closed.
	s.t.Cleanup(func() { server.Close() })
	return o
}

func hang(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

// until lets an attempt succeed when a channel is closed.
func until(release <-chan struct{}) http.HandlerFunc {
	return func(_ http.ResponseWriter, r *http.Request) {
		select {
		case <-release:
		case <-r.Context().Done():
		}
	}
}

func refuse(w http.ResponseWriter, _ *http.Request) {
	w.WriteHeader(http.StatusConflict)
	fmt.Fprint(w, "the table is locked")
}

func (o *oracle) step(name, limits string) string {
	return fmt.Sprintf("- {name: %s, command: [workload, ask, %q], %s}", name, o.url+"/"+name, limits)
}

func (s shop) expectAttempts(o *oracle, want ...string) {
	s.t.Helper()
	o.mu.Lock()
	defer o.mu.Unlock()
	if !slices.Equal(o.attempts, want) {
		s.t.Errorf("got the attempts %q, want %q", o.attempts, want)
	}
}

func (s shop) awaitAttempts(o *oracle, count int) {
	s.t.Helper()
	testbed.Eventually(s.t, fmt.Sprint(count, " attempts"), func() error {
		o.mu.Lock()
		defer o.mu.Unlock()
		if len(o.attempts) < count {
			return fmt.Errorf("got %q", o.attempts)
		}
		return nil
	})
}

func (s shop) awaitField(kind, path string, accept func(string) bool) {
	s.t.Helper()
	testbed.Eventually(s.t, path, func() error {
		if got := s.kubectl("get", kind, "--output=jsonpath={.items[*]"+path+"}"); !accept(got) {
			return fmt.Errorf("it is %q", got)
		}
		return nil
	})
}

func (s shop) awaitSteps(want string) {
	s.t.Helper()
	s.awaitField("asvc", ".status.init[*].state", func(got string) bool { return got == want })
}

func testInitStepsRunInOrder(s shop) {
	release := make(chan struct{})
	o := s.startOracle(hang, refuse, func(http.ResponseWriter, *http.Request) {}, until(release))
	s.deploy("one", "init:", o.step("migrate", "timeout: 5s, retries: 2"), o.step("seed", "retries: 0"), o.step("warm", "timeout: 1m"))
	sha := s.Push("Deploy the cart")
	s.Start()

	s.awaitSteps("complete running pending")
	s.awaitAnswers()
	close(release)
	s.Verdict(sha, state.Succeeded)
	s.awaitSteps("complete complete complete")
	s.awaitAnswers("one")
	s.expectAttempts(o, "migrate", "migrate", "migrate", "seed", "warm")
	if log := s.kubectl("logs", "deployment/cart", "--container=migrate"); !strings.Contains(log, "attempt 1 of 3: timed out after 5s") {
		s.t.Errorf("got the log %q, want the timeout in it", log)
	}
}

func testAnExhaustedStepFailsTheRollout(s shop) {
	s.node.Apply(s.t, fmt.Sprintf(`
apiVersion: v1
kind: Namespace
metadata: {name: %s, labels: {app.kubernetes.io/managed-by: ankka}}
---
apiVersion: v1
kind: Secret
metadata: {name: api, namespace: %[1]s}
stringData: {token: not-for-the-status}`, s.namespace))
	o := s.startOracle(refuse, refuse)
	s.deploy("one", "env: [{name: TOKEN, secretKeyRef: {name: api, key: token}}]",
		"init:", o.step("migrate", "retries: 1"), o.step("seed", "retries: 0"))
	sha := s.Push("Deploy the cart")
	s.Start().Verdict(sha, state.Failure)

	const want = "init step migrate failed: attempt 2 of 2: exit status 1; last output: the table is locked, with token [redacted]"
	s.Service(cart, "names the step", func(service *api.Service) bool {
		return service.Lifecycle == state.Failed && strings.Contains(service.Detail, want)
	})
	// The kubelet restarts the container, and that must not bring more attempts.
	s.awaitField("pods", ".status.initContainerStatuses[1].restartCount", func(got string) bool { return got >= "2" })
	s.awaitSteps("failed pending")
	s.expectAttempts(o, "migrate", "migrate")
}
