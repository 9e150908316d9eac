//go:build node

package node

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/sorsa-gitops/sorsa/e2e/internal/rig"
	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
	"github.com/sorsa-gitops/sorsa/internal/api"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
)

// container returns the descriptor of a plain image. It requests no CPU, so any number fit the node.
func container(name, tag string, more ...string) string {
	return rig.Descriptor(name, workloadImage+tag, append(more, "hosting: container", "stopTimeout: 1s")...)
}

func (s shop) deployContainer(tag string, more ...string) {
	s.t.Helper()
	s.Repo.Write(rig.File(cart), container("cart", tag, more...))
}

// get asks a service through its Service, and waits until that has an answer.
func (s shop) get(service, path string) (answer string) {
	s.t.Helper()
	ip := s.kubectl("get", "service", service, "--output=jsonpath={.spec.clusterIP}")
	testbed.Eventually(s.t, "an answer from "+service, func() (err error) {
		answer, err = call(ip, path)
		return err
	})
	return answer
}

// awaitOnlyPods waits until the project's services have a number of pods, counting those that are stopping.
func (s shop) awaitOnlyPods(count int) {
	s.t.Helper()
	testbed.Eventually(s.t, fmt.Sprint(count, " pods"), func() error {
		pods := strings.Fields(s.kubectl("get", "pods", "--selector=app.kubernetes.io/managed-by=ankka", "--output=name"))
		if len(pods) != count {
			return fmt.Errorf("there are %v", pods)
		}
		return nil
	})
}

func testAGRPCProbeDecidesReadiness(s shop) {
	s.deployContainer("one", "port: 9000", "readiness: {grpc: true, port: 9090, period: 1s}", "security: {restricted: true, readOnly: true}")
	sha := s.Push("Deploy the cart")
	s.Start().Verdict(sha, state.Succeeded)

	// Its ports stay open, so only a probe that reads the answer can notice.
	s.get("cart", "/sicken")
	s.Service(cart, "is not ready", func(service *api.Service) bool { return service.Lifecycle == state.Unavailable })
	s.awaitAnswers()
}

func testAConfigFileRollsAndRollsBack(s shop) {
	const path = "/etc/cart/app.yaml"
	deploy := func(tag, content string) {
		s.Repo.Write("files/cart.yaml", content)
		s.deployContainer(tag, "port: 9000", "files: {"+path+": {from: files/cart.yaml}}", "rollout: {failureThreshold: 1}")
	}
	// expectNewPod fails unless one pod is left, which is not the last one, and has some content in the file.
	var last []string
	expectNewPod := func(content string) {
		s.t.Helper()
		s.awaitOnlyPods(1)
		pods := strings.Fields(s.kubectl("get", "pods", "--output=name"))
		if got := s.get("cart", path); got != content || slices.Equal(pods, last) {
			s.t.Fatalf("got %q from %v, after %v; want %q from a new pod", got, pods, last, content)
		}
		last = pods
	}
	deploy("one", "limit: 1\n")
	sha := s.Push("Deploy the cart")
	s.Start().Verdict(sha, state.Succeeded)
	expectNewPod("limit: 1\n")

	deploy("one", "limit: 2\n")
	s.Succeed("Change only the file")
	expectNewPod("limit: 2\n")

	s.shell("sorsa services rollback shop/cart --push; sorsa wait HEAD")
	expectNewPod("limit: 1\n")

	deploy("broken", "limit: 3\n")
	s.Verdict(s.Push("Change the file, with a build that crashes"), state.Failure)
	s.Ready(cart, 5)
	s.kubectl("delete", last[0])
	expectNewPod("limit: 1\n")
}

