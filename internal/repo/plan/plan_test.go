package plan_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/repo/plan"
	"github.com/sorsa-gitops/sorsa/internal/repo/plan/plantest"
	"github.com/sorsa-gitops/sorsa/internal/repo/resolve"
)

type tree = plantest.Tree

const (
	cartFile    = "projects/shop/cart.yaml"
	defaultFile = "projects/shop/environments/default.yaml"
)

func cart(fields string) string { return "name: cart\nservice: {" + fields + "}\n" }

var shop = tree{
	"sorsa.yaml":             "platform: {baseDomain: example.com}",
	cartFile:                 cart("image: cart:1"),
	"projects/shop/web.yaml": "name: web\nservice: {image: web:1}",
}

func compute(t *testing.T, base, head tree, options plan.Options) *plan.Plan {
	t.Helper()
	plans, err := plan.Compute(base, head.Since(base), options)
	if err != nil {
		t.Fatal(err)
	}
	return plans[0]
}

// digest flattens a plan into a line for each thing that it says.
func digest(p *plan.Plan) (lines []string) {
	for _, g := range p.Groups() {
		lines = append(lines, g.Title(strings.Clone))
		for _, f := range g.Fields {
			lines = append(lines, fmt.Sprintf("%s: %s > %s @%s", f.Path, f.Old, f.New, f.Place))
		}
		for _, e := range g.Effects {
			lines = append(lines, strings.TrimSpace(fmt.Sprint(e.Kind, " ", e.Pods, " ", e.Detail)))
		}
		for _, o := range g.Overridden {
			lines = append(lines, fmt.Sprintf("%s: %s @%s loses to %s @%s", o.Path, o.Value, o.Place, o.ByValue, o.ByPlace))
		}
	}
	for _, problem := range p.Problems {
		lines = append(lines, "problem in "+problem.File)
	}
	for _, warning := range p.Warnings {
		lines = append(lines, "warning in "+warning.File)
	}
	return lines
}

