package signin

import (
	"net/http/httptest"
	"regexp"
	"testing"
	"time"
)

func TestSessionsEndAndAreBoundedForEachPerson(t *testing.T) {
	var all sessions
	now := time.Date(2026, 1, 5, 10, 0, 0, 0, time.UTC)
	open := func(id string, at time.Time) bool {
		_, found := all.find(id, at)
		return found
	}
	other, first := all.open(person{subject: "other"}, now), all.open(person{subject: "busy"}, now)
	if !open(first, now.Add(sessionLife-time.Second)) || open(first, now.Add(sessionLife)) || open("", now) {
		t.Error("a session must last exactly its life, and an unknown ID must open none")
	}
	for range 2 * maxSessions {
		all.open(person{subject: "busy"}, now.Add(time.Second))
	}
	if open(first, now) || !open(other, now) || len(all.byID) != maxSessions+1 {
		t.Errorf("there are %d sessions, and only the busy person's oldest should have ended", len(all.byID))
	}
	if all.open(person{subject: "late"}, now.Add(2*sessionLife)); len(all.byID) != 1 {
		t.Errorf("%d sessions are kept, though all but one have ended", len(all.byID))
	}
}

func TestCookiesAreAsStrictAsThePublicURLAllows(t *testing.T) {
	for url, want := range map[string]string{
		"https://sorsa.example.com": `^__Host-sorsa-\w+-session=id; Path=/; Max-Age=60; HttpOnly; Secure; SameSite=Lax$`,
		"https://example.com/sorsa": `^__Secure-sorsa-\w+-session=id; Path=/sorsa/; Max-Age=60; HttpOnly; Secure; SameSite=Lax$`,
		"http://127.0.0.1:8080":     `^sorsa-\w+-session=id; Path=/; Max-Age=60; HttpOnly; SameSite=Lax$`,
	} {
		w := httptest.NewRecorder()
		cookiesFor(url).set(w, sessionCookie, "id", time.Minute)
		if got := w.Header().Get("Set-Cookie"); !regexp.MustCompile(want).MatchString(got) {
			t.Errorf("%s: got %s", url, got)
		}
	}
}
