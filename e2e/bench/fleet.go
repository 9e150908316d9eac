package main

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
	"github.com/sorsa-gitops/sorsa/internal/core/decide"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/projection"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/repo/resolve"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

const projectSize = 50

func keyAt(i int) manifest.Key {
	return manifest.Key{Project: fmt.Sprintf("team-%03d", i/projectSize), Name: fmt.Sprintf("service-%05d", i)}
}

// edit is the files that one commit writes.
type edit map[string]string

func image(i, version int) string {
	return fmt.Sprintf("registry.example.com/%s:1.0.%d", keyAt(i), version)
}

func release(i, version int) edit {
	key := keyAt(i)
	return edit{"projects/" + key.String() + ".yaml": fmt.Sprintf(`name: %s
service:
  image: %s
  env:
    - {name: LOG_LEVEL, value: info}
    - {name: UPSTREAM, value: "http://%s:9000"}
    - {name: API_KEY, secretKeyRef: {name: api, key: key}}
  labels: {team: %s}
  resources:
    autoscaling: {minInstances: 2}
`, key.Name, image(i, version), keyAt(i+1).Name, key.Project)}
}

// layer changes every service.
func layer(version int) edit {
	return edit{"layers/all.yaml": fmt.Sprintf("precedence: 10\nservice: {env: [{name: CONFIG_VERSION, value: v%d}]}\n", version)}
}

func fleet(size, layerVersion int) edit {
	files := layer(layerVersion)
	for i := range size {
		maps.Copy(files, release(i, 0))
	}
	return files
}

// intents returns the very objects that sorsa writes for some files.
func intents(t testbed.T, prefix string, files edit) []*resource.AnkkaService {
	var list []resolve.File
	for path, text := range files {
		list = append(list, resolve.File{Path: path, Size: int64(len(text)), Read: func() ([]byte, error) { return []byte(text), nil }})
	}
	resolution, err := resolve.New(resolve.DefaultEnvironment).Apply(list)
	testbed.Must(t, err)
	s := state.New()
	s.Apply(state.Stamp{}, state.CommitRecorded{Commit: state.CommitInfo{SHA: strings.Repeat("0", 40)}, Plan: decide.Plan(s, resolution, nil)}, &state.Effects{})
	target := projection.Target{Owner: projection.Owner(state.Source{}), Prefix: prefix}
	var objects []*resource.AnkkaService
	for _, outcome := range resolution.Services {
		intent, _ := target.Intent(s.Service(outcome.Key), nil)
		objects = append(objects, intent)
	}
	return objects
}

// branch makes commits in the remote ahead of time, so that showing one costs nothing that is timed.
type branch struct {
	t      testbed.T
	remote string
	last   string
	made   int
}

// prepare makes one commit for each edit, none of them yet on the branch.
func (b *branch) prepare(edits ...edit) (shas []string) {
	var script bytes.Buffer
	for i, files := range edits {
		// Each is a second after the last. Among commits of one date, Git walks the whole history for every fetch.
		b.made++
		fmt.Fprintf(&script, "commit refs/prepared\nmark :%d\ncommitter Author <author@example.com> %d +0000\ndata 7\nRelease\n", i+1, 1767225600+b.made)
		if i == 0 && b.last != "" {
			fmt.Fprintf(&script, "from %s\n", b.last)
		}
		for path, text := range files {
			fmt.Fprintf(&script, "M 100644 inline %s\ndata %d\n%s\n", path, len(text), text)
		}
		fmt.Fprintf(&script, "\nget-mark :%d\n", i+1)
	}
	cmd := exec.CommandContext(b.t.Context(), "git", "--git-dir", b.remote, "fast-import", "--quiet")
	cmd.Stdin, cmd.Stderr, cmd.Env = &script, os.Stderr, testbed.GitEnv()
	marks, err := cmd.Output()
	testbed.Must(b.t, err)
	testbed.Must(b.t, os.Remove(filepath.Join(b.remote, "refs", "prepared")))
	shas = strings.Fields(string(marks))
	b.last = shas[len(shas)-1]
	return shas
}

// show moves the branch to a commit, as a push would.
func (b *branch) show(sha string) {
	staged := filepath.Join(b.remote, "next")
	testbed.Must(b.t, os.WriteFile(staged, []byte(sha+"\n"), 0o644))
	testbed.Must(b.t, os.Rename(staged, filepath.Join(b.remote, "refs", "heads", "main")))
}
