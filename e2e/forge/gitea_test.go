package forge

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"code.gitea.io/sdk/gitea"

	"github.com/sorsa-gitops/sorsa/e2e/internal/rig"
	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
	"github.com/sorsa-gitops/sorsa/internal/forge"
	"github.com/sorsa-gitops/sorsa/internal/testenv"
)

// giteaConfig keeps Gitea to loopback, and its queues quick. It takes the folder and the port.
const giteaConfig = `
RUN_MODE = prod
WORK_PATH = %[1]s
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = %[2]s
ROOT_URL = http://127.0.0.1:%[2]s/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 60000
[security]
INSTALL_LOCK = true
[queue]
TYPE = channel
[webhook]
ALLOWED_HOST_LIST = loopback
DELIVER_TIMEOUT = 60
[actions]
ENABLED = false
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Warn
`

// The author owns every repository, and sorsa has an account of its own.
const (
	author = "author"
	bot    = "sorsa"
)

// giteaServer is shared by all tests.
type giteaServer struct {
	url, authorToken, botToken string
	asAuthor                   *gitea.Client
	// password is every user's.
	password string
}

// token makes a new token for a user.
func (g *giteaServer) token(t *testing.T, user string, scopes ...gitea.AccessTokenScope) string {
	client, err := gitea.NewClient(g.url, gitea.SetBasicAuth(user, g.password))
	testbed.Must(t, err)
	created, _, err := client.CreateAccessToken(gitea.CreateAccessTokenOption{Name: rand.Text(), Scopes: scopes})
	testbed.Must(t, err)
	return created.Token
}

var sharedGitea struct {
	once   sync.Once
	server *giteaServer
}

func startGitea(t *testing.T, program string) *giteaServer {
	// Gitea will not run as root, and another user cannot enter the test's own folders.
	dir, err := os.MkdirTemp("", "sorsa-gitea-")
	testbed.Must(t, err)
	suite.Cleanup(func() { os.RemoveAll(dir) })
	address := testbed.FreeAddress(t)
	_, port, err := net.SplitHostPort(address)
	testbed.Must(t, err)
	config := filepath.Join(dir, "app.ini")
	testbed.Must(t, os.WriteFile(config, fmt.Appendf(nil, giteaConfig, dir, port), 0o600))
	var user *syscall.Credential
	if os.Geteuid() == 0 {
		const nobody = 65534
		user = &syscall.Credential{Uid: nobody, Gid: nobody}
		testbed.Must(t, os.Chown(dir, nobody, nobody))
		testbed.Must(t, os.Chown(config, nobody, nobody))
	}
	command := func(args ...string) *exec.Cmd {
		cmd := exec.Command(program, append([]string{"--config", config}, args...)...)
		cmd.Dir, cmd.SysProcAttr = dir, &syscall.SysProcAttr{Credential: user}
		cmd.Env = []string{"HOME=" + dir, "USER=nobody", "PATH=" + os.Getenv("PATH")}
		return cmd
	}

	g := &giteaServer{url: "http://" + address, password: rand.Text()}
	testbed.StartCommand(suite, command("web")).Await(t, "Gitea serves", func() error {
		response, err := http.Get(g.url + "/api/healthz")
		if err != nil {
			return err
		}
		return response.Body.Close()
	})
	for _, name := range []string{author, bot} {
		create := command("admin", "user", "create", "--username", name, "--password", g.password, "--email", name+"@example.com", "--must-change-password=false")
		if output, err := create.CombinedOutput(); err != nil {
			t.Fatalf("create the user %s: %v\n%s", name, err, output)
		}
	}
	g.botToken = g.token(t, bot, "write:repository", "write:issue", "read:user") // the scopes that the manual asks for
	g.authorToken = g.token(t, author, "all")
	g.asAuthor, err = gitea.NewClient(g.url, gitea.SetToken(g.authorToken))
	testbed.Must(t, err)
	return g
}

// hosted is a plane whose repository is on Gitea. It never polls, so all that it does, a webhook has prompted.
type hosted struct {
	*rig.Plane
	*giteaServer
	t    *testing.T
	name string
}

