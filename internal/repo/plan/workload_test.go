package plan_test

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sorsa-gitops/sorsa/internal/repo/plan"
	"github.com/sorsa-gitops/sorsa/internal/repo/plan/plantest"
	"github.com/sorsa-gitops/sorsa/internal/repo/resolve"
)

func effects(p *plan.Plan) (lines []string) {
	for _, service := range p.Services {
		for _, e := range service.Effects {
			lines = append(lines, strings.TrimSpace(fmt.Sprint(service.Name, " ", e.Kind, " ", e.Detail)))
		}
	}
	return lines
}

func TestAPlanSaysWhatARenameLeavesBehind(t *testing.T) {
	base := shop.With(tree{
		"projects/shop/web.yaml": "name: web\nservice: {image: web:1, env: [{name: CART, value: 'cart:9000'}, {name: OTHER, value: 'http://cart.example.org/go-cart'}]}",
		"projects/blog/ads.yaml": "name: ads\nservice: {image: ads:1, env: [{name: OWN, value: cart}, {name: SHOP, value: 'http://cart.ankka-shop.svc:9000'}, {name: URL, value: 'https://cart-shop.example.com'}]}",
	})
	got := effects(compute(t, base, base.With(tree{cartFile: "name: basket\nservice: {image: cart:1}"}), plan.Options{}))
	for _, want := range []string{"basket new-database", "cart waits", "cart still-named CART of shop/web, SHOP of blog/ads, URL of blog/ads"} {
		if !slices.Contains(got, want) {
			t.Errorf("%q lacks %q", got, want)
		}
	}
}

func TestAPlanSaysWhatHappensToPods(t *testing.T) {
	const plain, nightly = "image: cart:1, hosting: container", ", schedule: {cron: '@daily'}"
	const migrates = ", init: [{name: migrate, command: [up], once: true}]"
	for _, c := range []struct {
		before, after string
		want          []string
	}{
		{"image: cart:1", "image: cart:1, resources: {process: {cpu: 1, memory: 4Gi}}", []string{"cart keeps-pods"}},
		{plain + ", ports: [{name: a, port: 80, targetPort: 1}]", plain + ", ports: [{name: a, port: 81, targetPort: 1}]", []string{"cart keeps-pods"}},
		{plain, plain + ", database: platform", []string{"cart rolls", "cart new-database"}},
		{plain, plain + nightly, []string{"cart stops", "cart scheduled"}},
		{plain + nightly, plain + nightly + ", args: [a]", []string{"cart scheduled"}},
		{plain + nightly, plain, []string{"cart starts"}},
		{plain + migrates, plain + migrates + ", args: [a]", []string{"cart runs-once migrate", "cart rolls"}},
		{plain + migrates, plain + migrates + ", resources: {autoscaling: {minInstances: 2}}", []string{"cart scales"}},
	} {
		got := effects(compute(t, shop.With(tree{cartFile: cart(c.before)}), shop.With(tree{cartFile: cart(c.after)}), plan.Options{}))
		if !slices.Equal(got, c.want) {
			t.Errorf("from %s to %s: got %q, want %q", c.before, c.after, got, c.want)
		}
	}
}

