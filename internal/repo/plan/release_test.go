package plan_test

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/repo/plan"
	"github.com/sorsa-gitops/sorsa/internal/repo/plan/plantest"
)

const (
	prodFile = "projects/shop/environments/prod.yaml"
	gates    = `environments:
  staging: {release: {bake: 30m}}
  prod: {release: {after: staging, waves: [1, 50%], bake: 10m, windows: [{days: mon-thu, from: "09:00", to: "16:00", timezone: Europe/Helsinki}]}}`
)

var (
	saturday = time.Date(2027, 1, 2, 12, 0, 0, 0, time.UTC)
	gated    = tree{
		"sorsa.yaml": gates, prodFile: "services: {}", "projects/shop/environments/staging.yaml": "services: {}",
		cartFile:                      cart("image: cart:1"),
		"projects/shop/checkout.yaml": "name: checkout\nservice: {image: checkout:1}\nrelease: {needs: [cart], bake: 26m}",
		"projects/shop/search.yaml":   "name: search\nservice: {image: search:1}",
	}
)

// told flattens what a plan says of the gate, and then of its services.
func told(p *plan.Plan) []string {
	lines := []string{p.Summary()}
	for _, step := range p.Rollout.Steps() {
		lines = append(lines, strings.TrimSpace(step.Label+" "+step.Text))
	}
	return append(lines, digest(p)...)
}

func wantTold(t *testing.T, p *plan.Plan, want ...string) {
	t.Helper()
	if diff := cmp.Diff(want, told(p)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestAPlanGivesTheOrderAndTheEarliestTime(t *testing.T) {
	head := gated.With(tree{"layers/all.yaml": "precedence: 10\nservice: {env: [{name: A, value: b}]}", prodFile: "services: {cart: {service: {env: [{name: REGION, value: north}]}}}"})
	p := compute(t, gated, head, plan.Options{Environment: "prod", Now: saturday})
	want := []string{
		"3 to update, in 3 waves. Not before Mon 4 Jan 09:00 Europe/Helsinki, then at least 46m",
		"wait the next window opens Mon 4 Jan 09:00 Europe/Helsinki", "after each has baked in staging (30m)",
		"wave 1 shop/search", "wave 2 shop/cart", "wave 3 shop/checkout",
	}
	if diff := cmp.Diff(want, told(p)[:len(want)]); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	for _, line := range []string{"- **wave 1** `shop/search`", "does not test: `env.REGION`", "has baked: `shop/cart`"} {
		if markdown := p.Markdown(0); !strings.Contains(markdown, line) {
			t.Errorf("the plan lacks %q:\n%s", line, markdown)
		}
	}
}

func TestAPlanSaysFirstThatAChangeLiftsAGate(t *testing.T) {
	head := gated.With(tree{"sorsa.yaml": "environments: {staging: {}, prod: {}}", cartFile: cart("image: cart:2")})
	if steps := compute(t, gated, head, plan.Options{Environment: "prod", Now: saturday}).Rollout.Steps(); len(steps) != 1 || !steps[0].Warns {
		t.Errorf("the steps are %+v, and not the one warning", steps)
	}
}

func TestAPlanNamesACanaryOnlyWherePodsRoll(t *testing.T) {
	base := tree{cartFile: cart("image: cart:1"), "layers/canary.yaml": "precedence: 10\nrelease: {canary: {requests: a, errors: b}}"}
	for service, want := range map[string]bool{"image: cart:2": true, "image: cart:1, resources: {autoscaling: {minInstances: 2}}": false} {
		markdown := compute(t, base, base.With(tree{cartFile: cart(service)}), plan.Options{}).Markdown(0)
		if strings.Contains(markdown, "as a canary, on these percentages of the traffic: `[10 25 50]`") != want {
			t.Errorf("for %s, the plan says:\n%s", service, markdown)
		}
	}
}

func TestAPlanWarnsOfADeletionThatIsStillNeeded(t *testing.T) {
	p := compute(t, gated, gated.With(tree{prodFile: "services: {cart: {enabled: false}}"}), plan.Options{Environment: "prod"})
	if lines := strings.Join(digest(p), "\n"); !strings.Contains(lines, string(plan.StillNeeded)) {
		t.Errorf("the plan says:\n%s", lines)
	}
	p = compute(t, gated, gated.With(tree{cartFile: plantest.Gone, "projects/shop/checkout.yaml": plantest.Gone}), plan.Options{Environment: "prod"})
	if lines := strings.Join(digest(p), "\n"); strings.Contains(lines, string(plan.StillNeeded)) {
		t.Errorf("with its dependent gone too, the plan says:\n%s", lines)
	}
}

func TestAPlanFindsANeedThatIsWrittenWithAnEscape(t *testing.T) {
	for name, descriptor := range map[string]string{
		"projects/blog/ads.json": `{"name": "ads", "service": {"image": "ads:1"}, "release": {"needs": ["shop\/cart"]}}`,
		"projects/blog/ads.yaml": `{name: ads, service: {image: "ads:1"}, release: {needs: ["\U00000073hop/cart"]}}`,
	} {
		base := shop.With(tree{name: descriptor})
		p := compute(t, base, base.With(tree{cartFile: plantest.Gone}), plan.Options{})
		if !p.Invalid() {
			t.Errorf("with %s, the plan says %q", name, digest(p))
		}
	}
}

func TestAPlanKnowsWhatWaits(t *testing.T) {
	digestOf := func(image string) (string, *manifest.Service) {
		service := manifest.DefaultService()
		service.Image = image
		service.FillDefaults()
		return manifest.Digest(manifest.Key{Project: "shop", Name: "cart"}, service), &service
	}
	former, _ := digestOf("cart:old")
	released, content := digestOf("cart:0")
	wanted, _ := digestOf("cart:1")
	options := plan.Options{Environment: "prod", Now: saturday, Live: &plan.Live{
		Services: plan.Listing(state.Status{
			ProjectID: "shop", Name: "cart", Generation: 4, Digest: wanted, RunningDigest: released, FormerDigest: former, DesiredInstances: 1,
			Waiting: &state.WaitingChange{Commit: "3f2a9c1aaaa", ReleasedDigest: released},
		}),
		Content: func(string) *manifest.Service { return content },
	}}

	wantTold(t, compute(t, gated, gated.With(tree{prodFile: "services: {cart: {urgent: INC-4711}}"}), options),
		"1 to update", "Update shop/cart (generation 5)", "image: cart:0 > cart:1 @"+cartFile+":2", "urgent:  > INC-4711 @"+prodFile+":1",
		"rolls 1", "urgent 0 INC-4711", "carries 0 from 3f2a9c1")
	wantTold(t, compute(t, gated, gated.With(tree{cartFile: cart("image: cart:0")}), options),
		"1 to update", "Update shop/cart (generation 4)", "image: cart:1 > cart:0 @"+cartFile+":2", "withdraws 0")
	wantTold(t, compute(t, gated, gated.With(tree{cartFile: cart("image: cart:old")}), options),
		"1 to update", "Update shop/cart (generation 5)", "image: cart:1 > cart:old @"+cartFile+":2", "rolls 1", "returns 0")
}
