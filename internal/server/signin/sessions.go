package signin

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/url"
	"sync"
	"time"
)

const (
	// sessionLife is also how long someone who has left a group can still read.
	sessionLife = 8 * time.Hour
	// maxSessions is for each person. One more ends their oldest.
	maxSessions = 32

	sessionCookie = "session"
)

// sessions are kept in memory: there is no key to manage, and a restart signs everyone out.
type sessions struct {
	mu sync.Mutex
	// byID is keyed by a hash, so that the time of a lookup says nothing of any ID.
	byID map[[sha256.Size]byte]session
}

type session struct {
	subject, name string
	ends          time.Time
}

func (s *sessions) open(who person, now time.Time) (id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byID == nil {
		s.byID = map[[sha256.Size]byte]session{}
	}
	var oldest [sha256.Size]byte
	theirs := 0
	for key, other := range s.byID {
		if !now.Before(other.ends) {
			delete(s.byID, key)
		} else if other.subject == who.subject {
			if theirs++; theirs == 1 || other.ends.Before(s.byID[oldest].ends) {
				oldest = key
			}
		}
	}
	if theirs >= maxSessions {
		delete(s.byID, oldest)
	}
	id = rand.Text()
	s.byID[sha256.Sum256([]byte(id))] = session{who.subject, who.name, now.Add(sessionLife)}
	return id
}

func (s *sessions) find(id string, now time.Time) (name string, found bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	session := s.byID[sha256.Sum256([]byte(id))]
	return session.name, now.Before(session.ends)
}

func (s *sessions) close(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.byID, sha256.Sum256([]byte(id)))
}

// cookies holds what all of one console's cookies share.
type cookies struct {
	prefix, path string
	secure       bool
}

func cookiesFor(publicURL string) cookies {
	root, _ := url.Parse(publicURL + "/") // the flag has been checked
	// Browsers do not keep cookies apart by port, so the name does, for two consoles on one host.
	c := cookies{prefix: fmt.Sprintf("sorsa-%.4x-", sha256.Sum256([]byte(publicURL))), path: root.EscapedPath(), secure: root.Scheme == "https"}
	switch {
	case c.secure && c.path == "/":
		c.prefix = "__Host-" + c.prefix // which no neighbouring host, such as a deployed service, can set
	case c.secure:
		c.prefix = "__Secure-" + c.prefix
	}
	return c
}

// set uses Lax, since a Strict cookie would not come back from the provider, nor with a link from a forge.
func (c cookies) set(w http.ResponseWriter, name, value string, life time.Duration) {
	http.SetCookie(w, &http.Cookie{
		Name: c.prefix + name, Value: value, Path: c.path, MaxAge: int(life.Seconds()),
		Secure: c.secure, HttpOnly: true, SameSite: http.SameSiteLaxMode,
	})
}

func (c cookies) clear(w http.ResponseWriter, name string) { c.set(w, name, "", -time.Second) }

func (c cookies) get(r *http.Request, name string) string {
	cookie, err := r.Cookie(c.prefix + name)
	if err != nil {
		return ""
	}
	return cookie.Value
}
