package gitsource

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

func TestFetchSaysWhatIsMissing(t *testing.T) {
	everyWay(t, func(t *testing.T, r *repo, options Options) {
		s := open(t, options)
		wantError(t, fetchError(t, s), ErrEmpty, "deploy.git")

		tip := r.load(r.script("refs/heads/master"), r.script("refs/heads/main-old"))
		wantError(t, fetchError(t, s), ErrNoBranch, `"main"; the repository has "main-old", "master"`)

		r.git("branch", "main", tip)
		wantTip(t, s, tip)
		_, err := s.FetchRef(t.Context(), "refs/pull/1/head")
		wantError(t, err, ErrNoBranch, "refs/pull/1/head")
		_, err = s.FetchRef(t.Context(), "refs/../HEAD")
		wantError(t, err, nil, "not the full name")

		must(t, os.Rename(r.dir, r.dir+".moved"))
		wantError(t, fetchError(t, s), ErrNotFound, "deploy.git")
		must(t, os.Rename(r.dir+".moved", r.dir))
		wantTip(t, s, tip)

		must(t, s.Close())
		wantError(t, fetchError(t, s), nil, "closed")
		_, err = s.Commit(tip)
		wantError(t, err, errClosed, "")
	})
}

func TestSHA256RepositoryIsRefusedByName(t *testing.T) {
	everyWay(t, func(t *testing.T, r *repo, options Options) {
		must(t, os.RemoveAll(r.dir))
		run(t, nil, "git", "init", "--quiet", "--bare", "--object-format=sha256", r.dir)
		r.commit(put("a", "1"))
		wantError(t, fetchError(t, open(t, options)), nil, "256")
	})
}

func TestIdlePollIsOneRequestAndWritesNothing(t *testing.T) {
	t.Parallel()
	r := newRepo(t)
	tip := r.commit(put("a", "1"))
	server := serve(r)
	dir := t.TempDir()
	s := open(t, Options{URL: server.repoURL(), Dir: dir})
	wantEqual(t, server.connections.Load(), 0)
	wantTip(t, s, tip)

	files, requests := filesUnder(t, dir), server.requests.Load()
	for range 5 {
		wantTip(t, s, tip)
	}
	wantEqual(t, server.requests.Load()-requests, 5)
	wantEqual(t, filesUnder(t, dir), files)

	tip = r.commit(parent(tip), put("a", "2"))
	wantTip(t, s, tip)
	wantEqual(t, server.requests.Load()-requests, 7)
	wantEqual(t, server.connections.Load(), 1)

	server.CloseClientConnections()
	wantTip(t, s, tip)
}

// alterAnswers passes each of the backend's answers through alter.
func (s *server) alterAnswers(alter func(w http.ResponseWriter, request *http.Request, answer string)) {
	s.handle(func(w http.ResponseWriter, request *http.Request) {
		recorded := httptest.NewRecorder()
		s.backend.ServeHTTP(recorded, request)
		w.Header().Set("Content-Type", recorded.Header().Get("Content-Type"))
		alter(w, request, recorded.Body.String())
	})
}

// alterPacks does that only to the answers that hold a pack.
func (s *server) alterPacks(alter func(w http.ResponseWriter, request *http.Request, answer string)) {
	s.alterAnswers(func(w http.ResponseWriter, request *http.Request, answer string) {
		if strings.Contains(answer, "PACK") {
			alter(w, request, answer)
		} else {
			fmt.Fprint(w, answer)
		}
	})
}

func TestServerWithoutCapabilities(t *testing.T) {
	t.Parallel()
	r := newRepo(t)
	server := serve(r)
	hide := strings.NewReplacer("side-band", "xxxx-xxxx", "multi_ack", "xxxxx_xxx", "ofs-delta", "xxx-xxxxx")
	server.alterAnswers(func(w http.ResponseWriter, _ *http.Request, answer string) { fmt.Fprint(w, hide.Replace(answer)) })
	s := open(t, Options{URL: server.repoURL()})
	first := r.commit(put("a", "1"))
	wantTip(t, s, first)
	tip := r.commit(parent(first), put("b", "2"))
	wantTip(t, s, tip)
	wantContents(t, s, tip, map[string]string{"a": "1", "b": "2"})
}

