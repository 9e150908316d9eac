package forge

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/sorsa-gitops/sorsa/e2e/internal/rig"
	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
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
// service. checkOut leaves a new clone as the runner would, and the script must write the plan to plan.txt.
func planInCI(t *testing.T, script string, checkOut func(git func(...string))) {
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
		checkOut(func(args ...string) { repo.Git(append([]string{"-C", dir}, args...)...) })
		cmd := exec.CommandContext(t.Context(), testenv.Program(t, "bash"), "-ec", script)
		cmd.Dir, cmd.Env = dir, append(testbed.GitEnv(), "PATH="+filepath.Dir(testbed.Binary(t, "sorsa"))+":"+os.Getenv("PATH"),
			"DEPLOY_PATH=.", "CI_MERGE_REQUEST_TARGET_BRANCH_NAME=main", "RUNNER_TEMP="+t.TempDir(), "GITHUB_STEP_SUMMARY=plan.txt")
		output, _ := cmd.CombinedOutput()
		expect(t, "the exit code after "+string(output), cmd.ProcessState.ExitCode(), code)
		plan, err := os.ReadFile(filepath.Join(dir, "plan.txt"))
		testbed.Must(t, err)
		has(t, string(plan), c.want, "!pay")
	}
}

func TestTheGitHubWorkflowPlansTheMerge(t *testing.T) {
	t.Parallel()
	type step struct{ Name, Run string }
	var script string
	for _, step := range readExample[struct {
		Jobs map[string]struct{ Steps []step }
	}](t, "github-actions.yaml").Jobs["plan"].Steps {
		if step.Name == "Plan" {
			script = step.Run
		}
	}
	planInCI(t, script, func(git func(...string)) {
		git("fetch", "--depth=2", "origin", "refs/pull/1/merge")
		git("checkout", "FETCH_HEAD")
	})
}

func TestTheGitLabJobPlansTheMerge(t *testing.T) {
	t.Parallel()
	job := readExample[map[string]struct{ Script []string }](t, "gitlab-ci.yaml")["sorsa-plan"]
	planInCI(t, strings.Join(job.Script, "\n"), func(git func(...string)) {
		git("fetch", "origin", "topic")
		git("checkout", "FETCH_HEAD")
	})
}
