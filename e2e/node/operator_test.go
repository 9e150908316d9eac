//go:build node

package node

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"filippo.io/age"

	"github.com/sorsa-gitops/sorsa/e2e/internal/rig"
	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
	"github.com/sorsa-gitops/sorsa/e2e/internal/testnode"
	"github.com/sorsa-gitops/sorsa/internal/api"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
)

const (
	workloadImage = "registry.example.com/workload:"
	cart          = "shop/cart"
	baseDomain    = "apps.example.com"
)

// shop is one test's control plane, with the project that it deploys to.
type shop struct {
	*rig.Plane
	t         *testing.T
	node      *testnode.Node
	namespace string

	// These are the same for all tests.
	operator *testbed.Process
	workload string
	sealTo   string
}

// TestPushedDescriptors is not parallel, so that no other test's operator is at work meanwhile.
func TestPushedDescriptors(t *testing.T) {
	node := testnode.Get(t)
	const runnerImage = "registry.example.com/sorsa:runner"
	node.LoadProduct(t, runnerImage)
	program := testnode.BuildStatic(t, "testdata/workload")
	for tag, args := range map[string][]string{"one": {"serve", "one"}, "two": {"serve", "two"}, "broken": {"crash"}} {
		node.Load(t, testnode.Image{Name: workloadImage + tag, Program: program, Args: args, User: "1234"})
	}
	node.Install(t, testbed.Path("manifests/crd"), testbed.Path("manifests/control-plane/namespace.yaml"),
		testbed.Path("manifests/control-plane/rbac.yaml"), testbed.Path("manifests/operator/rbac.yaml"))
	key, err := age.GenerateX25519Identity()
	testbed.Must(t, err)
	keyFile := filepath.Join(t.TempDir(), "key")
	testbed.Must(t, os.WriteFile(keyFile, []byte(key.String()), 0o600))
	operator := rig.StartOperator(t, node.Cluster,
		"--runner-image", runnerImage, "--base-domain", baseDomain, "--age-key-file", keyFile, "--log-level", "debug")

	for name, test := range map[string]func(shop){
		"answer HTTP and are replaced when killed":   testKilledInstancesAreReplaced,
		"keep answering through a crashing release":  testACrashingReleaseIsRolledBack,
		"run init steps in order with their retries": testInitStepsRunInOrder,
		"fail on a step that runs out of attempts":   testAnExhaustedStepFailsTheRollout,
		"are ready as a gRPC probe says":             testAGRPCProbeDecidesReadiness,
		"roll and roll back with a config file":      testAConfigFileRollsAndRollsBack,
		"get a sealed value that nothing else shows": testASealedValueReachesOnlyItsSecret,
		"migrate once for three instances":           testAMigrationRunsOnceForAllInstances,
		"run on a schedule":                          testAScheduleRuns,
		"answer HTTPS through Traefik":               testHTTPSThroughTraefik,
		"keep a row in their database":               testARowOutlastsEverything,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			plane := rig.New(t, node.Cluster)
			s := shop{
				Plane: plane, t: t, node: node, namespace: plane.Object(cart).Namespace,
				operator: operator, workload: program, sealTo: key.Recipient().String(),
			}
			t.Cleanup(func() {
				s.node.Kubectl(background{t}, "delete", "namespace", s.namespace, "--wait=false", "--ignore-not-found")
			})
			test(s)
		})
	}
}

// background lets a cleanup run a command after the test's context has ended.
type background struct{ *testing.T }

func (background) Context() context.Context { return context.Background() }

func (s shop) deploy(tag string, more ...string) {
	s.t.Helper()
	s.Deploy(cart, workloadImage+tag, append(more, "readiness: {path: /healthz}")...)
}

func (s shop) kubectl(args ...string) string {
	s.t.Helper()
	return strings.TrimSpace(s.node.Kubectl(s.t, append(args, "--namespace", s.namespace)...))
}