func testASealedValueReachesOnlyItsSecret(s shop) {
	const marker = "marker-0f7c41d9b2e85a36"
	s.Repo.Write("sorsa.yaml", "sealTo: "+s.sealTo)
	s.deployContainer("one", "port: 9000")
	first := s.Push("Deploy the cart")
	s.Start().Verdict(first, state.Succeeded)
	places := map[string]string{
		"the command's output": s.shell("printf %s " + marker + " | sorsa services set-secret shop/cart API_KEY --push; sorsa wait HEAD"),
	}
	s.awaitOnlyPods(1)
	if got := s.get("cart", "/env/API_KEY"); got != marker {
		s.t.Fatalf("the pod has the value %q, want the marker", got)
	}

	for _, script := range []string{
		"sorsa journal export", "git log --patch", "sorsa render -o json", "sorsa explain shop/cart",
		"for form in text markdown json; do sorsa plan --base " + first + " -o $form; done",
		"kubectl get asvc,all,configmaps,serviceaccounts,events,events.events.k8s.io -o yaml --show-managed-fields -n " + s.namespace,
		"find " + s.DataDir + " -type f -exec cat {} + || true",
	} {
		places[script] = s.shell(script)
	}
	service, commit := "/api/v1/projects/shop/services/cart", "/commits/"+s.Repo.Head()
	for _, path := range []string{"/api/v1/services", service, service + "/history", "/api/v1" + commit, commit, "/services/shop/cart", "/metrics"} {
		response, err := (&http.Client{Timeout: time.Minute}).Get(s.URL() + path)
		testbed.Must(s.t, err)
		body, err := io.ReadAll(response.Body)
		testbed.Must(s.t, errors.Join(err, response.Body.Close()))
		if places[path] = string(body); response.StatusCode != http.StatusOK {
			s.t.Errorf("%s: got %s", path, response.Status)
		}
	}
	places["the control plane's log"], places["the operator's log"] = s.Process.Output(), s.operator.Output()

	if !holds(s.kubectl("get", "secrets", "--output=yaml"), marker) {
		s.t.Error("no Secret holds the marker")
	}
	for place, text := range places {
		if text == "" || holds(text, marker) {
			s.t.Errorf("%s is empty, or holds the marker:\n%s", place, text)
		}
	}
}

// holds tells whether a text has a value, as it is or in base64 at any alignment.
func holds(text, value string) bool {
	for skip := range 3 {
		whole := (len(value) - skip) / 3 * 3
		if strings.Contains(text, base64.StdEncoding.EncodeToString([]byte(value[skip:skip+whole]))) {
			return true
		}
	}
	return strings.Contains(text, value)
}

func testAMigrationRunsOnceForAllInstances(s shop) {
	release := make(chan struct{})
	o := s.startOracle(until(release))
	deploy := func(tag string) {
		s.deployContainer(tag, "port: 9000", "resources: {autoscaling: {minInstances: 3}}", "rollout: {maxExtra: 3}",
			"init:", o.step("migrate", "once: true"))
	}
	deploy("one")
	sha := s.Push("Deploy the cart")
	s.Start()
	s.awaitAttempts(o, 1)
	s.awaitSteps("running")
	if pods := s.kubectl("get", "pods", "--selector=pod-template-hash", "--output=name"); pods != "" {
		s.t.Errorf("got %s while the migration runs, want no instance", pods)
	}
	close(release)
	s.Verdict(sha, state.Succeeded)
	s.awaitAnswers("one", "one", "one")

	s.shell("sorsa services restart shop/cart --push; sorsa wait HEAD")
	s.expectAttempts(o, "migrate")

	deploy("two")
	s.Succeed("Release the next version")
	s.awaitAnswers("two", "two", "two")
	s.expectAttempts(o, "migrate", "migrate")
}

func testAScheduleRuns(s shop) {
	o := s.startOracle(func(http.ResponseWriter, *http.Request) {}, refuse)
	s.deployContainer("one", "http: false", fmt.Sprintf("args: [ask, %q]", o.url+"/rollup"), `schedule: {cron: "* * * * *", retries: 0}`)
	sha := s.Push("Schedule the rollup")
	if commit := s.Start().Verdict(sha, state.Succeeded); !strings.Contains(fmt.Sprint(commit.Reason, commit.Services), "scheduled, not run") {
		s.t.Errorf("got %+v, want it to say that nothing ran", commit)
	}
	lastRun := func(want string) *state.Run {
		return s.Service(cart, "has a run that "+want, func(service *api.Service) bool {
			return service.LastRun != nil && service.LastRun.State == want
		}).LastRun
	}
	lastRun("succeeded")
	if detail := lastRun("failed").Detail; !strings.Contains(detail, "code 1") {
		s.t.Errorf("got %q, want the exit code in it", detail)
	}
	s.expectAttempts(o, "rollup", "rollup")
}
