package plane

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/sorsa-gitops/sorsa/e2e/internal/rig"
	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
	"github.com/sorsa-gitops/sorsa/internal/api"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/resource"
	"github.com/sorsa-gitops/sorsa/internal/testenv"
)

// realDescriptors maps a service to the file of ankka's that describes it.
var realDescriptors = map[string]string{
	"graph/cart-graph-sink":   "samples-shopping-cart-graph-cart-graph-sink.json",
	"java/shopping-cart-java": "samples-shopping-cart-java-service.json",
	"web/cart-web":            "samples-shopping-cart-web-service.json",
	"go/cart":                 "sdks-go-examples-shopping-cart-service.json",
	"python/cart":             "sdks-python-examples-shopping_cart-service.json",
	"rust/cart":               "sdks-rust-examples-shopping-cart-service.json",
	"typescript/cart":         "sdks-typescript-examples-shopping-cart-service.json",
}

// storedSpec returns a spec as the API server holds it, with keys in order.
func storedSpec(t *testing.T, p *rig.Plane, service string) string {
	t.Helper()
	p.Written(service, 1)
	var object unstructured.Unstructured
	object.SetGroupVersionKind(resource.GroupVersionKind)
	if err := p.Cluster.Client.Get(t.Context(), p.Object(service), &object); err != nil {
		t.Fatal(err)
	}
	spec, err := json.Marshal(object.Object["spec"])
	if err != nil {
		t.Fatal(err)
	}
	return string(spec)
}

func TestAnkkasDescriptorsOnEachCRD(t *testing.T) {
	t.Parallel()
	dir := testenv.Data(t, "ankka")
	own := rig.StartCluster(t, testbed.ClusterOptions{NoControllers: true}, filepath.Join(dir, "crd-baseline.yaml"))
	p := rig.NewUnoperated(t, own)
	for service, file := range realDescriptors {
		content, err := os.ReadFile(filepath.Join(dir, "descriptors", file))
		if err != nil {
			t.Fatal(err)
		}
		p.Repo.Write("projects/"+service+".json", string(content))
	}
	sha := p.Push("ankka's descriptors, unchanged")
	p.Start()

	const size = `"autoscaling":{"maxInstances":10,"minInstances":1,"targetCpuPercent":80},"cpuMillis":500,`
	same(t, "the Java sample's spec", storedSpec(t, p, "java/shopping-cart-java"), `{`+size+
		`"exposed":false,"generation":1,"hosting":"embedded","image":"sample-shopping-cart-java:latest","instanceType":"small",`+
		`"memoryMiB":512,"paused":false,"port":9000,"progressDeadlineSeconds":600,"projectId":"java","provisionDatabase":true,`+
		`"restarts":0,"serviceName":"shopping-cart-java"}`)
	for _, language := range []string{"python", "typescript"} {
		same(t, "the spec in "+language, storedSpec(t, p, language+"/cart"), `{`+size+
			`"exposed":false,"generation":1,"hosting":"process","image":"sample-shopping-cart-`+language+`:latest","instanceType":"small",`+
			`"memoryMiB":512,"paused":false,"port":9000,"progressDeadlineSeconds":600,"projectId":"`+language+`","provisionDatabase":true,`+
			`"restarts":0,"serviceName":"cart"}`)
	}
	sink := p.Written("graph/cart-graph-sink", 1).Spec
	same(t, "the sink's port", sink.Port, nil)
	same(t, "the sink's database", sink.ProvisionDatabase, new(false))
	same(t, "the sink's secret", sink.Env[2], resource.EnvVar{Name: "NEO4J_PASSWORD", SecretName: "graph-store", SecretKey: "password"})

	unavailable := func(service string, fields ...string) {
		t.Helper()
		status := p.Service(service, "is Unavailable", func(s *api.Service) bool { return s.Lifecycle == state.Unavailable })
		mentions(t, "the detail of "+service, status.Detail, fields...)
		p.Gone(service)
	}
	unavailable("web/cart-web", "spec.hosting: web", "spec.mounts", "spec.processPort")
	unavailable("go/cart", "spec.buckets", "spec.provisionObjectStorage")
	unavailable("rust/cart", "spec.hosting: wasm")
	p.Verdict(sha, state.Failure)

	// A newer CRD is noticed with no restart and no push.
	own.Install(t, filepath.Join(dir, "crd-newest.yaml"))
	web := p.Written("web/cart-web", 1).Spec
	same(t, "the web service's broker, database and port", []any{web.ProvisionBroker, web.Database, web.ProcessPort}, []any{new(false), resource.DatabaseNone, new(8080)})
	p.Written("rust/cart", 1)
	unavailable("go/cart", "spec.buckets")

	own.Install(t, testbed.Path("manifests/crd"))
	same(t, "buckets", p.Written("go/cart", 1).Spec.Buckets, []resource.Bucket{{Name: "photos", Exposure: "public"}})
	same(t, "history", p.Story("java/shopping-cart-java"), []string{"applied 1"})
}
