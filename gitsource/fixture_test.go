package gitsource

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"net"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/sorsa-gitops/sorsa/internal/testenv"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// wantError checks an error's kind, that it is one line, and a part of its text.
func wantError(t testing.TB, err, kind error, text string) {
	t.Helper()
	if err == nil || kind != nil && !errors.Is(err, kind) || !strings.Contains(err.Error(), text) || strings.Contains(err.Error(), "\n") {
		t.Fatalf("got error %v, want one line of kind %v with %q", err, kind, text)
	}
}

func wantEqual[T any](t testing.TB, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("(-want +got):\n%s", diff)
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}

func writeFile(t testing.TB, path, content string) string {
	t.Helper()
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func tempFile(t testing.TB, content string) string {
	t.Helper()
	return writeFile(t, filepath.Join(t.TempDir(), "file"), content)
}

func readFile(t testing.TB, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	return string(content)
}

// filesUnder describes each file under dir, in a way that any write would change.
func filesUnder(t testing.TB, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			files[path] = fmt.Sprint(info.Size(), info.ModTime())
		}
		return err
	}))
	return files
}

var gitEnvironment = []string{
	"GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1",
	"GIT_AUTHOR_NAME=Author", "GIT_AUTHOR_EMAIL=author@example.com",
	"GIT_COMMITTER_NAME=Committer", "GIT_COMMITTER_EMAIL=committer@example.com",
}

func run(t testing.TB, input io.Reader, program string, args ...string) string {
	t.Helper()
	var complaint strings.Builder
	cmd := exec.Command(testenv.Program(t, program), args...)
	cmd.Env, cmd.Stdin, cmd.Stderr = append(os.Environ(), gitEnvironment...), input, &complaint
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s %q: %v\n%s", program, args, err, &complaint)
	}
	return strings.TrimSuffix(string(out), "\n")
}

// repo is a bare repository that real Git writes.
type repo struct {
	t     testing.TB
	dir   string
	clock int64
}

func newRepo(t testing.TB) *repo {
	r := &repo{t: t, dir: filepath.Join(t.TempDir(), "deploy.git"), clock: 1767607200}
	run(t, nil, "git", "init", "--quiet", "--bare", "--template=", "--initial-branch=main", r.dir)
	return r
}

func (r *repo) git(args ...string) string {
	r.t.Helper()
	return r.pipe("", args...)
}

func (r *repo) pipe(input string, args ...string) string {
	r.t.Helper()
	return run(r.t, strings.NewReader(input), "git", append([]string{"-C", r.dir}, args...)...)
}

func (r *repo) allowFilter() { r.git("config", "uploadpack.allowFilter", "true") }

// The edits of a commit, in the language of git fast-import.
func put(path, content string) string { return blob("100644", path, content) }
func link(path, target string) string { return blob("120000", path, target) }
func submodule(path string) string    { return "M 160000 " + absentSHA + " " + path + "\n" }
func del(path string) string          { return "D " + path + "\n" }
func parent(sha string) string        { return "from " + sha + "\n" }
func merge(sha string) string         { return "merge " + sha + "\n" }

func blob(mode, path, content string) string {
	return fmt.Sprintf("M %s inline %s\ndata %d\n%s\n", mode, path, len(content), content)
}

const absentSHA = "1234567890123456789012345678901234567890"

// script is one commit for load. Without a parent, it follows the script before it.
func (r *repo) script(ref string, edits ...string) string {
	r.clock++
	return fmt.Sprintf("commit %s\nmark :1\nauthor Author <author@example.com> 1 +0000\ncommitter Committer <committer@example.com> %d +0200\ndata <<END\nSubject\n\nBody\nEND\n%s\n",
		ref, r.clock, strings.Join(edits, ""))
}

// load runs scripts, and returns the last commit.
func (r *repo) load(scripts ...string) string {
	r.t.Helper()
	return r.pipe(strings.Join(scripts, "")+"get-mark :1\n", "fast-import", "--quiet", "--force")
}

const mainRef = "refs/heads/main"

// commit moves main to a new commit, which has no parent unless the edits start with one.
func (r *repo) commit(edits ...string) string {
	r.t.Helper()
	return r.load(r.script(mainRef, edits...))
}

// server is git http-backend, behind a handler that a test can replace.
type server struct {
	*httptest.Server
	backend               http.Handler
	handler               atomic.Pointer[http.HandlerFunc]
	requests, connections atomic.Int64
}

func newServer(r *repo) *server {
	s := &server{backend: &cgi.Handler{
		Path: testenv.Program(r.t, "git"), Args: []string{"http-backend"}, Stderr: io.Discard, Logger: log.New(io.Discard, "", 0),
		Env: append([]string{"GIT_PROJECT_ROOT=" + filepath.Dir(r.dir), "GIT_HTTP_EXPORT_ALL=1"}, gitEnvironment...),
	}}
	s.mend()
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		s.requests.Add(1)
		(*s.handler.Load())(w, request)
	}))
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	s.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			s.connections.Add(1)
		}
	}
	r.t.Cleanup(s.Close)
	return s
}

func serve(r *repo) *server {
	s := newServer(r)
	s.Start()
	return s
}

func (s *server) repoURL() string                 { return s.URL + "/deploy.git" }
func (s *server) handle(handler http.HandlerFunc) { s.handler.Store(&handler) }
func (s *server) mend()                           { s.handle(s.backend.ServeHTTP) }

func open(t testing.TB, options Options) *Source {
	t.Helper()
	if options.Dir == "" {
		options.Dir = t.TempDir()
	}
	s, err := Open(options)
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

func wantTip(t testing.TB, s *Source, want string) {
	t.Helper()
	tip, err := s.Fetch(t.Context())
	must(t, err)
	wantEqual(t, tip, want)
}

func fetchError(t testing.TB, s *Source) error {
	_, err := s.Fetch(t.Context())
	return err
}

// everyWay runs a test against a new repository, for each way of reaching one without credentials.
func everyWay(t *testing.T, test func(*testing.T, *repo, Options)) {
	t.Parallel()
	for _, way := range []string{"path", "HTTP", "HTTP with a filter"} {
		t.Run(way, func(t *testing.T) {
			t.Parallel()
			r := newRepo(t)
			options := Options{URL: r.dir, Dir: t.TempDir()}
			if way != "path" {
				options.URL = serve(r).repoURL()
			}
			if way == "HTTP with a filter" {
				r.allowFilter()
			}
			test(t, r, options)
		})
	}
}

// contents reads every file of a commit.
func contents(s *Source, sha string) (map[string]string, error) {
	changes, err := s.Changes("", sha, ".", Filter{})
	files := map[string]string{}
	for _, change := range changes {
		content, err := s.Read(change)
		if err != nil {
			return nil, err
		}
		if files[change.Path] = string(content); change.Size != int64(len(content)) {
			return nil, fmt.Errorf("%s is said to have %d bytes, and has %d", change.Path, change.Size, len(content))
		}
	}
	return files, err
}

func wantContents(t testing.TB, s *Source, sha string, want map[string]string) {
	t.Helper()
	got, err := contents(s, sha)
	must(t, err)
	wantEqual(t, got, want)
}