func (s shop) endpoints() []string {
	s.t.Helper()
	return s.node.ReadyEndpoints(s.t, s.namespace, "cart")
}

func call(ip, path string) (string, error) {
	client := http.Client{Timeout: 30 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Get("http://" + ip + ":9000" + path)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return string(body), err
}

// answers calls every ready endpoint.
func (s shop) answers() (answers []string, err error) {
	s.t.Helper()
	for _, ip := range s.endpoints() {
		answer, err := call(ip, "/")
		if err != nil {
			return nil, err
		}
		answers = append(answers, answer)
	}
	return answers, nil
}

func (s shop) awaitAnswers(want ...string) {
	s.t.Helper()
	testbed.Eventually(s.t, "the endpoints' answers", func() error {
		got, err := s.answers()
		if err == nil && !slices.Equal(got, want) {
			return fmt.Errorf("got %q, want %q", got, want)
		}
		return err
	})
}

// twoInstances requests little, so that the tests that run beside it leave room on the node.
const twoInstances = "resources: {requests: {cpu: 10m}, autoscaling: {minInstances: 2}}"

func testKilledInstancesAreReplaced(s shop) {
	s.deploy("one", twoInstances)
	sha := s.Push("Deploy the cart")
	s.Start().Verdict(sha, state.Succeeded)
	s.kubectl("wait", "--for=condition=Ready", "--timeout=60s", "asvc/cart")
	s.awaitAnswers("one", "one")

	if _, err := call(s.endpoints()[0], "/die"); err == nil {
		s.t.Fatal("the instance outlived a request to die")
	}
	s.awaitAnswers("one", "one")

	before := s.Pods("shop")
	s.kubectl("delete", "--grace-period=0", "--force", strings.Fields(s.kubectl("get", "pods", "--output=name"))[0])
	testbed.Eventually(s.t, "a new pod", func() error {
		if after := s.Pods("shop"); len(after) != 2 || slices.Equal(after, before) {
			return fmt.Errorf("the pods are %v", after)
		}
		return nil
	})
	s.awaitAnswers("one", "one")
	s.Ready(cart, 1)
}

func testACrashingReleaseIsRolledBack(s shop) {
	s.deploy("one", twoInstances)
	sha := s.Push("Deploy the cart")
	s.Start().Verdict(sha, state.Succeeded)
	s.awaitAnswers("one", "one")
	pods := s.Pods("shop")

	rounds := 0
	var details []string
	// Every poll of the service's status calls each ready endpoint too.
	servesUntilReady := func(generation int64) {
		s.Service(cart, fmt.Sprint("is Ready at generation ", generation), func(service *api.Service) bool {
			if answers, err := s.answers(); err != nil || len(answers) < 2 {
				s.t.Fatalf("got the answers %q and the error %v, want two or more answers", answers, err)
			}
			rounds++
			if service.Lifecycle == state.Failed {
				details = append(details, service.Detail)
			}
			return service.Lifecycle == state.Ready && service.Confirmed && service.Generation == generation
		})
	}

	s.deploy("broken", twoInstances)
	sha = s.Push("Release a build that crashes")
	servesUntilReady(3)
	commit := s.Verdict(sha, state.Failure)
	if said := fmt.Sprint(details, commit.Reason, commit.Services); !strings.Contains(said, "exited with code 3") {
		s.t.Errorf("got %s, want the pod's own reason in it", said)
	}
	if story := s.Story(cart); !slices.Contains(story, "rolled-back 3") {
		s.t.Errorf("got the history %q, want a rollback", story)
	}
	if after := s.Pods("shop"); !slices.Equal(after, pods) {
		s.t.Errorf("got the pods %v, want the first ones, %v", after, pods)
	}

	s.deploy("two", twoInstances)
	sha = s.Push("Release a build that works")
	servesUntilReady(4)
	s.Verdict(sha, state.Succeeded)
	s.awaitAnswers("two", "two")
	s.t.Logf("%d rounds of requests to every ready endpoint, and none failed", rounds)
}