func TestAPlanShowsAFilesDiffWithoutItsSecrets(t *testing.T) {
	const config = "level: %s\ndb_password: hunter%d\n```\n/close\n-----BEGIN PRIVATE KEY-----\nhunter%[2]d\n-----END PRIVATE KEY-----\n"
	base := shop.With(tree{cartFile: cart("image: cart:1, files: {/etc/app.yaml: {from: files/app.yaml}}"), "files/app.yaml": fmt.Sprintf(config, "info", 2)})
	p := compute(t, base, base.With(tree{"files/app.yaml": fmt.Sprintf(config, "debug", 3)}), plan.Options{})
	if got := effects(p); !slices.Equal(got, []string{"cart rolls"}) {
		t.Fatalf("got %q", got)
	}
	want := []string{"@@ -1,4 +1,4 @@", "-level: info", "+level: debug", " db_password: <masked>", " ```", " /close"}
	if diff := cmp.Diff(want, p.Services[0].Fields[0].Diff); diff != "" {
		t.Error(diff)
	}
	if text := p.Markdown(0); !strings.Contains(text, "\n+   | level: debug\n") || !strings.Contains(text, "\n    | ```\n") {
		t.Errorf("got\n%s", text)
	}
	created := compute(t, shop, base, plan.Options{}).Markdown(0)
	hidden := compute(t, base, base.With(tree{cartFile: cart("image: cart:1, files: {/etc/app.yaml: {secret: app}}")}), plan.Options{}).Markdown(0)
	if strings.Contains(created, "hunter") || !strings.Contains(created, "level: info") || strings.Contains(hidden, "level") {
		t.Errorf("got\n%s\n%s", created, hidden)
	}
	if missing := compute(t, base, base.With(tree{"files/app.yaml": plantest.Gone}), plan.Options{}); !missing.Invalid() {
		t.Error("removing a mounted file is planned as valid")
	}
}

func TestAPlanMasksSecretsInAPodPatch(t *testing.T) {
	head := shop.With(tree{cartFile: cart("image: cart:1, envFrom: [{secret: shop}], readiness: {path: /, headers: {Authorization: Basic hunter2}}, " +
		"pod: {spec: {automountServiceAccountToken: false, containers: [{name: cart, env: [{name: DB_PASSWORD, value: hunter2}]}]}}")})
	text := compute(t, shop, head, plan.Options{}).Markdown(0)
	showsTheRest := strings.Contains(text, "automountServiceAccountToken: false") && strings.Contains(text, `"secret":"shop"`)
	if strings.Contains(text, "hunter2") || !showsTheRest || strings.Contains(text, "readiness.https") {
		t.Errorf("got\n%s", text)
	}
}

func TestAPlanFindsAHostnameThatAnotherProjectHas(t *testing.T) {
	const entry = "services: {%s: {exposed: true, hostnames: [%s]}}"
	base := shop.With(tree{"projects/blog/ads.yaml": "name: ads\nservice: {image: ads:1}", "projects/blog/environments/default.yaml": fmt.Sprintf(entry, "ads", "example.org")})
	if p := compute(t, base, base.With(tree{defaultFile: fmt.Sprintf(entry, "web", "example.org")}), plan.Options{}); !p.Invalid() {
		t.Errorf("got %q", digest(p))
	}
	taken := base.With(tree{"projects/blog/environments/default.yaml": fmt.Sprintf(entry, "ads", "web-shop.example.com")})
	if p := compute(t, taken, taken.With(tree{defaultFile: "services: {web: {exposed: true}}"}), plan.Options{}); !p.Invalid() {
		t.Errorf("exposing a service at a name that another lists gives %q", digest(p))
	}
	got := effects(compute(t, base, base.With(tree{defaultFile: fmt.Sprintf(entry, "web", "example.net")}), plan.Options{}))
	if want := []string{"web goes-public web-shop.example.com, example.net"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

// readCounter counts the reads of each file. A search reads a file once, and the resolver again.
type readCounter struct {
	tree
	reads map[string]*atomic.Int32
}

func (c readCounter) Files(descend func(string) bool) ([]resolve.File, error) {
	files, err := c.tree.Files(descend)
	for i, file := range files {
		files[i].Read = func() ([]byte, error) {
			if count := c.reads[file.Path]; count != nil {
				count.Add(1)
			}
			return file.Read()
		}
	}
	return files, err
}

func TestADeletionResolvesNoProjectThatDoesNotNameTheService(t *testing.T) {
	const unrelated = "projects/blog/ads.yaml"
	base := readCounter{shop.With(tree{unrelated: "name: ads\nservice: {image: ads:1}"}), map[string]*atomic.Int32{unrelated: {}}}
	if _, err := plan.Compute(base, []resolve.File{{Path: cartFile, Removed: true}}, plan.Options{}); err != nil {
		t.Fatal(err)
	}
	if reads := base.reads[unrelated].Load(); reads != 1 {
		t.Errorf("the other project's file was read %d times", reads)
	}
}
