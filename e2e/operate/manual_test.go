package operate

import (
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sorsa-gitops/sorsa/e2e/internal/reader"
	"github.com/sorsa-gitops/sorsa/e2e/internal/rig"
	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/forge"
	"github.com/sorsa-gitops/sorsa/internal/forge/forgetest"
	"github.com/sorsa-gitops/sorsa/internal/testenv/manual"
)

// followers set up what a page takes for granted, and check what it promises.
var followers = map[string]func(user){
	"access.md":             followAccess,
	"day-to-day.md":         followDayToDay,
	"environments.md":       followEnvironments,
	"forges.md":             followForges,
	"git.md":                followGit,
	"journal.md":            followJournal,
	"migrating.md":          followMigrating,
	"monitoring.md":         followMonitoring,
	"moving-in.md":          followMovingIn,
	"notices.md":            followNotices,
	"obstacles.md":          followObstacles,
	"operating.md":          followOperating,
	"plans.md":              followPlans,
	"releasing.md":          followReleasing,
	"repository.md":         followRepository,
	"secrets.md":            followSecrets,
	"verdicts.md":           followVerdicts,
	"reference/api.md":      followAPI,
	"reference/operator.md": followOperator,
}

// TestTheManual follows every page that has examples, but for those that a test on the real node opens.
// A page with no follower is run from top to bottom, in the checkout of a running shop.
func TestTheManual(t *testing.T) {
	t.Parallel()
	onNode := openedOnTheNode(t)
	for _, page := range manual.Pages(t) {
		name, err := filepath.Rel("docs", page.Path)
		testbed.Must(t, err)
		follow, known := followers[name]
		if !known {
			if onNode[name] || !slices.ContainsFunc(page.Blocks, manual.Block.NeedsFollowing) {
				continue
			}
			follow = func(u user) { u.runShop() }
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			u := newUser(t)
			u.page = u.Open(name)
			follow(u)
			u.page.Rest()
		})
	}
}

// openedOnTheNode reads the node's tests, since a list of their pages could name one that they leave out.
func openedOnTheNode(t *testing.T) map[string]bool {
	files, err := filepath.Glob(testbed.Path("e2e/node/*_test.go"))
	testbed.Must(t, err)
	opened := map[string]bool{}
	for _, file := range files {
		source, err := os.ReadFile(file)
		testbed.Must(t, err)
		for _, call := range regexp.MustCompile(`(?m)^[^/\n]*\.Open\("(\S+\.md)"\)`).FindAllSubmatch(source, -1) {
			opened[string(call[1])] = true
		}
	}
	return opened
}

// user is someone with a page of the manual, a terminal, and a plane that has not started.
type user struct {
	*rig.Plane
	*reader.Shell
	t    *testing.T
	page *reader.Page
}

func newUser(t *testing.T) user {
	p := rig.New(t, cluster)
	// On a busy machine a slow write would otherwise fail a commit, and with it sorsa wait.
	p.Flags = []string{"--failure-grace", testbed.Patience.String()}
	return user{Plane: p, Shell: reader.Of(t, p), t: t}
}

// pushShop pushes a cart and a web, in any environments that are named, and returns the commit.
func (u user) pushShop(environments ...string) string {
	u.Deploy("shop/cart", "registry.example.com/cart:1.4.2")
	u.Deploy("shop/web", "registry.example.com/web:1.4.2")
	if len(environments) > 0 {
		u.Repo.Write("sorsa.yaml", "environments: {"+strings.Join(environments, ": {}, ")+": {}}\n")
	}
	for _, environment := range environments {
		u.Repo.Write("projects/shop/environments/"+environment+".yaml", "")
	}
	return u.Push("Open the shop")
}

// runShop is pushShop, with the plane running the first of the environments.
func (u user) runShop(environments ...string) {
	first := u.pushShop(environments...)
	if len(environments) > 0 {
		u.Flags = append(u.Flags, "--environment", environments[0])
	}
	u.Start().Verdict(first, state.Succeeded)
}

// token guards the servers that these tests start. It is what TOKEN_1 becomes in the manual's tokens.yaml.
const token = "0123456789abcdef1"

// startStaging starts a second control plane on the repository, in place of the manual's, and saves its token.
func (u user) startStaging(p *rig.Plane) *rig.Plane {
	u.Write("staging-token", token)
	p.Repo, p.Git, p.API = u.Repo, u.Git, withToken(u.t, p.URL(), nil)
	u.Own["https://sorsa.staging.example.com"] = p.URL()
	return p.Start("--environment", "staging", "--token-file", filepath.Join(u.Dir, "staging-token"))
}

// allowPullRequests gives the user a token for a stand-in for GitHub.
func (u user) allowPullRequests() *forgetest.Server {
	github := forgetest.New(forge.GitHub)
	server := httptest.NewServer(github)
	u.t.Cleanup(server.Close)
	u.Env = append(u.Env, "SORSA_FORGE=github", "SORSA_FORGE_URL="+server.URL+"/api/v3",
		"SORSA_FORGE_REPO="+forgetest.Repository, "SORSA_FORGE_TOKEN="+forgetest.Token)
	return github
}

// await waits until the output of a command matches a pattern.
func (u user) await(command, pattern string) {
	u.t.Helper()
	testbed.Eventually(u.t, command+" prints "+pattern, func() error {
		if output := u.Run(command + " || true"); !regexp.MustCompile("(?s)" + pattern).MatchString(output) {
			return fmt.Errorf("it prints %s", output)
		}
		return nil
	})
}

// runs waits until the cluster has confirmed that the cart runs a tag.
func (u user) runs(tag string) {
	u.t.Helper()
	u.await("sorsa services list", `shop/cart +Ready\b[^\n]*cart:`+regexp.QuoteMeta(tag))
}