func TestFaultyServerChangesNothingAndRecoveryIsUnaided(t *testing.T) {
	t.Parallel()
	r := newRepo(t)
	old := r.commit(put("a", "1"))
	server := serve(r)
	s := open(t, Options{URL: server.repoURL()})
	wantTip(t, s, old)
	tip := r.commit(parent(old), put("a", "2"))

	wantFault := func(kind error, text string) {
		t.Helper()
		err := fetchError(t, s)
		wantError(t, err, kind, text)
		head, err := s.Resolve("main")
		must(t, err)
		wantEqual(t, head, old)
		wantContents(t, s, old, map[string]string{"a": "1"})
		_, err = s.Commit(tip)
		wantError(t, err, ErrUnknownCommit, "")
	}
	server.handle(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) })
	wantFault(nil, "503")
	server.handle(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>Sign in</html>") })
	wantFault(nil, "not Git's protocol")
	server.alterAnswers(func(http.ResponseWriter, *http.Request, string) {})
	wantFault(nil, "cut off")
	server.alterAnswers(func(w http.ResponseWriter, _ *http.Request, _ string) { fmt.Fprint(w, "0000") })
	wantFault(ErrEmpty, "")
	for _, cut := range []int{12, 100, 200} {
		server.alterPacks(func(w http.ResponseWriter, _ *http.Request, answer string) { fmt.Fprint(w, answer[:len(answer)-cut]) })
		wantFault(nil, "cut off")
	}
	server.alterPacks(func(w http.ResponseWriter, _ *http.Request, answer string) {
		altered := []byte(answer)
		altered[strings.Index(answer, "PACK")+60] ^= 1
		fmt.Fprintf(w, "%s", altered)
	})
	wantFault(nil, "")

	server.mend()
	wantTip(t, s, tip)
	wantContents(t, s, tip, map[string]string{"a": "2"})
}

// sendSome sends the start of an answer at once.
func sendSome(w http.ResponseWriter, text string) {
	fmt.Fprint(w, text)
	w.(http.Flusher).Flush()
}

// hang waits until the client gives up, which the server notices only once it has read the request.
func hang(_ http.ResponseWriter, request *http.Request) {
	_, _ = io.Copy(io.Discard, request.Body)
	<-request.Context().Done()
}

// stallPacks makes each pack stop half way, and signals when one has.
func (s *server) stallPacks() <-chan struct{} {
	stalled := make(chan struct{}, 16)
	s.alterPacks(func(w http.ResponseWriter, request *http.Request, answer string) {
		sendSome(w, answer[:len(answer)/2])
		stalled <- struct{}{}
		hang(w, request)
	})
	return stalled
}

func TestSilenceEndsAFetchAndSlownessDoesNot(t *testing.T) {
	t.Parallel()
	const timeout = 2 * time.Second
	for name, test := range map[string]func(*testing.T, *server, *Source){
		"before the answer": func(t *testing.T, server *server, s *Source) {
			server.handle(hang)
			wantError(t, fetchError(t, s), nil, "silent for 2s")
		},
		"inside the pack": func(t *testing.T, server *server, s *Source) {
			server.stallPacks()
			wantError(t, fetchError(t, s), nil, "silent for 2s")
		},
		"slow": func(t *testing.T, server *server, s *Source) {
			server.alterPacks(func(w http.ResponseWriter, _ *http.Request, answer string) {
				for i := range len(answer) {
					sendSome(w, answer[i:i+1])
					time.Sleep(timeout * 5 / 4 / time.Duration(len(answer)))
				}
			})
			must(t, fetchError(t, s))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRepo(t)
			r.commit(put("a", "1"))
			server := serve(r)
			test(t, server, open(t, Options{URL: server.repoURL(), Timeout: timeout}))
		})
	}
}

