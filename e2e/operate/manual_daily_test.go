package operate

import (
	"context"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/sorsa-gitops/sorsa/e2e/internal/rig"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/resource"
	"github.com/sorsa-gitops/sorsa/internal/testenv"
)

// These follow the pages about working with a control plane that runs.

func followDayToDay(u user) {
	github := u.allowPullRequests()
	u.runShop("staging", "prod")
	u.page.Under("Release an image", `succeeded`)
	u.runs("1.5.0")
	u.page.Under("Promote it", `Opened pull request`)
	if pulls := github.State().Pulls; len(pulls) != 1 || !strings.Contains(pulls[0].Body, "cart:1.5.0") {
		u.t.Errorf("the forge has the pull requests %+v", pulls)
	}
	u.page.Under("Roll it back", `Roll back shop/cart.*succeeded`)
	u.runs("1.4.2")
	u.page.Under("Pause, resume or restart")
	u.Run("sorsa wait HEAD; sorsa services history shop/cart", `restarted.*resumed.*paused`)
	u.page.Under("Change many services at once", `Restart shop/cart and shop/web.*succeeded.*Dry run`)
	u.runs("1.6.0")
	u.page.Under("Delete a service", `Delete shop/web.*succeeded`)
	u.Gone("shop/web")
}

func followRepository(u user) {
	u.pushShop()
	u.page.Rest(`Valid: 2 services.*cart:1\.4\.1.*layers/prod-size\.yaml`)
}

func followPlans(u user) {
	u.pushShop()
	u.Deploy("shop/cart", "registry.example.com/cart:1.4.3")
	u.Repo.Remove(rig.File("shop/web"))
	u.Env = append(u.Env, "SORSA_SERVER=") // The page says that it needs none.
	u.page.Next(`1 to delete, 1 to update.*Delete shop/web\n  ! removes 1 pod.*Update shop/cart\n  ~ image: .*1\.4\.3.*> rolls 1 pod`)
	u.Repo.Commit("Release the cart")
	u.page.Next(`"action": "update"`, `"action": "delete"`)
}

func followVerdicts(u user) {
	u.runShop()
	u.Deploy("shop/cart", "registry.example.com/cart:1.4.3")
	u.Repo.Commit("Release the cart")
	u.page.Next(`succeeded.*Release the cart.*applied +2 +\S+cart:1\.4\.3`)
}

func followObstacles(u user) {
	u.runShop()
	remove := u.Admit("shop", func(context.Context, admission.Request) admission.Response { return admission.Denied("no") })
	u.Deploy("shop/cart", "registry.example.com/cart:1.4.3")
	sha := u.Push("Release the cart")
	u.Verdict(sha, state.Failure)
	const denied = `the cluster refused the resource: admission webhook "policy.example.com" denied the request`
	u.page.Next(`cart: ` + denied + `.*shop/cart.*` + denied)
	remove()
	u.Verdict(sha, state.Succeeded)
}

func followOperating(u user) {
	u.runShop()
	u.page.Next(u.Repo.Head()[:7])
	u.page.Next(`shop/cart is paused.*shop/cart follows Git again`)
	u.page.Next(`annotated.*annotated`)
	u.runs("1.4.2")

	u.Repo.Remove(rig.File("shop/cart"))
	u.Repo.Remove(rig.File("shop/web"))
	u.Verdict(u.Push("Empty the project"), state.Failure)
	u.page.Save("sorsa.yaml")
	u.Push("Consent")
	u.Gone("shop/cart")
	u.Live("shop/web")
}

func followReleasing(u user) {
	u.runShop("prod", "staging")
	u.startStaging(rig.New(u.t, cluster))
	u.page.Save("sorsa.yaml")
	u.Push("Release in stages")
	u.page.Next()

	u.Deploy("shop/cart", "registry.example.com/cart:1.5.0")
	u.Push("Release the cart")
	u.await("sorsa commits get HEAD", `pending.*(waiting for staging|frozen until|window)`)
	// Which gate is named depends on the day, so staging's answer shows for certain only without the calendar.
	rules, _, _ := strings.Cut(u.Repo.Read("sorsa.yaml"), "      windows:")
	u.Repo.Write("sorsa.yaml", rules)
	u.Push("Release on any day")
	u.await("sorsa services get shop/cart", `waiting for staging: .*baked \d+ of 30 min`)
	u.runs("1.4.2")
	u.page.Under("Ship a fix now", `Pushed .*cart:1\.4\.3.*Pushed .*Urgently release shop/cart`)
	u.runs("1.4.3")
}

