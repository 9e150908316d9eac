package operate

import (
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sorsa-gitops/sorsa/e2e/internal/rig"
	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
	"github.com/sorsa-gitops/sorsa/internal/api"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// plant creates a resource at generation 7, as another control plane would have.
func plant(t *testing.T, p *rig.Plane, name, image, more string) {
	t.Helper()
	cluster.Apply(t, fmt.Sprintf(`
apiVersion: v1
kind: Namespace
metadata: {name: %[1]s-shop, labels: {app.kubernetes.io/managed-by: ankka}}
---
apiVersion: %[2]s
kind: AnkkaService
metadata: {name: %[3]s, namespace: %[1]s-shop}
spec: {projectId: shop, serviceName: %[3]s, image: %[4]q, generation: 7, restarts: 2, provisionDatabase: false, progressDeadlineSeconds: 600,
  instanceType: small, cpuMillis: 500, memoryMiB: 512, autoscaling: {minInstances: 1, maxInstances: 10, targetCpuPercent: 80}, %[5]s}
`, p.Prefix, resource.GroupVersion, name, image, more))
}

func TestImportThenAdoptRollsNoPod(t *testing.T) {
	t.Parallel()
	p := rig.New(t, cluster)
	plant(t, p, "cart", "cart:1.10", `port: 9000, labels: {team: "no"}, env: [{name: Z, value: "010"}, {name: EMPTY, value: ""}, {name: A, value: "$(Z)\nx"}]`)
	plant(t, p, "project", "worker:1", "")
	plant(t, p, "idle", "idle:1", "port: 8080, paused: true, exposed: true")
	for _, name := range []string{"shop/cart", "shop/project"} {
		testbed.Eventually(t, name+" is Ready", func() error {
			if status := p.Live(name).Status; status.Lifecycle != resource.LifecycleReady {
				return fmt.Errorf("its status is %+v", status)
			}
			return nil
		})
	}
	pods := p.Pods("shop")

	says(t, p, 0, "import", "Services found: 3", "will roll no pod", "shop/idle: whether it is paused")
	want := "name: idle\nservice:\n  image: idle:1\n  port: 8080\n  database: none\n"
	if diff := cmp.Diff(want, p.Repo.Read("projects/shop/idle.yaml")); diff != "" {
		t.Errorf("the descriptor (-want +got):\n%s", diff)
	}
	p.Push("import")
	says(t, p, 0, "import", "Files written to .: 0")

	p.Start("--adopt")
	p.Ready("shop/cart", 7)
	p.Ready("shop/project", 7)
	p.Service("shop/idle", "paused and exposed", func(s *api.Service) bool { return s.Confirmed && s.Paused && s.Exposed && s.Generation == 7 })
	p.Polls(2)
	if now := p.Pods("shop"); len(pods) != 2 || !slices.Equal(pods, now) {
		t.Errorf("the pods were %v, and are %v", pods, now)
	}
}

func TestImportOfASecondEnvironmentWritesOnlyWhatDiffers(t *testing.T) {
	t.Parallel()
	p := rig.NewUnoperated(t, cluster)
	says(t, p, 1, "import", "has no such service")
	plant(t, p, "cart", "cart:1", "port: 9000")
	plant(t, p, "odd", "odd:1", "port: 9000, customHostnames: [shop.example.com], databaseCluster: other")
	plant(t, p, "agent", "agent:1", "port: 9000, hosting: process")

	p.Deploy("shop/cart", "cart:2")
	p.Deploy("shop/preview", "preview:1")
	p.Repo.Write("projects/shop/environments/staging.yaml", "")
	p.Repo.Write("sorsa.yaml", "environments: {staging: {}}")
	says(t, p, 1, "import -e prod", `there is no environment "prod"`, "nothing was written")
	p.Repo.Write("sorsa.yaml", "environments: {staging: {}, prod: {}}")
	p.Repo.Commit("staging")

	says(t, p, 1, "import -e prod", "shop/odd: no descriptor here gives its spec.databaseCluster\n", "shop/odd: it would also start in staging", "shop/agent: its protocol")
	if changed := p.Repo.Git("diff", "--name-only"); changed != "" {
		t.Errorf("it overwrote %s", changed)
	}
	says(t, p, 1, "explain shop/preview -e prod", "not enabled")
	says(t, p, 0, "explain shop/cart -e prod", "cart:1", "environments/prod.yaml")
}
