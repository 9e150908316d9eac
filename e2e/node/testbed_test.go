//go:build node

package node

import (
	_ "embed"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
	"github.com/sorsa-gitops/sorsa/e2e/internal/testnode"
)

//go:embed testdata/probe.yaml
var probeManifests string

func TestARealPodAnswersAndReachesItsSurroundings(t *testing.T) {
	node := testnode.Get(t)
	t.Parallel()
	node.Load(t, testnode.Image{Name: "registry.example.com/probe:1", Program: testnode.BuildStatic(t, "testdata/probe")})
	repo := testbed.NewRepo(t)
	sha := repo.CommitAndPush("Start")
	git := repo.Serve(testbed.GitServerOptions{Host: testnode.HostIP})
	namespace := node.Namespace(t)
	node.Apply(t, strings.NewReplacer("$NAMESPACE", namespace, "$GIT_URL", git.URL).Replace(probeManifests))

	var endpoints []string
	testbed.Eventually(t, "a ready pod", func() error {
		if endpoints = node.ReadyEndpoints(t, namespace, "probe"); len(endpoints) == 0 {
			return errors.New("the Service has no endpoint")
		}
		return nil
	})
	for path, want := range map[string]string{"/greeting": "hello", "/api": "APIVersions", "/git": sha} {
		response, err := http.Get("http://" + endpoints[0] + ":8080" + path)
		testbed.Must(t, err)
		body, err := io.ReadAll(response.Body)
		testbed.Must(t, errors.Join(err, response.Body.Close()))
		if response.StatusCode != http.StatusOK || !strings.Contains(string(body), want) {
			t.Errorf("%s: got %s %q, want %q in it", path, response.Status, body, want)
		}
	}
	if log := node.Kubectl(t, "logs", "--namespace", namespace, "deployment/probe"); !strings.Contains(log, "listening") {
		t.Errorf("got the log %q, want the program's", log)
	}
}
