package forge

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/sorsa-gitops/sorsa/e2e/internal/rig"
	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/repo/plan"
	"github.com/sorsa-gitops/sorsa/internal/testenv"
)

func readExample[T any](t *testing.T, name string) (example T) {
	t.Helper()
	data, err := os.ReadFile(testbed.Path("examples/ci/" + name))
	testbed.Must(t, err)
	testbed.Must(t, yaml.Unmarshal(data, &example))
	return example
}

// planInCI runs a job's script on a valid and then an invalid proposal, whose base has since gained a
// service. checkOut leaves a new clone as the runner would and returns its variables, and the script must write the plan to plan.txt.
func planInCI(t *testing.T, script string, checkOut func(repo *testbed.Repo, git func(...string)) []string) {
	t.Helper()
	repo := testbed.NewRepo(t)
	repo.Write(rig.File("shop/cart"), rig.Descriptor("cart", "cart:1"))
	ancestor := repo.Commit("Add the cart")
	repo.Write(rig.File("shop/pay"), rig.Descriptor("pay", "pay:1"))
	repo.CommitAndPush("Add payments")

	for code, c := range []struct{ line, want string }{{"port: 81", "cart:2"}, {"prot: 81", "projects/shop/cart.yaml:5:3"}} {
		repo.Git("checkout", "-B", "topic", ancestor)
		repo.Write(rig.File("shop/cart"), rig.Descriptor("cart", "cart:2", c.line))
		repo.Commit("Release cart 2")
		repo.ForcePush()
		repo.Git("checkout", "--detach", "main")
		repo.Git("merge", "--no-edit", "topic")
		repo.Git("push", "--force", "origin", "HEAD:refs/pull/1/merge")

		dir := t.TempDir()
		repo.Git("init", dir)
		repo.Git("-C", dir, "remote", "add", "origin", "file://"+repo.Remote)
		variables := checkOut(repo, func(args ...string) { repo.Git(append([]string{"-C", dir}, args...)...) })
		cmd := exec.CommandContext(t.Context(), testenv.Program(t, "bash"), "-ec", script)
		cmd.Dir, cmd.Env = dir, append(testbed.GitEnv(), "PATH="+filepath.Dir(testbed.Binary(t, "sorsa"))+":"+os.Getenv("PATH"), "DEPLOY_PATH=.")
		cmd.Env = append(cmd.Env, variables...)
		output, _ := cmd.CombinedOutput()
		expect(t, "the exit code after "+string(output), cmd.ProcessState.ExitCode(), code)
		written, err := os.ReadFile(filepath.Join(dir, "plan.txt"))
		testbed.Must(t, err)
		has(t, string(written), c.want, "!pay")
	}
}

// workflowStep returns the script of a step in the GitHub workflow.
func workflowStep(t *testing.T, name string) string {
	t.Helper()
	type step struct{ Name, Run string }
	steps := readExample[struct {
		Jobs map[string]struct{ Steps []step }
	}](t, "github-actions.yaml").Jobs["plan"].Steps
	i := slices.IndexFunc(steps, func(s step) bool { return s.Name == name })
	if i < 0 {
		t.Fatalf("the workflow has no step %q", name)
	}
	return steps[i].Run
}

func TestTheGitHubWorkflowPlansTheMerge(t *testing.T) {
	t.Parallel()
	planInCI(t, workflowStep(t, "Plan"), func(_ *testbed.Repo, git func(...string)) []string {
		git("fetch", "--depth=2", "origin", "refs/pull/1/merge")
		git("checkout", "FETCH_HEAD")
		return []string{"RUNNER_TEMP=" + t.TempDir(), "GITHUB_STEP_SUMMARY=plan.txt"}
	})
}