func TestCancelAndCloseInterruptAFetch(t *testing.T) {
	t.Parallel()
	r := newRepo(t)
	r.commit(put("a", "1"))
	server, dir := serve(r), t.TempDir()
	s := open(t, Options{URL: server.repoURL(), Dir: dir, Timeout: time.Hour})
	stalled := server.stallPacks()
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		<-stalled
		cancel()
		<-stalled
		_ = s.Close()
	}()
	_, err := s.Fetch(ctx)
	wantError(t, err, context.Canceled, "")
	wantError(t, fetchError(t, s), context.Canceled, "")
	wantEqual(t, filesUnder(t, dir), map[string]string{})
}

const pullRef = "refs/pull/7/head"

func TestFetchRef(t *testing.T) {
	everyWay(t, func(t *testing.T, r *repo, options Options) {
		base := r.commit(put("a", "1"))
		s := open(t, options)
		wantTip(t, s, base)
		folders := subfolders(t, options.Dir)
		wantRef := func(ref, want string, content map[string]string) {
			t.Helper()
			sha, err := s.FetchRef(t.Context(), ref)
			must(t, err)
			wantEqual(t, sha, want)
			wantContents(t, s, sha, content)
		}
		for _, content := range []string{"first", "amended"} {
			head := r.load(r.script(pullRef, parent(base), put("b", content)))
			wantRef(pullRef, head, map[string]string{"a": "1", "b": content})
			wantRef(pullRef, head, map[string]string{"a": "1", "b": content})
		}
		r.git("tag", "--annotate", "--message=Release", "v1", base)
		wantRef("refs/tags/v1", base, map[string]string{"a": "1"})
		s.DropRef("refs/tags/v1")

		// What is merged must not depend on the pull request's files.
		head := r.git("rev-parse", pullRef)
		r.git("update-ref", mainRef, head)
		wantTip(t, s, head)
		s.DropRef(pullRef)
		wantContents(t, s, head, map[string]string{"a": "1", "b": "amended"})
		wantEqual(t, subfolders(t, options.Dir), folders)
	})
}

func TestStalledPullRequestDelaysNothing(t *testing.T) {
	t.Parallel()
	r := newRepo(t)
	base := r.commit(put("a", "1"))
	r.load(r.script(pullRef, parent(base), put("b", "1")))
	server := serve(r)
	s := open(t, Options{URL: server.repoURL(), Timeout: time.Hour})
	wantTip(t, s, base)

	stalled := server.stallPacks()
	var pull sync.WaitGroup
	defer pull.Wait()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	pull.Go(func() { _, _ = s.FetchRef(ctx, pullRef) })
	<-stalled

	server.mend()
	tip := r.commit(parent(base), put("a", "2"))
	wantTip(t, s, tip)
	wantContents(t, s, tip, map[string]string{"a": "2"})
}

func TestOpenRefusesBadOptions(t *testing.T) {
	t.Parallel()
	const https, ssh = "https://git.example.com/deploy", "git@git.example.com:deploy"
	dir, text := t.TempDir(), tempFile(t, "text")
	key, _ := newSSHKey(t, "ed25519")
	for want, options := range map[string]Options{
		"URL is empty":                          {},
		"no scheme":                             {URL: "user:token@git.example.com/deploy"},
		"example.com/deploy is not a valid URL": {URL: "https://user:12/34@git.example.com/deploy"},
		"names no host":                         {URL: "https:///deploy"},
		"ftp:// is not supported":               {URL: "ftp://git.example.com/deploy"},
		"not a valid branch":                    {URL: https, Branch: "a..b"},
		"needs a folder":                        {URL: https},
		"not a directory":                       {URL: https, Dir: text},
		"no PEM certificate":                    {URL: https, Dir: dir, CAFile: text},
		"proxy must be a URL":                   {URL: https, Dir: dir, ProxyURL: "proxy.example.com:3128"},
		"line 1: this is neither":               {URL: https, Dir: dir, TrustedKeysFile: text},
		"needs a private key":                   {URL: ssh, Dir: dir},
		"it is not a private key":               {URL: ssh, Dir: dir, SSHKeyFile: key + ".pub"},
		"known hosts file: open ":               {URL: ssh, Dir: dir, SSHKeyFile: key, KnownHostsFile: filepath.Join(dir, "absent")},
		"percent-encode special ch":             {URL: "https://user:pass/word@git.example.com/deploy"},
	} {
		_, err := Open(options)
		wantError(t, err, nil, want)
	}
}