func TestPlanSaysWhatChangesAndWithWhatEffect(t *testing.T) {
	pinned := tree{"layers/pin.yaml": "precedence: 200\nmatch: {service: cart}\nservice: {image: cart:pinned}"}
	for name, c := range map[string]struct {
		base, change tree
		want         []string
	}{
		"a move and a comment": {change: tree{cartFile: plantest.Gone, "projects/shop/a/b.yml": "# moved\n" + shop[cartFile]}},
		"a new image": {change: tree{cartFile: cart("image: cart:2")},
			want: []string{"Update shop/cart", "image: cart:1 > cart:2 @projects/shop/cart.yaml:2", "rolls 1"}},
		"more instances": {change: tree{cartFile: cart("image: cart:1, resources: {autoscaling: {minInstances: 3}}")},
			want: []string{"Update shop/cart", "resources.autoscaling.minInstances: 1 > 3 @projects/shop/cart.yaml:2", "scales 0"}},
		"a value back at its default": {base: tree{cartFile: cart("image: cart:1, rollout: {maxExtra: 2}")}, change: tree{cartFile: shop[cartFile]},
			want: []string{"Update shop/cart", "rollout.maxExtra: 2 > 1 @the default", "keeps-pods 0"}},
		"a pause and an exposure": {change: tree{defaultFile: "services:\n  cart: {paused: true}\n  web: {exposed: true}"},
			want: []string{
				"Update shop/cart", "state.paused: false > true @" + defaultFile + ":2", "stops 1",
				"Update shop/web", "state.exposed: false > true @" + defaultFile + ":3", "goes-public 0 web-shop.example.com",
			}},
		"a change while paused": {base: tree{defaultFile: "services: {cart: {paused: true}}"}, change: tree{cartFile: cart("image: cart:2")},
			want: []string{"Update shop/cart", "image: cart:1 > cart:2 @projects/shop/cart.yaml:2", "stored 0"}},
		"a new base domain": {base: tree{defaultFile: "services: {web: {exposed: true}}"}, change: tree{"sorsa.yaml": "platform: {baseDomain: example.org}"},
			want: []string{"Update shop/web", "moves 0 web-shop.example.org"}},
		"one layer for two services": {change: tree{"layers/size.yaml": "precedence: 200\nservice: {resources: {instanceType: large}}"},
			want: []string{"Update 2 services", "resources.instanceType: small > large @layers/size.yaml:2", "rolls 2"}},
		"an edit under a layer": {base: pinned, change: tree{cartFile: cart("image: cart:2")},
			want: []string{"No change to shop/cart", "image: cart:2 @projects/shop/cart.yaml:2 loses to cart:pinned @layers/pin.yaml:3"}},
		"a comment under a layer": {base: pinned, change: tree{cartFile: "# a comment\n" + shop[cartFile]}},
		"a deletion":              {change: tree{cartFile: plantest.Gone}, want: []string{"Delete shop/cart", "removes 1"}},
		"an emptied project": {change: tree{cartFile: plantest.Gone, "projects/shop/web.yaml": plantest.Gone},
			want: []string{"Hold the deletion of 2 services", "held 0 deletion held: the commit empties project shop; add it to allowDelete in sorsa.yaml"}},
		"an invalid descriptor": {change: tree{cartFile: cart("image: cart:2, prot: 1")},
			want: []string{"Reject shop/cart", "rejected 0", "problem in " + cartFile}},
		"a neighbour of an old problem": {base: tree{cartFile: cart("image: cart:latest, prot: 1")}, change: tree{"projects/shop/web.yaml": "name: web\nservice: {image: web}"},
			want: []string{"Update shop/web", "image: web:1 > web @projects/shop/web.yaml:2", "rolls 1", "warning in projects/shop/web.yaml"}},
		"the deletion of an invalid service": {base: tree{cartFile: cart("prot: 1")}, change: tree{cartFile: plantest.Gone},
			want: []string{"Delete shop/cart", "removes 1", "uncertain 0"}},
		"the removal of an unreadable file": {base: tree{cartFile: "{"}, change: tree{cartFile: plantest.Gone}, want: []string{"warning in " + cartFile}},
		"secrets": {change: tree{cartFile: cart("image: cart:1, env: [{name: DB_PASSWORD, value: hunter2}, {name: URL, value: 'pg://app:hunter2@db/x'}, {name: X_TOKEN, secretKeyRef: {name: s, key: k}}]")},
			want: []string{
				"Update shop/cart", "env.DB_PASSWORD:  > <masked> @projects/shop/cart.yaml:2", "env.URL:  > pg://app:<masked>@db/x @projects/shop/cart.yaml:2",
				"env.X_TOKEN:  > <secret s/k> @projects/shop/cart.yaml:2", "rolls 1", "warning in " + cartFile, "warning in " + cartFile,
			}},
	} {
		t.Run(name, func(t *testing.T) {
			base := shop.With(c.base)
			if diff := cmp.Diff(c.want, digest(compute(t, base, base.With(c.change), plan.Options{}))); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestJournalAddsWhatGitDoesNotKnow(t *testing.T) {
	service := manifest.DefaultService()
	service.Image = "cart:1"
	running := state.Status{
		ProjectID: "shop", Name: "cart", Generation: 7, DesiredInstances: 4, Image: "cart:1",
		Digest: manifest.Digest(manifest.Key{Project: "shop", Name: "cart"}, service),
	}
	rolledBack, held := running, running
	rolledBack.RolledBack, rolledBack.Image, held.DeletionHeld = true, "cart:0", true
	service.Image = "cart:0"
	rolledBack.RunningDigest = manifest.Digest(rolledBack.Key(), service)
	for name, c := range map[string]struct {
		status       state.Status
		base, change tree
		want         []string
	}{
		"a retry": {status: rolledBack, change: tree{cartFile: cart("image: cart:1, port: 80")},
			want: []string{"Update shop/cart (generation 8)", "port: 9000 > 80 @projects/shop/cart.yaml:2", "rolls 4", "retries 0 cart:1"}},
		"a fix after a rollback": {status: rolledBack, change: tree{cartFile: cart("image: cart:2")},
			want: []string{"Update shop/cart (generation 8)", "image: cart:1 > cart:2 @projects/shop/cart.yaml:2", "rolls 4"}},
		"asking for what a rollback runs": {status: rolledBack, change: tree{cartFile: cart("image: cart:0")},
			want: []string{"Update shop/cart (generation 8)", "image: cart:1 > cart:0 @projects/shop/cart.yaml:2", "keeps-pods 0"}},
		"a released deletion": {status: held, base: tree{cartFile: plantest.Gone}, change: tree{"sorsa.yaml": shop["sorsa.yaml"] + "\nallowDelete: [shop/cart]"},
			want: []string{"Delete shop/cart", "removes 4"}},
		"a restored descriptor": {status: held, base: tree{cartFile: plantest.Gone}, change: tree{cartFile: shop[cartFile]},
			want: []string{"Update shop/cart (generation 7)", "unheld 0"}},
		"a mended file": {status: running, base: tree{cartFile: "{"}, change: tree{cartFile: cart("image: cart:2")},
			want: []string{"Update shop/cart (generation 8)", "image: cart:1 > cart:2 @projects/shop/cart.yaml:2", "rolls 4", "mends 0"}},
		"the end of a halt": {status: running, base: tree{"sorsa.yaml": "{", "projects/shop/web.yaml": plantest.Gone}, change: tree{"sorsa.yaml": ""}},
	} {
		t.Run(name, func(t *testing.T) {
			base := shop.With(c.base)
			got := compute(t, base, base.With(c.change), plan.Options{Environment: "default", Live: &plan.Live{Services: plan.Listing(c.status)}})
			if diff := cmp.Diff(c.want, digest(got)); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestEachEnvironmentHasItsPlan(t *testing.T) {
	base := shop.With(tree{"sorsa.yaml": "environments: {prod: {}, test: {}}", "projects/shop/environments/prod.yaml": ""})
	changes := base.With(tree{"sorsa.yaml": "environments: {prod: {}, staging: {}}", "projects/shop/environments/staging.yaml": ""}).Since(base)
	plans, err := plan.Compute(base, changes, plan.Options{})
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, p := range plans {
		got = append(got, fmt.Sprint(p.Environment, ": ", p.Summary(), "; warnings: ", len(p.Warnings)))
	}
	if diff := cmp.Diff([]string{"prod: no changes; warnings: 1", "staging: 2 to create; warnings: 0"}, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if _, err := plan.Compute(base, changes, plan.Options{Environment: "prd"}); !errors.Is(err, plan.ErrNoEnvironment) {
		t.Errorf("a misspelt environment gave %v", err)
	}
}

func fleet(projects, services int) tree {
	files := tree{}
	for p := range projects {
		for s := range services {
			files[fmt.Sprintf("projects/p%d/s%d.yaml", p, s)] = fmt.Sprintf("name: s%d\nservice: {image: 'app:%d-%d'}", s, p, s)
		}
	}
	return files
}

// countingTree counts the files that it hands out.
type countingTree struct {
	tree
	listed int
}

func (c *countingTree) Files(descend func(string) bool) ([]resolve.File, error) {
	files, err := c.tree.Files(descend)
	c.listed += len(files)
	return files, err
}

func TestOneChangeLoadsOneProject(t *testing.T) {
	base := &countingTree{tree: fleet(40, 5)}
	plans, err := plan.Compute(base, []resolve.File{plan.Content("projects/p7/s1.yaml", []byte("{name: s1, service: {image: app:2}}"))}, plan.Options{})
	if err != nil {
		t.Fatal(err)
	}
	if got := plans[0].Summary(); got != "1 to update" || base.listed != 5 {
		t.Errorf("got %q from %d files, want one update from 5", got, base.listed)
	}
}