// followEnvironments brings about the very state that the page shows. Staging has no operator, so that its cart stays updating.
func followEnvironments(u user) {
	const prodFile = "projects/shop/environments/prod.yaml"
	u.Repo.Write("sorsa.yaml", "environments: {staging: {}, prod: {}}")
	u.Repo.Write("projects/shop/environments/staging.yaml", "")
	u.Repo.Write(prodFile, "services: {wishes: {enabled: false}, search: {service: {port: 81}}}")
	u.Deploy("shop/cart", "registry.example.com/cart:1.4.1")
	u.Deploy("shop/search", "registry.example.com/search:0.20.0")
	u.Deploy("shop/wishes", "registry.example.com/wishes:0.1.0")
	u.Push("Open the shop")
	staging := u.startStaging(rig.NewUnoperated(u.t, cluster))
	u.Env = append(u.Env, "SORSA_UPSTREAM="+staging.URL(), "SORSA_UPSTREAM_TOKEN="+token)
	u.page.Next()

	u.Repo.Write("sorsa.yaml", "environments: {staging: {}, prod: {release: {after: staging}}}")
	u.Deploy("shop/cart", "registry.example.com/cart:1.5.0")
	u.Push("Release the cart")
	staging.Report(staging.Written("shop/cart", 2), resource.LifecycleUpdateInProgress, "")
	for _, service := range []string{"shop/search", "shop/wishes"} {
		staging.Report(staging.Written(service, 1), resource.LifecycleReady, "")
	}
	u.await("sorsa services list --all-environments", `waits for upstream +1\.5\.0 updating .*ready +0\.20\.0 ready .*0\.1\.0 ready `)
}

func followSecrets(u user) {
	testenv.Program(u.t, "age")
	// The shared operator's keys are another test's, so this page has an operator and namespaces of its own.
	u.Prefix = "sealed"
	github := u.allowPullRequests()
	u.Env = append(u.Env, "API_KEY=the first value")
	u.pushShop("prod", "staging")
	u.Write(".git/info/exclude", "*.key\nkey.pem\nkeys.txt\nmounted*\n")
	u.Write("key.pem", "a file's content\n")

	const shownKey = "age1ql3z7hjy54pw3hyww5ayyfg7zqgvc7w3j2elw8zmrj2kg5sfn9aqmcac8p"
	// The simulated node mounts nothing, so the test does the kubelet's work.
	const mount = `kubectl -n sorsa-system get secret sorsa-age-keys -o jsonpath='{.data.keys\.txt}' | base64 -d >mounted.new; mv mounted.new mounted`
	publicKey := regexp.MustCompile(`age1\w+`).FindString
	u.page.Under("Give an environment a key", `Public key: age1`)
	oldKey := publicKey(u.Run(mount + "; age-keygen -y prod.key"))
	sealTo := func(from, to string) {
		u.Repo.Write("sorsa.yaml", strings.Replace(u.Repo.Read("sorsa.yaml"), from, to, 1))
		u.Succeed("Set the key")
	}
	rig.StartOperator(u.t, cluster, "--namespace-prefix", u.Prefix, "--age-key-file", filepath.Join(u.Dir, "mounted"))
	u.Start("--environment", "prod")
	sealTo(shownKey, oldKey)

	u.page.Next(`Pushed .*Set the secret API_KEY`)
	u.Run("sorsa wait HEAD")
	deleteSecretsHolding(u.t, u.Plane, "the first value")
	u.page.Next(`Opened pull request.*Set the secret /etc/tls/key\.pem`)
	if pulls := github.State().Pulls; len(pulls) != 1 {
		u.t.Errorf("the forge has the pull requests %+v", pulls)
	}
	u.Run("git push; sorsa wait HEAD")
	deleteSecretsHolding(u.t, u.Plane, "a file's content\n")

	u.Own["age1…"] = oldKey
	u.Write("key.pem", "sealed without sorsa\n")
	u.Repo.Write("projects/shop/environments/staging.yaml", "services: {web: {enabled: false}}")
	u.Deploy("shop/web", "web:1", fmt.Sprintf("files: {/etc/key.pem: {sealed: %q}}", u.page.Next()))
	u.Succeed("Seal a file by hand")
	deleteSecretsHolding(u.t, u.Plane, "sealed without sorsa\n")

	u.Run("mv prod.key old.key")
	newKey := publicKey(u.page.Next(`sorsa-age-keys configured`))
	u.Run(mount)
	sealTo(oldKey, newKey)
	u.page.Rest(`succeeded`)
	u.Run("cp new.key mounted.new; mv mounted.new mounted")
	deleteSecretsHolding(u.t, u.Plane, "the first value")
	u.Run("sorsa services restart shop/cart -e prod --push; sorsa wait HEAD")
	deleteSecretsHolding(u.t, u.Plane, "the first value")
}

func followAPI(u user) {
	u.runShop("prod", "staging")
	staging := u.startStaging(rig.New(u.t, cluster))
	u.Own["https://sorsa.example.com"], u.Own["3f2a9c1"] = staging.URL(), staging.Verdict(u.Repo.Head(), state.Succeeded).SHA[:7]
	u.Env = append(u.Env, "TOKEN="+token)
	u.page.Next("^true\nsucceeded\n$")
}

func followOperator(u user) {
	u.Run("kubectl create namespace " + u.Own["ankka-shop"])
	cluster.Apply(u.t, u.page.Take("yaml"))
	// Thirty seconds, which is kubectl's limit, may not be enough on a busy machine.
	u.await("kubectl get asvc/site -n "+u.Own["ankka-shop"], `Ready`)
	u.page.Next(`condition met`, `ROUTE +CANARY +DATABASE +DETAIL`, `serviceName\s+<string>`)
}