func onGitea(t *testing.T, p *rig.Plane) *hosted {
	t.Helper()
	program := testenv.Program(t, "gitea")
	if sharedGitea.once.Do(func() { sharedGitea.server = startGitea(t, program) }); sharedGitea.server == nil {
		t.Fatal("Gitea did not start")
	}
	h := &hosted{Plane: p, giteaServer: sharedGitea.server, t: t, name: p.Prefix}
	_, _, err := h.asAuthor.CreateRepo(gitea.CreateRepoOption{Name: h.name, DefaultBranch: "main"})
	testbed.Must(t, err)
	_, err = h.asAuthor.AddCollaborator(author, h.name, bot, gitea.AddCollaboratorOption{Permission: new(gitea.AccessModeWrite)})
	testbed.Must(t, err)
	_, _, err = h.asAuthor.CreateRepoHook(author, h.name, gitea.CreateHookOption{
		Type: gitea.HookTypeGitea, Active: true, Events: []string{"push", "pull_request"},
		Config: map[string]string{"url": p.URL() + "/hooks/gitea", "content_type": "json", "secret": hookSecret},
	})
	testbed.Must(t, err)

	repository := h.url + "/" + author + "/" + h.name + ".git"
	p.Repo.Git("remote", "set-url", "origin", strings.Replace(repository, "://", "://"+author+":"+h.authorToken+"@", 1))
	p.Flags = append(p.Flags, "--repo", repository, "--forge", "gitea", "--forge-token-file", secretFile(t, h.botToken),
		"--webhook-secret-file", secretFile(t, hookSecret), "--public-url", p.URL()+"/", "--interval", "1h", "--review-interval", "1h")
	return h
}

// open pushes the working copy's changes on a new branch, and proposes it.
func (h *hosted) open(branch, title string) (number int64, head string) {
	h.t.Helper()
	h.Repo.Git("checkout", "-b", branch)
	head = h.Repo.CommitAndPush(title)
	client, err := forge.New(forge.Config{
		Location: forge.Location{Kind: forge.Gitea, API: h.url + "/api/v1", Repository: author + "/" + h.name},
		Token:    func() (string, error) { return h.authorToken, nil },
	})
	testbed.Must(h.t, err)
	h.Process.Await(h.t, "Gitea knows the branch", func() error {
		pull, err := client.OpenPullRequest(h.t.Context(), forge.Proposal{Branch: branch, Base: "main", Title: title})
		number = int64(pull.Number)
		return err
	})
	return number, head
}

// merge merges a pull request as soon as Gitea allows, and returns the branch's new tip.
func (h *hosted) merge(number int64, style gitea.MergeStyle) string {
	h.t.Helper()
	h.Process.Await(h.t, "Gitea merges", func() error {
		merged, response, err := h.asAuthor.MergePullRequest(author, h.name, number, gitea.MergePullRequestOption{Style: style})
		if err == nil && !merged {
			err = fmt.Errorf("it answered %s", response.Status)
		}
		return err
	})
	tip, _, _ := strings.Cut(h.Repo.Git("ls-remote", "origin", "refs/heads/main"), "\t")
	return tip
}

// statuses waits until a commit's latest status of a name has a state, and returns all of that name, oldest first.
func (h *hosted) statuses(sha, name string, want gitea.StatusState) (all []*gitea.Status) {
	h.t.Helper()
	h.Process.Await(h.t, fmt.Sprintf("%s is %s on %.7s", name, want, sha), func() (err error) {
		if all, _, err = h.asAuthor.ListStatuses(author, h.name, sha, gitea.ListStatusesOption{}); err != nil {
			return err
		}
		all = slices.DeleteFunc(all, func(s *gitea.Status) bool { return s.Context != name })
		slices.SortFunc(all, func(a, b *gitea.Status) int { return int(a.ID - b.ID) })
		if len(all) == 0 {
			return errors.New("it has none")
		} else if last := all[len(all)-1]; last.State != want {
			return fmt.Errorf("it is %s: %s", last.State, last.Description)
		}
		return nil
	})
	return all
}

func (h *hosted) status(sha, name string, want gitea.StatusState) *gitea.Status {
	h.t.Helper()
	all := h.statuses(sha, name, want)
	return all[len(all)-1]
}

// comments returns sorsa's comments on a pull request.
func (h *hosted) comments(number int64) []*gitea.Comment {
	h.t.Helper()
	comments, _, err := h.asAuthor.ListIssueComments(author, h.name, number, gitea.ListIssueCommentOptions{})
	testbed.Must(h.t, err)
	return slices.DeleteFunc(comments, func(c *gitea.Comment) bool { return c.Poster.UserName != bot })
}

// plan waits for a pull request's plan status, and returns its one comment.
func (h *hosted) plan(number int64, head string, want gitea.StatusState) *gitea.Comment {
	h.t.Helper()
	h.status(head, planStatus, want)
	comments := h.comments(number)
	if len(comments) != 1 {
		h.t.Fatalf("got %d comments, want one", len(comments))
	}
	return comments[0]
}