func TestTheGitHubWorkflowPlansAllThatAMergeQueueWouldMerge(t *testing.T) {
	t.Parallel()
	expect(t, "events", readExample[struct{ On []string }](t, "github-actions.yaml").On, []string{"pull_request", "merge_group"})
	planInCI(t, workflowStep(t, "Plan"), func(_ *testbed.Repo, git func(...string)) []string {
		git("fetch", "origin", "+refs/heads/*:refs/remotes/origin/*", "refs/pull/1/merge:queue")
		git("checkout", "--detach", "queue")
		git("-c", "user.name=Queue", "-c", "user.email=queue@example.com", "commit", "--allow-empty", "--message", "The next in the queue")
		return []string{"RUNNER_TEMP=" + t.TempDir(), "GITHUB_STEP_SUMMARY=plan.txt", "QUEUE_BRANCH=refs/heads/main"}
	})
}

func TestTheGitHubWorkflowKeepsOneCommentAndStartsNoneForNoChanges(t *testing.T) {
	t.Parallel()
	// This gh lists our comment's ID if there is one, and prints each write.
	const gh = `gh() { if [ "$2" = --paginate ]; then printf %s "$OURS"; else echo "$@"; cat comment.md; fi; }` + "\n"
	const issues = "https://forge.example.com/api/v3/repos/acme/deploy/issues"
	quiet := (&plan.Plan{Environment: "prod"}).Markdown(0)
	loud := (&plan.Plan{Environment: "staging", Warnings: []manifest.Problem{{Message: "look"}}}).Markdown(0)
	for _, c := range []struct {
		plan, ours string
		want       []string
	}{
		{quiet + "\n" + loud, "", []string{issues + "/7/comments ", "<!-- sorsa/ci -->", loud, "abc123", "!PATCH"}},
		{quiet, "42\n", []string{"PATCH " + issues + "/comments/42 ", quiet}},
		{quiet + "\n" + quiet, "", []string{"!api"}},
		{"", "42\n", []string{"!api"}},
	} {
		dir := t.TempDir()
		testbed.Must(t, os.WriteFile(filepath.Join(dir, "plan.md"), []byte(c.plan), 0o600))
		cmd := exec.CommandContext(t.Context(), testenv.Program(t, "bash"), "-ec", gh+workflowStep(t, "Keep one comment"))
		cmd.Env = []string{
			"PATH=" + os.Getenv("PATH"), "RUNNER_TEMP=" + dir, "OURS=" + c.ours, "NUMBER=7", "HEAD_SHA=abc123",
			"GITHUB_API_URL=https://forge.example.com/api/v3", "GITHUB_REPOSITORY=acme/deploy",
		}
		output, err := cmd.CombinedOutput()
		testbed.Must(t, err)
		has(t, string(output), c.want...)
	}
}

func planOnGitLab(t *testing.T, checkOut func(repo *testbed.Repo, git func(...string)) []string) {
	t.Helper()
	job := readExample[map[string]struct{ Script []string }](t, "gitlab-ci.yaml")["sorsa-plan"]
	planInCI(t, strings.Join(job.Script, "\n"), func(repo *testbed.Repo, git func(...string)) []string {
		git("fetch", "origin", "topic")
		git("checkout", "FETCH_HEAD")
		return append(checkOut(repo, git), "CI_MERGE_REQUEST_PROJECT_ID=1", "CI_MERGE_REQUEST_TARGET_BRANCH_NAME=main")
	})
}

func TestTheGitLabJobPlansTheMerge(t *testing.T) {
	t.Parallel()
	planOnGitLab(t, func(*testbed.Repo, func(...string)) []string { return []string{"CI_PROJECT_ID=1"} })
}

func TestTheGitLabJobInAForkPlansAgainstTheTargetProject(t *testing.T) {
	t.Parallel()
	planOnGitLab(t, func(repo *testbed.Repo, git func(...string)) []string {
		// In the fork, the branch has the proposal already, which would make a plan of nothing.
		fork := t.TempDir()
		repo.Git("init", "--bare", fork)
		git("remote", "set-url", "origin", fork)
		git("push", "origin", "HEAD:refs/heads/main")
		return []string{"CI_PROJECT_ID=2", "CI_MERGE_REQUEST_PROJECT_URL=file://" + strings.TrimSuffix(repo.Remote, ".git")}
	})
}
