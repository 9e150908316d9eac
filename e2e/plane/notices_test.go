package plane

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/sorsa-gitops/sorsa/e2e/internal/rig"
	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
	"github.com/sorsa-gitops/sorsa/internal/api"
	"github.com/sorsa-gitops/sorsa/internal/notify"
)

// chat stands in for the receivers. Each has its name as its path, and all have the password in their URLs.
type chat struct {
	file string

	mu    sync.Mutex
	down  bool
	taken map[string][]string
}

const chatPassword = "the-password-in-the-url"

// newChat starts a receiver of each kind, and one more that never answers.
func newChat(t *testing.T) *chat {
	c := &chat{file: filepath.Join(t.TempDir(), "notify.yaml"), taken: map[string][]string{}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		name := strings.TrimPrefix(r.URL.Path, "/")
		if name == "silent" {
			<-r.Context().Done()
			return
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.down {
			http.Error(w, "cannot serve "+r.URL.String(), http.StatusServiceUnavailable)
		} else {
			c.taken[name] = append(c.taken[name], string(body))
		}
	}))
	t.Cleanup(server.Close)
	var file []byte
	for name, kind := range map[string]string{"slack": "slack", "teams": "teams", "discord": "discord", "webhook": "webhook", "silent": "webhook"} {
		file = fmt.Appendf(file, "- {name: %s, kind: %s, url: '%s/%[1]s?sig=%[4]s'}\n", name, kind, server.URL, chatPassword)
	}
	testbed.Must(t, os.WriteFile(c.file, file, 0o600))
	return c
}

func (c *chat) setDown(down bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.down = down
}

// heard waits until nothing is owed to a receiver that answers, and checks that each then has one message with each title.
func (c *chat) heard(t *testing.T, p *rig.Plane, titles ...string) (last notify.Notice) {
	t.Helper()
	testbed.Eventually(t, fmt.Sprint("the notices ", titles), func() error {
		c.mu.Lock()
		defer c.mu.Unlock()
		for _, name := range []string{"slack", "teams", "discord", "webhook"} {
			if len(c.taken[name]) != len(titles) {
				return fmt.Errorf("%s has %q", name, c.taken[name])
			}
			for i, title := range titles {
				mentions(t, name+"'s notice", c.taken[name][i], title)
			}
		}
		return json.Unmarshal([]byte(c.taken["webhook"][len(titles)-1]), &last)
	})
	p.Status("that nothing more is owed", func(s *api.Status) bool {
		owed := 0
		for _, receiver := range s.Receivers {
			if receiver.Name != "silent" {
				owed += receiver.Owed
			}
		}
		return owed == 0
	})
	return last
}

func TestAFailedCommitGivesOneNoticeThroughAnOutageAndAKill(t *testing.T) {
	t.Parallel()
	c := newChat(t)
	// A commit that failed before there were receivers is not news.
	p := running(t, "shop/cart")
	p.Repo.Write("projects/shop/old.yaml", "name: old\n")
	p.Verdict(p.Push("Break a file"), "failed")
	p.Process.Stop(t)
	p.Flags = []string{"--notify-file", c.file, "--public-url", "https://sorsa.example.com"}

	c.setDown(true)
	deploy(p.Start(), "crash", "shop/cart")
	bad := p.Push("Ship it")
	p.Verdict(bad, "failed")
	var status string
	testbed.Eventually(t, "the outage to show", func() error {
		if status, _ = p.Command("status"); !strings.Contains(status, "it answered 503 Service Unavailable; 1 notice owed") {
			return fmt.Errorf("the status is:\n%s", status)
		}
		return nil
	})
	p.Process.Kill()
	written := status + p.Process.Output()
	p.Start()
	c.setDown(false)
	notice := c.heard(t, p, "Rolled back in default: "+bad[:7])
	mentions(t, "the notice", fmt.Sprint(notice), "Ship it", "@example.com", "cart: ", "sorsa services rollback shop/cart", "https://sorsa.example.com/commits/"+bad)

	// Notices keep their order, so a repeat would come before the recovery.
	p.Process.Kill()
	deploy(p.Start(), "2", "shop/cart")
	p.Succeed("Mend it")
	c.heard(t, p, "Rolled back", "Recovered in default: "+bad[:7])

	written += p.MustCommand("journal", "export") + p.MustCommand("journal", "verify") + p.Process.Output()
	if strings.Contains(written, chatPassword) {
		t.Errorf("a URL shows in:\n%s", written)
	}

	p.MustCommand("notify", "test", "slack", "teams", "discord", "webhook", "--notify-file", c.file)
	c.heard(t, p, "Rolled back", "Recovered", "A test of sorsa")
	c.setDown(true)
	output, code := p.Command("notify", "test", "slack", "--notify-file", c.file)
	mentions(t, "a failed test", fmt.Sprint(output, "exit ", code), "failed: it answered 503", "exit 1")

	testbed.Must(t, os.WriteFile(c.file, []byte("- {kind: slak}"), 0o600))
	refused := p.Twin().Launch()
	same(t, "the exit code", refused.Wait(t), 1)
	mentions(t, "the refusal", refused.Output(), "notify.yaml:1:10: there is no such kind: choose from")
}

func TestAHaltedRolloutGivesOneNotice(t *testing.T) {
	t.Parallel()
	c, services := newChat(t), []string{"shop/a", "shop/b", "shop/c"}
	p := rig.New(t, cluster).Start("--notify-file", c.file)
	deploy(p, "1", services...)
	p.Succeed("Open the shop")
	p.Repo.Write("sorsa.yaml", "release: {waves: [1], bake: 1s}\n")
	p.Succeed("Release in waves")

	deploy(p, "crash", services...)
	bad := p.Push("Ship them all")
	notice := c.heard(t, p, "Rollout halted in default: "+bad[:7])
	mentions(t, "the reason", notice.Reason, "halted in wave 1")
	same(t, "whether it has a next step", notice.NextStep.Command != "", true)

	deploy(p, "1", services...)
	p.Succeed("Revert")
	c.heard(t, p, "Rollout halted", "Recovered in default: "+bad[:7])
}
