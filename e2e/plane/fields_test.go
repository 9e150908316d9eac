package plane

import (
	"path/filepath"
	"testing"

	"github.com/sorsa-gitops/sorsa/e2e/internal/rig"
	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
	"github.com/sorsa-gitops/sorsa/internal/api"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/testenv"
)

func TestEveryCharacterOfAValueArrives(t *testing.T) {
	t.Parallel()
	p := rig.NewUnoperated(t, cluster).Start()
	p.Repo.Write(rig.File("shop/cart"), `{name: cart, service: {image: 'cart:1', env: [{name: A, value: "a\x7f\x80\x85\x9f\u2028\ufeff\ufffe\uffff\U0001F986 b"}]}}`)
	p.Push("Deploy odd characters")
	same(t, "the value", *p.Written("shop/cart", 1).Spec.Env[0].Value, "a\x7f\u0080\u0085\u009f\u2028\ufeff\ufffe\uffff🦆 b")
}

func TestAPodPatchAndAFileAreStoredAsWritten(t *testing.T) {
	t.Parallel()
	p := rig.NewUnoperated(t, cluster).Start()
	const start = "name: cart\nservice:\n  image: cart:1\n  hosting: container\n  files: {/etc/app: {from: files/app}}\n  pod: "
	p.Repo.Write("files/app", "one\r\n")
	p.Repo.Write(rig.File("shop/cart"), start+"{spec: {nodeSelector: {a: b}, containers: [{name: cart, readinessProbe: null}], topologySpreadConstraints: null}}")
	p.Push("Deploy a container")
	same(t, "the patch", string(p.Written("shop/cart", 1).Spec.Pod),
		`{"spec":{"containers":[{"name":"cart","readinessProbe":null}],"nodeSelector":{"a":"b"},"topologySpreadConstraints":null}}`)

	p.Repo.Write(rig.File("shop/cart"), start+"{spec: {nodeSelector: null}}")
	p.Push("Replace the patch")
	same(t, "the new patch", string(p.Written("shop/cart", 2).Spec.Pod), `{"spec":{"nodeSelector":null}}`)

	p.Repo.Write("files/app", "two\r\n")
	p.Push("Edit only the file")
	same(t, "the file", *p.Written("shop/cart", 3).Spec.Files["/etc/app"].Content, "two\r\n")
	p.Polls(2)
	same(t, "history", p.Story("shop/cart"), []string{"applied 1", "applied 2", "applied 3"})
}

func TestAFieldThatAnkkasCRDLacksIsNamed(t *testing.T) {
	t.Parallel()
	own := rig.StartCluster(t, testbed.ClusterOptions{NoControllers: true}, filepath.Join(testenv.Data(t, "ankka"), "crd-baseline.yaml"))
	p := rig.NewUnoperated(t, own)
	p.Repo.Write(rig.File("shop/cart"), `{name: cart, service: {image: 'cart:1', hosting: container, command: [a], resources: {limits: {cpu: 1}},
    files: {/tmp: {scratch: true}}, pod: {spec: {nodeSelector: {a: b}}}}}`)
	p.Repo.Write("projects/shop/environments/default.yaml", "services: {cart: {exposed: true, hostnames: [shop.example.com]}}")
	p.Push("Deploy a container")
	status := p.Start().Service("shop/cart", "is Unavailable", func(s *api.Service) bool { return s.Lifecycle == state.Unavailable })
	mentions(t, "the detail", status.Detail, "spec.hosting: container", "spec.command", "spec.resources", "spec.files", "spec.pod", "spec.customHostnames")
	p.Gone("shop/cart")
}
