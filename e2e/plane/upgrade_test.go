package plane

import (
	"encoding/json"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sorsa-gitops/sorsa/e2e/internal/rig"
	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
	"github.com/sorsa-gitops/sorsa/gitsource"
	"github.com/sorsa-gitops/sorsa/internal/api"
	"github.com/sorsa-gitops/sorsa/internal/core/projection"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/forge"
	"github.com/sorsa-gitops/sorsa/internal/forge/forgetest"
	"github.com/sorsa-gitops/sorsa/internal/resource"
	"github.com/sorsa-gitops/sorsa/journal"
)

func firstRelease(name string) string {
	return testbed.Path("internal/statestore/testdata/7db6b42/" + name)
}

func readFirstRelease[T any](t *testing.T, name string) (value T) {
	t.Helper()
	text, err := os.ReadFile(firstRelease(name))
	testbed.Must(t, err)
	testbed.Must(t, json.Unmarshal(text, &value))
	return value
}

// leftByFirstRelease returns a plane whose repository and resources are those that 7db6b42
// left, and the source that it follows. That differs from the original in the Git server's port.
func leftByFirstRelease(t *testing.T) (*rig.Plane, state.Source) {
	t.Helper()
	p := rig.New(t, cluster)
	p.Prefix = "run-old"
	p.Repo.Git("pull", "--quiet", firstRelease("deploy.bundle"), "main")
	p.Repo.Push()
	source := state.Source{Repository: gitsource.Identity(p.Git.URL), Branch: "main", Path: ".", Environment: "default", NamespacePrefix: p.Prefix}
	for _, object := range readFirstRelease[[]*unstructured.Unstructured](t, "resources.json") {
		cluster.Apply(t, fmt.Sprintf("apiVersion: v1\nkind: Namespace\nmetadata: {name: %s}", object.GetNamespace()))
		labels := object.GetLabels()
		labels[projection.LabelOwner] = projection.Owner(source)
		object.SetLabels(labels)
		testbed.Must(t, cluster.Client.Apply(t.Context(), client.ApplyConfigurationFromUnstructured(object), client.FieldOwner(projection.FieldManager)))
	}
	return p, source
}

// copyDataDir gives a plane the data directory of 7db6b42. It appends an event that names the
// new source, and some copies of it, to make the rebuild last. The views are left as they were.
func copyDataDir(t *testing.T, p *rig.Plane, source state.Source, copies int) {
	t.Helper()
	testbed.Must(t, os.RemoveAll(p.DataDir))
	testbed.Must(t, os.CopyFS(p.DataDir, os.DirFS(firstRelease("data"))))
	j, err := journal.Open(filepath.Join(p.DataDir, "journal"), journal.Options{MustExist: true})
	testbed.Must(t, err)
	followed := state.Followed{Source: source}
	data, err := json.Marshal(followed)
	testbed.Must(t, err)
	testbed.Must(t, j.Append(journal.Batch{Events: slices.Repeat([]journal.Event{{Time: time.Now(), Type: state.TypeOf(followed), Data: data}}, copies)}))
	testbed.Must(t, j.Close())
}

func TestWhatTheFirstReleaseLeftIsTakenOverEvenIfTheFirstStartIsKilled(t *testing.T) {
	t.Parallel()
	p, source := leftByFirstRelease(t)
	github := forgetest.New(forge.GitHub)
	server := httptest.NewServer(github)
	t.Cleanup(server.Close)
	token := filepath.Join(t.TempDir(), "token")
	testbed.Must(t, os.WriteFile(token, []byte(forgetest.Token), 0o600))
	p.Flags = []string{"--forge", "github", "--forge-url", server.URL + "/api/v3", "--forge-repo", forgetest.Repository, "--forge-token-file", token}

	said := readFirstRelease[map[string]json.RawMessage](t, "api.json")
	var services []api.Service
	var commits []api.Commit
	testbed.Must(t, json.Unmarshal(said["/services"], &services))
	testbed.Must(t, json.Unmarshal(said["/commits"], &commits))
	for _, was := range services {
		p.Resource(was.Key().String(), "runs", func(live *resource.AnkkaService) bool { return string(live.Status.Lifecycle) == string(was.Lifecycle) })
	}
	pods := slices.Concat(p.Pods("shop"), p.Pods("tools"))
	same(t, "running pods", len(pods), 4)

	for copies, killedHalfway := 30_000, false; !killedHalfway; copies *= 2 {
		copyDataDir(t, p, source, copies)
		p.Launch().AwaitOutput(t, "still rebuilding the views")
		p.Process.Kill()
		killedHalfway = !strings.Contains(p.Process.Output(), "rebuilt the views")
	}
	p.Start().Polls(2)
	mentions(t, "the log", p.Process.Output(), "rebuilt the views")

	for _, was := range services {
		now := p.Service(was.Key().String(), "is confirmed", func(s *api.Service) bool { return s.Confirmed })
		same(t, was.Name, fmt.Sprint(now.Lifecycle, now.Generation, now.Image, now.RolledBack, now.DeletionHeld, now.Override),
			fmt.Sprint(was.Lifecycle, was.Generation, was.Image, was.RolledBack, was.DeletionHeld, was.Override))
		var history []api.HistoryEntry
		testbed.Must(t, json.Unmarshal(said[fmt.Sprintf("/projects/%s/services/%s/history", was.ProjectID, was.Name)], &history))
		var story []string
		for _, entry := range slices.Backward(history) {
			story = append(story, fmt.Sprintf("%s %d", entry.Kind, entry.Generation))
		}
		same(t, "the history of "+was.Name, p.Story(was.Key().String()), story)
	}
	for _, was := range commits {
		same(t, was.Subject, p.Verdict(was.SHA, was.State).Reason, was.Reason)
	}
	same(t, "writes to the cluster", len(p.Writes()), 0)
	same(t, "pods", slices.Concat(p.Pods("shop"), p.Pods("tools")), pods)

	deploy(p, "2", "shop/search")
	next := p.Succeed("Release search 2")
	p.Status("every status is posted", func(s *api.Status) bool { return s.Forge.Owed == 0 })
	posted := map[string]bool{}
	for _, status := range github.State().Statuses {
		posted[status.SHA] = true
	}
	same(t, "commits with a new status", posted, map[string]bool{next: true})
	p.MustCommand("journal", "verify")
}
