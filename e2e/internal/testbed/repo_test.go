package testbed_test

import (
	"context"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
)

func TestRepoIsServedWhateverTheUsersGitSettings(t *testing.T) {
	settings := filepath.Join(t.TempDir(), "gitconfig")
	testbed.Must(t, os.WriteFile(settings, []byte("[commit]\ngpgSign = true\n[gpg]\nprogram = false\n"), 0o600))
	t.Setenv("GIT_CONFIG_GLOBAL", settings)
	t.Setenv("GIT_AUTHOR_EMAIL", "other@example.com")

	repo := testbed.NewRepo(t)
	repo.Write("a/one.yaml", "1")
	repo.Write("a/two.yaml", "2")
	repo.CommitAndPush("Add two files")
	repo.CommitAndPush("To be rewritten")
	repo.Git("reset", "--hard", "HEAD^")
	repo.Move("a/one.yaml", "b/one.yaml")
	repo.Remove("a")
	sha := repo.Commit("Keep one")
	repo.ForcePush()

	server := repo.Serve(testbed.GitServerOptions{Username: "reader", Password: "secret"})
	clone := filepath.Join(t.TempDir(), "clone")
	repo.Git("clone", strings.Replace(server.URL, "://", "://reader:secret@", 1), clone)
	if got, want := repo.Git("-C", clone, "log", "-1", "--format=%H %ae"), sha+" author@example.com"; got != want {
		t.Errorf("the clone is at %q, want %q", got, want)
	}
	if got := repo.Git("-C", clone, "ls-files"); got != "b/one.yaml" {
		t.Errorf("the clone has %q, want b/one.yaml", got)
	}
}

func TestGitServerFailsAndRecovers(t *testing.T) {
	server := testbed.NewRepo(t).Serve(testbed.GitServerOptions{Password: "secret"})
	ask := func(ctx context.Context, password string) (int, error) {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, server.URL+"/info/refs?service=git-upload-pack", nil)
		testbed.Must(t, err)
		request.SetBasicAuth("", password)
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return 0, err
		}
		return response.StatusCode, response.Body.Close()
	}

	server.SetFault(testbed.GitHangs)
	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	if code, err := ask(ctx, "secret"); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a hung server answered %d, %v", code, err)
	}
	for _, c := range []struct {
		fault    testbed.GitFault
		password string
		want     int
	}{
		{testbed.GitUnavailable, "secret", http.StatusServiceUnavailable},
		{testbed.GitHealthy, "wrong", http.StatusUnauthorized},
		{testbed.GitHealthy, "secret", http.StatusOK},
	} {
		server.SetFault(c.fault)
		if got, err := ask(t.Context(), c.password); got != c.want {
			t.Errorf("%+v: got %d, %v", c, got, err)
		}
	}
}
