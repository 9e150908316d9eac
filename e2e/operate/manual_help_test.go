package operate

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/forge/forgetest"
	"github.com/sorsa-gitops/sorsa/internal/testenv"
	"github.com/sorsa-gitops/sorsa/internal/testenv/manual"
)

// helpCases say, for a command's examples, what they take for granted, and a pattern for what each prints or leaves.
var helpCases = map[string]struct{ before, after, prints string }{
	"commits get":         {prints: `succeeded`},
	"commits list":        {prints: `succeeded|^\w{40}\n$`},
	"diff":                {before: "sorsa render -e staging >staging.json", after: "cat staging.json", prints: `cart:1\.4\.1`},
	"doctor":              {prints: `"healthy": true`},
	"explain":             {prints: `cart:1\.4\.1|^\w{64} `},
	"import":              {before: "cd $(mktemp -d ~/new.XXXX); cp -R ~/chart ~/*.yaml .", after: "sorsa validate deploy", prints: `Valid: \d`},
	"init":                {before: "cd $(mktemp -d ~/new.XXXX)", after: "find . -name sorsa.yaml", prints: `sorsa\.yaml\n$`},
	"journal backup":      {after: "gunzip -cf sorsa.backup* | sorsa journal restore - --data-dir restored", prints: `intact`},
	"journal export":      {before: "cp -R ~/stopped data", after: "touch events.jsonl; cat events.jsonl", prints: `"rolled-back"`},
	"journal restore":     {before: "cp ~/sorsa.backup* .", prints: `intact`},
	"journal verify":      {before: "cp -R ~/stopped data; mkdir archive", prints: `intact`},
	"notify test":         {before: "cp ~/notify.yaml .", prints: `shop-oncall`},
	"plan":                {before: "sorsa services delete shop/web; sorsa services restart shop/cart; git reset -q HEAD~", prints: `1 to `},
	"reconcile":           {prints: `cart +created \(dry run\)`},
	"render":              {after: "touch prod.json; cat prod.json", prints: `cart:1\.4\.1`},
	"run":                 {prints: `recorded a commit`},
	"schema":              {after: "cat descriptor.schema.json", prints: `"\$schema"`},
	"services delete":     {prints: `Delete (shop/cart|legacy/last)`},
	"services expose":     {prints: `exposed: false -> true`},
	"services get":        {prints: `Ready|^true`},
	"services history":    {prints: `applied`},
	"services list":       {prints: `cart +(Ready|1\.4\.1 ready)|^last\n$`},
	"services pause":      {prints: `paused: false -> true|shop/cart is paused`},
	"services promote":    {prints: `Opened pull request`},
	"services reseal":     {before: "cp ~/old.key old-key.txt", prints: `env\.DSN`},
	"services restart":    {prints: `restartedAt`},
	"services resume":     {before: "sorsa services pause -p shop --push", prints: `paused: true -> false|shop/cart follows Git again`},
	"services rollback":   {prints: `cart:1\.4\.1 -> \S+cart:1\.4\.2`},
	"services set-image":  {prints: `cart:1\.4\.[23]`},
	"services set-secret": {before: "echo a key >key.pem", prints: `<sealed \w+>`},
	"services unexpose":   {before: "sorsa services expose -p shop --push", prints: `exposed: true -> false`},
	"status":              {prints: `prod|^true`},
	"sync":                {prints: `Fetch prompted`},
	"validate":            {prints: `Valid: 4 services`},
	"wait":                {prints: `succeeded`},
}

// helpExceptions are the examples that print something other than the rest of their command's.
var helpExceptions = map[string]string{"sorsa services list --at 2h\n": `^No services found`}

