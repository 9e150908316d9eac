//go:build node

package node

import (
	"context"
	"fmt"
	"maps"
	"math"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sorsa-gitops/sorsa/e2e/internal/reader"
	"github.com/sorsa-gitops/sorsa/e2e/internal/rig"
	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
	"github.com/sorsa-gitops/sorsa/e2e/internal/testnode"
	"github.com/sorsa-gitops/sorsa/internal/core/canary"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

const countingDescriptor = `
name: web
service:
  image: registry.example.com/workload:count
  hosting: container
  ports: [{name: http, port: 9000}]
  readiness: {path: /healthz}
  annotations: {prometheus.io/scrape: "true"}
  env: [{name: VERSION, value: "%d"}, {name: ERRORS_PER_MILLE, value: "%d"}, {name: SLOW_PER_MILLE, value: "%d"}]
release:
  canary: {steps: [25, 50], interval: 2s, warmup: 2s, %s}
`

const ownMetrics = `requests: http_requests_total, errors: 'http_requests_total{code=~"5.."}', latency: {histogram: http_request_duration_seconds, over: 0.1}`

// behaviour is how many of a thousand requests a version fails, and how many it is slow over.
type behaviour struct{ errors, slow int }

// TestCanaries is not parallel, as it has an operator and a Traefik of its own.
func TestCanaries(t *testing.T) {
	node := testnode.Get(t)
	node.Load(t, testnode.Image{Name: workloadImage + "count", Program: testnode.BuildStatic(t, "testdata/workload"), Args: []string{"count"}, User: "1234"})
	node.Install(t, testbed.Path("manifests/crd"), testbed.Path("manifests/control-plane/namespace.yaml"),
		testbed.Path("manifests/control-plane/rbac.yaml"), testbed.Path("manifests/operator/rbac.yaml"))
	traefik, prometheus := node.StartTraefik(t), node.StartPrometheus(t)
	gateway, err := os.ReadFile(testbed.Path("examples/gateway.yaml"))
	testbed.Must(t, err)
	node.Apply(t, strings.ReplaceAll(string(gateway), "ankka-gateway", "canaries"))
	t.Cleanup(func() { node.Kubectl(background{t}, "--namespace=canaries", "delete", "gateway/ankka") })
	traefik.AddCertificate(t, "canaries", "apps-tls", "*."+baseDomain)
	rig.StartOperator(t, node.Cluster, "--base-domain", baseDomain, "--gateway", "canaries/ankka")

	t.Run("the manual's", func(t *testing.T) {
		t.Parallel()
		followCanaries(t, node, traefik, prometheus)
	})
	for project, c := range map[string]struct {
		metrics      string
		stable, next behaviour
		// failure starts the reason for removing the canary, if it should be removed.
		failure string
	}{
		"good":   {ownMetrics, behaviour{errors: 30}, behaviour{errors: 30}, ""},
		"subtle": {ownMetrics, behaviour{errors: 1}, behaviour{errors: 20}, "errors "},
		"slow":   {"gateway: traefik, latency: {over: 0.1}", behaviour{errors: 20}, behaviour{errors: 20, slow: 500}, "slow "},
	} {
		t.Run(project, func(t *testing.T) {
			t.Parallel()
			p, service := rig.New(t, node.Cluster), project+"/web"
			t.Cleanup(func() {
				node.Kubectl(background{t}, "delete", "namespace", p.Object(service).Namespace, "--wait=false", "--ignore-not-found")
			})
			push := func(version int, b behaviour) string {
				p.Repo.Write(rig.File(service), fmt.Sprintf(countingDescriptor, version, b.errors, b.slow, c.metrics))
				return p.Push(fmt.Sprint("Release version ", version))
			}
			p.Repo.Write("sorsa.yaml", "platform: {baseDomain: "+baseDomain+"}")
			p.Repo.Write("projects/"+project+"/environments/default.yaml", "services: {web: {exposed: true}}")
			first := push(1, c.stable)
			p.Start("--prometheus-url", prometheus).Verdict(first, state.Succeeded)
			stable, stop := p.Pods(project), call100PerSecond(t, traefik, "https://web-"+project+"."+baseDomain)

			verdict := map[bool]state.Verdict{true: state.Succeeded, false: state.Failure}[c.failure == ""]
			commit := p.Verdict(push(2, c.next), verdict)
			p.Resource(service, "has no canary left", func(live *resource.AnkkaService) bool { return live.Spec.Canary == nil && live.Status.Canary == nil })
			if codes := stop(); !slices.Equal(slices.Sorted(maps.Keys(codes)), []int{http.StatusOK, http.StatusInternalServerError}) {
				t.Errorf("callers got other answers than the service's own: %v", codes)
			}

			got, err := p.API.Canary(t.Context(), manifest.Key{Project: project, Name: "web"})
			testbed.Must(t, err)
			t.Log(commit.Reason)
			var split canary.Sides
			for _, look := range got.Looks {
				if look.Step == 1 && look.Note == "" {
					split = split.Plus(look.Sides)
				}
			}
			// Prometheus scrapes the two sides at different moments.
			if share := float64(split.Canary.Requests) / float64(split.Canary.Requests+split.Stable.Requests); math.Abs(share-0.25) > 0.1 {
				t.Errorf("the canary had %.2f of the first step's requests", share)
			}
			if rate := got.Stable.ErrorRate(); math.Abs(1000*rate-float64(c.stable.errors)) > 10 {
				t.Errorf("the stable's rate was measured as %v", rate)
			}
			untouched := slices.Equal(stable, p.Pods(project))
			if c.failure == "" {
				if got.Verdict != canary.Passed || len(got.Outcomes) != 2 || untouched {
					t.Errorf("got %+v, and the stable's pods are untouched: %v", got, untouched)
				}
				return
			}
			last := got.Outcomes[len(got.Outcomes)-1]
			if got.Verdict != canary.Failed || !strings.HasPrefix(last.Reason, c.failure) || !strings.Contains(commit.Reason, last.Reason) {
				t.Errorf("got %+v, and the commit says %q", got, commit.Reason)
			}
			testbed.Eventually(t, "only the stable's own pods", func() error {
				if pods := p.Pods(project); !slices.Equal(stable, pods) {
					return fmt.Errorf("the pods are %v, and were %v", pods, stable)
				}
				return nil
			})
		})
	}
}

// quickCanaries is a layer that has the service scraped, and its canary done in seconds where the defaults take ten minutes.
const quickCanaries = `
precedence: 50
service: {annotations: {prometheus.io/scrape: "true"}}
release: {canary: {steps: [50], interval: 2s, warmup: 2s}}
`

func followCanaries(t *testing.T, node *testnode.Node, traefik *testnode.Traefik, prometheus string) {
	const service, image = "shop/checkout", "registry.example.com/checkout:"
	p := rig.New(t, node.Cluster)
	t.Cleanup(func() {
		node.Kubectl(background{t}, "delete", "namespace", p.Object(service).Namespace, "--wait=false", "--ignore-not-found")
	})
	for _, tag := range []string{"2.1.0", "2.2.0"} {
		node.Tag(t, workloadImage+"count", image+tag)
	}
	p.Repo.Write("sorsa.yaml", "platform: {baseDomain: "+baseDomain+"}")
	p.Repo.Write("projects/shop/environments/default.yaml", "services: {checkout: {exposed: true}}")
	unjudged, _, _ := strings.Cut(quickCanaries, "release:")
	p.Repo.Write("layers/quick.yaml", unjudged)
	p.Repo.Write(rig.File(service), `{name: checkout, service: {image: "`+image+`2.1.0", hosting: container, ports: [{name: http, port: 9000}]}}`)
	p.Push("Deploy the checkout")
	sh := reader.Of(t, p)
	sh.Own["http://prometheus.monitoring:9090"], sh.Own["port: 8080"] = prometheus, "port: 9000"
	page := sh.Open("canaries.md")
	page.Next()

	stable, stop := p.Pods("shop"), call100PerSecond(t, traefik, "https://checkout-shop."+baseDomain)
	defer stop()
	page.Save(rig.File(service))
	p.Repo.Write("layers/quick.yaml", quickCanaries)
	p.Succeed("Name the counters")
	if pods := p.Pods("shop"); !slices.Equal(stable, pods) {
		t.Errorf("naming the counters replaced the pods %v with %v", stable, pods)
	}

	sh.Run("sorsa services set-image " + service + " --tag 2.2.0 --push")
	page.Next(`canary at 50%.*succeeded.*canary passed.*checkout:2\.2\.0`)
	sh.Run("curl -sf $SORSA_SERVER/api/v1/projects/shop/services/checkout/canary | jq -r .verdict", "^"+string(canary.Passed))
	page.Rest()
}

// call100PerSecond waits until a URL answers, and then calls it until stop is called. That counts the answers by their codes, with 0 for none.
func call100PerSecond(t *testing.T, traefik *testnode.Traefik, url string) (stop func() map[int]int) {
	transport := traefik.Client.Transport.(*http.Transport).Clone()
	transport.DisableKeepAlives = false
	client := &http.Client{Transport: transport, Timeout: traefik.Client.Timeout}
	call := func() int {
		response, err := client.Get(url)
		if err != nil {
			return 0
		}
		defer response.Body.Close()
		return response.StatusCode
	}
	testbed.Eventually(t, "an answer from "+url, func() error {
		if code := call(); code != http.StatusOK {
			return fmt.Errorf("got %d", code)
		}
		return nil
	})

	ctx, cancel := context.WithCancel(t.Context())
	codes := map[int]int{}
	var mu sync.Mutex
	var calls sync.WaitGroup
	calls.Go(func() {
		for tick := time.Tick(10 * time.Millisecond); ctx.Err() == nil; <-tick {
			calls.Go(func() {
				code := call()
				mu.Lock()
				defer mu.Unlock()
				codes[code]++
			})
		}
	})
	return func() map[int]int {
		cancel()
		calls.Wait()
		return codes
	}
}
