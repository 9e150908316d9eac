package gitsource

import (
	"context"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

func TestServerThatWantsABearerToken(t *testing.T) {
	t.Parallel()
	r := newRepo(t)
	tip := r.commit(put("a", "1"))
	server, token := serve(r), "first"
	server.handle(func(w http.ResponseWriter, request *http.Request) {
		if request.Header.Get("Authorization") != "Bearer first" {
			http.Error(w, "Not "+request.Header.Get("Authorization"), http.StatusUnauthorized)
			return
		}
		server.backend.ServeHTTP(w, request)
	})
	s := open(t, Options{URL: server.repoURL(), Token: func(context.Context) (string, error) { return token, nil }})
	wantTip(t, s, tip)

	// The form that worked is kept, also for other refs, so that polls are not failed logins.
	requests := server.requests.Load()
	wantTip(t, s, tip)
	_, err := s.FetchRef(t.Context(), pullRef)
	wantError(t, err, ErrNoBranch, "")
	wantEqual(t, server.requests.Load()-requests, 2)

	token = "second"
	err = fetchError(t, s)
	if wantError(t, err, ErrDenied, "401"); strings.Contains(err.Error(), token) {
		t.Errorf("%q shows the token", err)
	}
}

func TestSSHServerWithOneKeyExchange(t *testing.T) {
	t.Parallel()
	for _, exchange := range []string{"diffie-hellman-group-exchange-sha256", "diffie-hellman-group16-sha512", "diffie-hellman-group14-sha1"} {
		r := newRepo(t)
		tip := r.commit(put("a", "1"))
		wantTip(t, open(t, serveSSH(t, r, "KexAlgorithms "+exchange).options), tip)
	}
}

func TestFullDiskIsNamedAndPasses(t *testing.T) {
	t.Parallel()
	if _, err := os.Stat("/dev/full"); err != nil {
		t.Skip("there is no device that is always full:", err)
	}
	r, dir := newRepo(t), t.TempDir()
	s := open(t, Options{URL: serve(r).repoURL(), Dir: dir})
	first := r.commit(put("a", "1"))
	wantTip(t, s, first)
	inventory := filepath.Join(dir, inventoryFile)
	must(t, os.Remove(inventory))
	must(t, os.Symlink("/dev/full", inventory))
	tip := r.commit(parent(first), put("a", "2"))
	wantError(t, fetchError(t, s), syscall.ENOSPC, "no space left")
	must(t, os.Remove(inventory))
	wantTip(t, s, tip)
}

func TestThrottlingSaysHowLongToWait(t *testing.T) {
	t.Parallel()
	server := serve(newRepo(t))
	s := open(t, Options{URL: server.repoURL()})
	for _, c := range []struct {
		code       int
		retryAfter string
		want       time.Duration
	}{
		{429, "120", 2 * time.Minute}, {429, "", 0}, {429, "soon", 0}, {403, "60", time.Minute},
		{503, time.Now().Add(time.Hour).UTC().Format(http.TimeFormat), time.Hour},
	} {
		server.handle(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", c.retryAfter)
			w.WriteHeader(c.code)
		})
		err := fetchError(t, s)
		throttled, ok := errors.AsType[ThrottledError](err)
		if !ok || throttled.RetryAfter.Round(time.Minute) != c.want || errors.Is(err, ErrDenied) {
			t.Errorf("%+v: got %v, %v", c, err, throttled.RetryAfter)
		}
	}
}

func TestCommitIsFetchedWhateverItsRefSays(t *testing.T) {
	everyWay(t, func(t *testing.T, r *repo, options Options) {
		base := r.commit(put("a", "1"))
		stale := r.load(r.script(pullRef, parent(base), put("a", "2")))
		head := r.load(r.script("refs/heads/feature", parent(stale), put("a", "3")))
		s := open(t, options)
		wantTip(t, s, base)
		listed, err := s.ListRefs(t.Context(), "refs/pull/")
		must(t, err)
		wantEqual(t, listed, map[string]string{pullRef: stale})

		must(t, s.FetchCommit(t.Context(), pullRef, head))
		wantContents(t, s, head, map[string]string{"a": "3"})
		s.DropRef(pullRef)
		wantError(t, s.FetchCommit(t.Context(), "refs/pull/8/head", absentSHA), ErrUnknownCommit, absentSHA)
		wantEqual(t, subfolders(t, options.Dir), nil)
	})
}
