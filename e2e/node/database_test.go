//go:build node

package node

import (
	"fmt"
	"net/url"
	"strings"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sorsa-gitops/sorsa/e2e/internal/reader"
	"github.com/sorsa-gitops/sorsa/e2e/internal/rig"
	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
	"github.com/sorsa-gitops/sorsa/e2e/internal/testnode"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
)

// sql has a service run a statement in a database, with the credentials that its pod was given.
func (s shop) sql(service, database, statement string) string {
	s.t.Helper()
	return strings.TrimSpace(s.get(service, "/sql?"+url.Values{"database": {database}, "statement": {statement}}.Encode()))
}

func (s shop) expectRow(after string) {
	s.t.Helper()
	testbed.Eventually(s.t, "the row after "+after, func() error {
		if got := s.sql("cart", "cart", "SELECT item FROM orders"); got != "duck" {
			return fmt.Errorf("got %q", got)
		}
		return nil
	})
	s.t.Logf("read the row after %s", after)
}

// awaitDatabase waits until the cart's database has a phase, and some text in its detail.
func (s shop) awaitDatabase(phase, detail string) {
	s.t.Helper()
	s.awaitField("asvc", ".status.database['phase','detail']", func(got string) bool {
		return strings.HasPrefix(got, phase) && strings.Contains(got, detail)
	})
}

func testARowOutlastsEverything(s shop) {
	s.node.InstallCloudNativePG(s.t)
	s.node.Load(s.t, testnode.Image{Name: workloadImage + "sql", Program: s.workload, Args: []string{"serve", "sql"}, Files: testnode.PSQL(s.t)})
	deploy := func(name string) {
		s.Repo.Write(rig.File("shop/"+name), strings.Replace(container(name, "sql", "port: 9000"), "database: none", "database: platform", 1))
	}
	deploy("cart")
	deploy("pay")
	sha := s.Push("Deploy two services with databases")
	s.Start().Verdict(sha, state.Succeeded)
	s.sql("cart", "cart", "CREATE TABLE orders (item text); INSERT INTO orders VALUES ('duck')")
	s.expectRow("writing it")

	if got := s.sql("pay", "pay", "SELECT current_user"); got != "pay" {
		s.t.Errorf("the sibling's own database answered %q", got)
	}
	if got := s.sql("pay", "cart", "SELECT tablename FROM pg_tables WHERE schemaname = 'public'"); !strings.Contains(got, "pg_hba.conf rejects") {
		s.t.Errorf("the sibling got %q from the cart's database, want a refusal", got)
	}

	// The page's first file has an image that is not here, and the test has deployed its like.
	page := reader.Of(s.t, s.Plane).Open("databases.md")
	page.Omit(rig.File(cart))
	s.kubectl("patch", "cluster/ankka-db", "--type=merge", `--patch={"spec": {"enablePDB": true, "postgresql": {"pg_hba": null}}}`)
	s.awaitDatabase("Provisioned", "blocks the draining of its node")
	s.awaitDatabase("Provisioned", "connect to the others' databases")
	page.Under("What is made")
	s.awaitField("asvc", ".status.database['phase','detail']", func(got string) bool {
		return strings.HasPrefix(got, "Provisioned") && !strings.Contains(got, "enablePDB") && !strings.Contains(got, "pg_hba")
	})
	testbed.Eventually(s.t, "the disruption budget to go", func() error {
		if budgets := s.kubectl("get", "pdb", "--output=name"); budgets != "" {
			return fmt.Errorf("got %s", budgets)
		}
		return nil
	})

	// A drain evicts each pod. Draining the node itself would stop the other tests.
	instance := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: s.namespace, Name: "ankka-db-1"}}
	testbed.Must(s.t, s.node.Client.SubResource("eviction").Create(s.t.Context(), instance, &policyv1.Eviction{}))
	s.awaitDatabase("Waiting", "Cluster ankka-db is not ready")
	s.shell("sorsa services restart shop/cart --push; sorsa wait HEAD")
	s.awaitDatabase("Provisioned", "")
	s.expectRow("an eviction of the database and a restart")

	first := s.get("cart", "/env/ANKKA_DB_PASSWORD")
	page.Under("Rotate a password")
	s.awaitOnlyPods(2)
	if s.get("cart", "/env/ANKKA_DB_PASSWORD") == first {
		s.t.Error("the pod still has the first password")
	}
	s.expectRow("a rotation")

	s.shell("sorsa services delete shop/cart --push; sorsa wait HEAD")
	s.awaitOnlyPods(1)
	deploy("cart")
	s.Succeed("Bring the cart back")
	s.awaitDatabase("Recovered", "")
	s.expectRow("being deleted and made again")

	page.Under("Back up a database")
	page.Next()
	s.awaitDatabase("Failed", "Cluster ankka-db is gone")
	if clusters := s.kubectl("get", "clusters", "--output=name"); clusters != "" {
		s.t.Fatalf("got %s, want no empty one", clusters)
	}
	page.Rest()
	s.expectRow("a restore")
}
