package gitsource

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
)

// These tests make Git's own server answer in the ways that forges and their proxies do.

func TestRefusalGivesTheServersReason(t *testing.T) {
	t.Parallel()
	const token = "s3cret-token"
	server := serve(newRepo(t))
	s := open(t, Options{URL: server.repoURL(), Token: func(context.Context) (string, error) { return token, nil }})
	for _, c := range []struct {
		code       int
		kind, body string
		want       error
		ending     string
	}{
		{403, "text/plain; charset=utf-8", "Authorize " + token + "\nfor single sign-on.\n", ErrDenied, "it says: Authorize *** for single sign-on."},
		{404, "text/plain", strings.Repeat(" ", 2040) + token, ErrNotFound, "404 Not Found"},
		{502, "text/html", "<html>", nil, "502 Bad Gateway"},
		{203, "text/html", "<html>Sign in", ErrDenied, "203 Non-Authoritative Information"},
	} {
		server.handle(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", c.kind)
			w.WriteHeader(c.code)
			fmt.Fprint(w, c.body)
		})
		err := fetchError(t, s)
		if wantError(t, err, c.want, ""); !strings.HasSuffix(err.Error(), c.ending) {
			t.Errorf("got %q, want it to end in %q", err, c.ending)
		}
	}
}

func TestCompressingCacheInFrontOfTheServer(t *testing.T) {
	t.Parallel()
	r := newRepo(t)
	server := serve(r)
	var kept string
	server.alterAnswers(func(w http.ResponseWriter, request *http.Request, answer string) {
		if request.Method == http.MethodGet {
			if kept == "" || request.Header.Get("Cache-Control") == "no-cache" {
				kept = answer
			}
			answer = kept
		}
		w.Header().Set("Content-Encoding", "gzip")
		out := gzip.NewWriter(w)
		fmt.Fprint(out, answer)
		_ = out.Close()
	})
	s := open(t, Options{URL: server.repoURL()})
	first := r.commit(put("a", "1"))
	wantTip(t, s, first)
	wantTip(t, s, r.commit(parent(first), put("a", "2")))
}

func TestRenameBetweenTwoPollsFailsNeither(t *testing.T) {
	t.Parallel()
	r := newRepo(t)
	first := r.commit(put("a", "1"))
	server := serve(r)
	server.handle(func(w http.ResponseWriter, request *http.Request) {
		request.URL.Path = strings.Replace(request.URL.Path, "old", "deploy", 1)
		server.backend.ServeHTTP(w, request)
	})
	s := open(t, Options{URL: server.URL + "/old.git"})
	wantTip(t, s, first)
	server.handle(func(w http.ResponseWriter, request *http.Request) {
		if rest, old := strings.CutPrefix(request.URL.RequestURI(), "/old.git"); old {
			http.Redirect(w, request, server.repoURL()+rest, http.StatusMovedPermanently)
		} else {
			server.backend.ServeHTTP(w, request)
		}
	})
	wantTip(t, s, r.commit(parent(first), put("a", "2")))
}

func TestThinPackThatWasNotAskedFor(t *testing.T) {
	t.Parallel()
	r := newRepo(t)
	server := serve(r)
	server.handle(func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		body = bytes.Replace(body, []byte("ofs-delta"), []byte("thin-pack"), 1)
		request.Body = io.NopCloser(bytes.NewReader(body))
		server.backend.ServeHTTP(w, request)
	})
	s := open(t, Options{URL: server.repoURL()})
	text := strings.Repeat("a line that stays\n", 100)
	first := r.commit(put("a", text+"and one that goes"))
	wantTip(t, s, first)
	tip := r.commit(parent(first), put("a", text))
	wantTip(t, s, tip)
	wantContents(t, s, tip, map[string]string{"a": text})
}

func TestServerThatNeedsMultiACKDetailed(t *testing.T) {
	t.Parallel()
	r := newRepo(t)
	server := serve(r)
	server.handle(func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		if request.Method == http.MethodPost && !bytes.Contains(body, []byte("multi_ack_detailed")) {
			http.Error(w, "Clients must support multi-ack", http.StatusBadRequest)
			return
		}
		request.Body = io.NopCloser(bytes.NewReader(body))
		server.backend.ServeHTTP(w, request)
	})
	s := open(t, Options{URL: server.repoURL()})
	tip := r.commit(put("a", "0"))
	for n := range 3 {
		tip = r.commit(parent(tip), put("a", fmt.Sprint(n)))
		wantTip(t, s, tip)
	}
	wantContents(t, s, tip, map[string]string{"a": "2"})
}

func TestKeepAlivesAndFailuresInsideAPack(t *testing.T) {
	t.Parallel()
	r := newRepo(t)
	tip := r.commit(put("a", "1"))
	server := serve(r)
	s := open(t, Options{URL: server.repoURL()})
	insert := func(packets string) {
		server.alterPacks(func(w http.ResponseWriter, _ *http.Request, answer string) {
			fmt.Fprint(w, strings.Replace(answer, "NAK\n", "NAK\n"+packets, 1))
		})
	}
	insert("0012\x03out of memory")
	wantError(t, fetchError(t, s), nil, "out of memory")
	insert("0015ERR shutting down")
	wantError(t, fetchError(t, s), nil, "shutting down")
	insert("0004" + "0005\x01" + "000d\x02Counting" + "0004")
	wantTip(t, s, tip)
}

func TestServerThatOffersOnlyOtherFilters(t *testing.T) {
	t.Parallel()
	r := newRepo(t)
	r.allowFilter()
	r.git("config", "uploadpackfilter.blob:limit.allow", "false")
	tip := r.commit(put("a", "1"))
	s := open(t, Options{URL: serve(r).repoURL()})
	wantTip(t, s, tip)
	wantContents(t, s, tip, map[string]string{"a": "1"})
}

func TestLocateFindsATagOnTheServer(t *testing.T) {
	everyWay(t, func(t *testing.T, r *repo, options Options) {
		first := r.commit(put("a", "1"))
		second := r.commit(parent(first))
		r.git("tag", "light", first)
		r.git("tag", "--annotate", "--message=Release", "release/v1", second)
		tip := r.commit(parent(second))
		s := open(t, options)
		wantTip(t, s, tip)
		files := len(filesUnder(t, options.Dir))
		for rev, want := range map[string]string{"light": first, "release/v1": second, "refs/tags/release/v1~1": first, "tags/light": first, "HEAD": tip} {
			sha, err := s.Locate(t.Context(), rev)
			must(t, err)
			wantEqual(t, sha, want)
		}
		for _, rev := range []string{"release", "light~1", "a b", "~", absentSHA} {
			_, err := s.Locate(t.Context(), rev)
			wantError(t, err, ErrUnknownCommit, rev)
		}
		wantEqual(t, len(filesUnder(t, options.Dir)), files)
	})
}
