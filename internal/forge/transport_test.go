package forge_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sorsa-gitops/sorsa/internal/forge"
	"github.com/sorsa-gitops/sorsa/internal/forge/forgetest"
	"github.com/sorsa-gitops/sorsa/internal/secret"
)

func TestFailuresAreClassed(t *testing.T) {
	const forgeNow, reset = "Mon, 01 Jan 2024 00:00:00 GMT", "1704067500" // five minutes apart, and years from our clock
	for title, c := range map[string]struct {
		code    int
		message string
		headers []string
		class   forge.Class
		wait    time.Duration
	}{
		"429 with seconds":   {429, "", []string{"Retry-After", "17"}, forge.Throttled, 17 * time.Second},
		"403 with seconds":   {403, "", []string{"Retry-After", "17"}, forge.Throttled, 17 * time.Second},
		"503 with a date":    {503, "", []string{"Date", forgeNow, "Retry-After", "Mon, 01 Jan 2024 00:02:00 GMT"}, forge.Throttled, 2 * time.Minute},
		"GitHub's quota":     {403, "", []string{"Date", forgeNow, "X-RateLimit-Remaining", "0", "X-RateLimit-Reset", reset}, forge.Throttled, 5 * time.Minute},
		"GitLab's quota":     {429, "", []string{"Date", forgeNow, "RateLimit-Remaining", "0", "RateLimit-Reset", reset}, forge.Throttled, 5 * time.Minute},
		"secondary limit":    {403, "secondary rate limit", []string{"X-RateLimit-Remaining", "9", "X-RateLimit-Reset", reset}, forge.Throttled, time.Minute},
		"no wait at all":     {429, "", []string{"Retry-After", "0"}, forge.Throttled, time.Second},
		"an absurd wait":     {429, "", []string{"Retry-After", "999999999"}, forge.Throttled, time.Hour},
		"no permission":      {403, "Forbidden", []string{"X-RateLimit-Remaining", "9"}, forge.Denied, 0},
		"no such commit":     {404, "404 Commit Not Found", nil, forge.Refused, 0},
		"no such repository": {404, "404 Project Not Found", nil, forge.Denied, 0},
		"a moved project":    {405, "", nil, forge.Denied, 0},
		"invalid":            {422, "", nil, forge.Refused, 0},
		"an expired token":   {401, "", nil, forge.Transient, 0},
		"concurrent update":  {409, "", nil, forge.Transient, 0},
		"an outage":          {502, "", nil, forge.Transient, 0},
	} {
		t.Run(title, func(t *testing.T) {
			onEach(t, func(t *testing.T, server *forgetest.Server, client forge.Forge) {
				server.Answer(c.code, c.message, c.headers...)
				err := client.SetStatus(t.Context(), pending)
				if class, wait := forge.Classify(err); err == nil || class != c.class || wait != c.wait {
					t.Errorf("got class %d and wait %s (%v), want %d and %s", class, wait, err, c.class, c.wait)
				}
				equal(t, "calls", len(server.State().Calls), 1)
			})
		})
	}
}

func TestNoCallLeavesWhileThrottledAndAnUnnamedWaitGrows(t *testing.T) {
	onEach(t, func(t *testing.T, server *forgetest.Server, client forge.Forge) {
		server.Answer(http.StatusTooManyRequests, "")
		for i, want := range []time.Duration{time.Minute, 2 * time.Minute, 4 * time.Minute} {
			_, wait := forge.Classify(client.SetStatus(t.Context(), pending))
			equal(t, "wait", wait, want)
			time.Sleep(wait - time.Second)
			_, err := client.PullRequests(t.Context(), "main")
			_, wait = forge.Classify(err)
			equal(t, "what is left of the wait", wait, time.Second)
			equal(t, "calls", len(server.State().Calls), i+1)
			time.Sleep(wait)
		}
		server.Recover()
		must(t, client.SetStatus(t.Context(), pending))
	})
}

func TestConcurrentWritesStayUnderGitHubsLimit(t *testing.T) {
	on(t, forge.GitHub, func(t *testing.T, server *forgetest.Server, client forge.Forge) {
		var writers sync.WaitGroup
		for range 2 {
			writers.Go(func() {
				for range 100 {
					if err := client.SetStatus(t.Context(), pending); err != nil {
						t.Error(err)
					}
				}
			})
		}
		writers.Wait()
		calls := server.State().Calls
		equal(t, "time for 200 writes", calls[199].At.Sub(calls[0].At), 199*time.Second)
	})
}

func TestOnlySafeRedirectsAreFollowed(t *testing.T) {
	for title, c := range map[string]struct {
		code     int
		to       string
		followed bool
	}{
		"a renamed repository":   {307, "https://forge.example.com", true},
		"a write become a read":  {301, "https://forge.example.com", false},
		"another host":           {307, "https://elsewhere.example.com", false},
		"the host, in the clear": {308, "http://forge.example.com", false},
	} {
		t.Run(title, func(t *testing.T) {
			onEach(t, func(t *testing.T, server *forgetest.Server, client forge.Forge) {
				server.Change(func(s *forgetest.State) {
					s.Intercept = func(w http.ResponseWriter, r *http.Request, _ http.Handler) bool {
						s.Intercept = nil
						http.Redirect(w, r, c.to+r.URL.EscapedPath(), c.code)
						return true
					}
				})
				err := client.SetStatus(t.Context(), pending)
				seen := server.State()
				if (err == nil) != c.followed || (len(seen.Calls) == 2) != c.followed || (len(seen.Statuses) == 1) != c.followed {
					t.Errorf("got %v after %v, want followed = %t", err, seen.Calls, c.followed)
				}
			})
		})
	}
}

func TestAnEchoedTokenIsInNoError(t *testing.T) {
	onEach(t, func(t *testing.T, server *forgetest.Server, client forge.Forge) {
		for padding := range 310 { // wherever the message is cut
			server.Answer(http.StatusBadRequest, strings.Repeat("x", padding)+forgetest.Token+"\nis bad")
			if text := client.SetStatus(t.Context(), pending).Error(); strings.Contains(text, "token-") || strings.Contains(text, "\n") {
				t.Fatalf("got %q", text)
			}
		}
	})
}

func TestAnAnswerThatIsNotTheAPIsIsNoSuccess(t *testing.T) {
	onEach(t, func(t *testing.T, server *forgetest.Server, client forge.Forge) {
		server.Change(func(s *forgetest.State) {
			s.Intercept = func(w http.ResponseWriter, _ *http.Request, _ http.Handler) bool {
				fmt.Fprint(w, "<html>Sign in</html>")
				return true
			}
		})
		if err := client.SetStatus(t.Context(), pending); err == nil {
			t.Error("a proxy's sign-in page passed for a delivered status")
		}
	})
}

func TestARotatedTokenIsUsedAtOnce(t *testing.T) {
	on(t, forge.GitHub, func(t *testing.T, server *forgetest.Server, _ forge.Forge) {
		config, file := server.Config(), filepath.Join(t.TempDir(), "token")
		config.Token = secret.From(file, "")
		client, err := forge.New(config)
		must(t, err)
		must(t, os.WriteFile(file, []byte("expired"), 0o600))
		if err := client.SetStatus(t.Context(), pending); err == nil {
			t.Fatal("an expired token was taken")
		}
		must(t, os.WriteFile(file, []byte(forgetest.Token), 0o600))
		must(t, client.SetStatus(t.Context(), pending))
	})
}