// TestTheExamplesOfEachCommand runs the examples of --help, as the reference has them. Each stands
// alone, so each gets a fresh copy of a repository. Those that name staging get one that has it.
func TestTheExamplesOfEachCommand(t *testing.T) {
	t.Parallel()
	var elsewhere string // what the tests of the other pages run
	for _, page := range manual.Pages(t) {
		for _, block := range page.Blocks.Where(manual.Block.IsCommands) {
			elsewhere += "\n" + block.Text
		}
	}
	for _, environments := range [][]string{{"prod"}, {"staging", "prod"}} {
		t.Run(environments[0], func(t *testing.T) {
			t.Parallel()
			u := newUser(t)
			github := u.allowPullRequests()
			u.prepareForHelp(environments)
			ran := 0
			for _, block := range manual.Read(t, "reference/cli.md").Blocks {
				for _, found := range regexp.MustCompile(`(?m)^  ([a-z].*\n)`).FindAllStringSubmatch(block.Text, -1) {
					example := found[1]
					if strings.Contains(elsewhere, "\n"+example) || strings.Contains(example, "staging") != slices.Contains(environments, "staging") {
						continue
					}
					// Two examples may make the very same commit, for which there can be only one pull request.
					github.Change(func(s *forgetest.State) { s.Pulls = nil })
					c, known := helpCases[strings.TrimPrefix(block.Heading, "sorsa ")]
					if !known {
						t.Fatalf("helpCases must say what %s prints", block.Heading)
					}
					c.prints, ran = cmp.Or(helpExceptions[example], c.prints), ran+1
					u.Run("cd $(mktemp -d ~/copy.XXXX); cp -R " + u.Repo.Dir + " " + u.Repo.Remote + " .; cd work; git remote set-url origin $PWD/../deploy.git; ln -s . deploy\n" + c.before)
					if output := u.Enter(example + c.after + "\n"); !regexp.MustCompile(c.prints).MatchString(output) {
						t.Errorf("%sprints nothing like %q:\n%s", example, c.prints, output)
					}
				}
			}
			if ran < 5 {
				t.Errorf("only %d examples were found", ran)
			}
		})
	}
}

// prepareForHelp runs a shop with a history, in the first of some environments, and makes the files that the examples name.
func (u user) prepareForHelp(environments []string) {
	testenv.Program(u.t, "age")
	chat := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	u.t.Cleanup(chat.Close)
	u.besideDeploy()
	u.writeChart()
	u.Write("token", token)
	u.Write("notify.yaml", "- {name: shop-oncall, kind: slack, url: "+chat.URL+"}")
	u.Env = append(u.Env, "HOME="+u.Dir, "SORSA_ENVIRONMENT=prod")

	u.Deploy("legacy/last", "last:1")
	for _, environment := range environments {
		u.Repo.Write("projects/legacy/environments/"+environment+".yaml", "")
	}
	// No operator has this test's keys, so the service with a sealed value is paused.
	u.Deploy("shop/sealed", "sealed:1")
	u.pushShop(environments...)
	u.Run(`age-keygen -o old.key; age-keygen -o new.key; helm template ./chart >frontend.yaml; : >cart.yaml; cd deploy
		echo "sealTo: $(age-keygen -y ~/old.key)" >>sorsa.yaml; git commit -qam "Set the key"
		sorsa services pause shop/sealed -e prod; sorsa services set-secret shop/sealed DSN -e prod
		sed -i.old "s/age1.*/$(age-keygen -y ~/new.key)/" sorsa.yaml; rm sorsa.yaml.old`)
	first := u.Push("Rotate the key")
	u.Start("--environment", environments[0], "--failure-grace", "1s").Verdict(first, state.Succeeded)
	u.Deploy("legacy/last", "last:crash", "rollout: {failureThreshold: 1}")
	u.Repo.Git("tag", "v1.4.0", u.Push("Break a service"))
	u.Ready("legacy/last", 3)
	u.Run("sorsa services set-image shop/cart --tag 1.4.1 -e " + environments[0])
	u.Repo.Push()
	head := u.Verdict(u.Repo.Head(), state.Succeeded).SHA
	u.Run("cd; sorsa journal backup sorsa.backup; gzip -k sorsa.backup; sorsa journal restore sorsa.backup --data-dir stopped; GITHUB_SHA=" + head)

	maps.Copy(u.Own, map[string]string{
		"https://sorsa.example.com": u.URL(), "https://sorsa.staging.example.com": u.URL(), "prod.kubeconfig": cluster.Kubeconfig,
		"/var/lib/sorsa": "data", "/mnt/archive": "archive", "3f2a9c1": head[:7], "generation 12": "generation 1",
		"2026-01-05 10:00": time.Now().Add(time.Minute).Format(time.DateTime),
	})
	u.Background = func(cmd *exec.Cmd) string {
		cmd.Env = append(cmd.Env, "SORSA_LISTEN="+testbed.FreeAddress(u.t), "SORSA_DATA_DIR="+u.t.TempDir(), "SORSA_NAMESPACE_PREFIX=idle-"+u.Prefix)
		process := testbed.StartCommand(u.t, cmd)
		defer process.Kill()
		// The list names the image, and a control plane the commit.
		process.Await(u.t, "it is at work", func() error {
			if output := process.Output(); !strings.Contains(output, "cart:1.4.1") && !strings.Contains(output, "commit="+head) {
				return fmt.Errorf("it has printed %q", output)
			}
			return nil
		})
		return process.Output()
	}
}
