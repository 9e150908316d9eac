package resolve

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
)

// released is a descriptor whose release block is on line 3.
func released(name, block string) string {
	return fmt.Sprintf("name: %s\nservice: {image: %[1]s:1}\nrelease: {%s}\n", name, block)
}

func lines[T any](items []T) (all []string) {
	for _, item := range items {
		all = append(all, fmt.Sprint(item))
	}
	return all
}

func TestAReleaseBlockIsLayeredAndMovesNoDigest(t *testing.T) {
	r := New(DefaultEnvironment)
	plain := apply(t, r, tree{cartFile: cartYAML, "projects/shop/db.yaml": released("db", ""), "projects/pay/ledger.yaml": released("ledger", "")}).Services[1].Manifest
	apply(t, r, tree{
		"layers/canary.yaml":                      "precedence: 10\nmatch: {project: shop}\nrelease: {canary: {gateway: traefik, interval: 15s, latency: {over: 0.5}}}",
		"projects/shop/project.yaml":              "release: {needs: [db], bake: 5m}",
		cartFile:                                  released("cart", `needs: [db, pay/ledger, shop/db], canary: {requests: total, errors: 'total{code="500"}', latency: {histogram: seconds}}`),
		"projects/shop/environments/default.yaml": "services:\n  cart: {urgent: INC-1, release: {bake: 1200s}}\n  db: {release: {canary: {steps: []}}}",
	})
	got, _ := r.Explain(cart)
	want := *plain
	want.Urgent, want.Release = "INC-1", manifest.Release{
		Needs: []manifest.Key{{Project: "pay", Name: "ledger"}, {Project: "shop", Name: "db"}}, Bake: "20m",
		Canary: &manifest.Canary{
			Requests: "total", Errors: `total{code="500"}`, Latency: &manifest.Latency{Histogram: "seconds", Over: 0.5},
			Steps: []int{10, 25, 50}, Interval: "15s", Warmup: "1m",
		},
	}
	if diff := cmp.Diff(&want, got.Manifest); diff != "" {
		t.Errorf("(-want +got):\n%s%v", diff, got.Fault)
	}
	for path, layer := range map[string]string{"release.bake": "environment", "release.needs": "descriptor", "release.canary.interval": "layers/canary", "urgent": "environment", "release.canary.gateway": ""} {
		if got := got.Provenance[path].Layer; got != layer {
			t.Errorf("%s comes from %q, want %q", path, got, layer)
		}
	}
	// The project's needs name db itself, and its entry turns the canary off.
	if db, _ := r.Explain(manifest.Key{Project: "shop", Name: "db"}); db.Manifest == nil || !db.Manifest.Release.Equal(manifest.Release{Bake: "5m"}) {
		t.Errorf("db is %+v", db.Outcome)
	}
}

func TestAMistakeInAServicesReleaseHasItsPlaceAndItsFix(t *testing.T) {
	const metrics = "requests: a, errors: b, "
	for block, want := range map[string]string{
		"needs: [cart]":                   "shop/cart needs itself",
		"needs: [wbe]":                    `shop/wbe, which no descriptor declares: did you mean "web"?`,
		"needs: [pay/web]":                "pay/web, which no descriptor declares",
		"needs: ['*']":                    "write service or project/service",
		"needs: web":                      "must be a list",
		"bake: 10":                        "write whole seconds with a unit",
		"waves: [1]":                      "under release in sorsa.yaml",
		"needs: null":                     "release.needs has no value",
		"bake: ":                          "release.bake has no value",
		"canary: ":                        "release.canary has no value",
		"canary: {requests: a, errors: }": "release.canary.errors has no value",
		"canary: {" + metrics + "requireProof: }":          "release.canary.requireProof has no value",
		"canary: {" + metrics + "latency: }":               "release.canary.latency has no value",
		"canary: {}":                                       "set both requests and errors, or gateway: traefik",
		"canary: {gateway: nginx}":                         "the only choice is traefik",
		"canary: {requests: a, errors: a}":                 "every request would count as failed",
		"canary: {requests: a, errors: 'a{code='}":         `release.canary.errors cannot be "a{code="`,
		"canary: {requests: 'rate(a[1m])', errors: b}":     "release.canary.requests cannot be",
		"canary: {gateway: traefik, errors: b}":            "gateway takes the place of errors",
		"canary: {" + metrics + "steps: [25, 10]}":         "10 follows 25",
		"canary: {" + metrics + "steps: [100]}":            "from 1 to 99",
		"canary: {" + metrics + "interval: 0s}":            "raise interval",
		"canary: {" + metrics + "latency: {over: 1}}":      "latency has no histogram",
		"canary: {" + metrics + "latency: {histogram: h}}": "latency has no bound",
	} {
		t.Run(block, func(t *testing.T) {
			got := resolveTree(t, tree{cartFile: released("cart", block), "projects/shop/web.yaml": released("web", "")})
			if wantProblems(t, problemsIn(got), cartFile+":3:…"+want); summary(got) != "shop/cart:fault shop/web" {
				t.Errorf("got %s", summary(got))
			}
		})
	}
	wantProblems(t, problemsIn(resolveTree(t, tree{cartFile: cartYAML + "  release: {bake: 1m}"})), cartFile+":4:3…release goes beside service")
	const environmentFile = "projects/shop/environments/default.yaml"
	wantProblems(t, problemsIn(resolveTree(t, tree{cartFile: cartYAML, environmentFile: "services:\n  cart:\n    urgent: #4711\n"})), environmentFile+":3:5…urgent has no value")
}

func TestACycleOrAMissingNeedStopsOnlyThoseServices(t *testing.T) {
	r := New(DefaultEnvironment)
	const a, b, c = "projects/one/a.yaml", "projects/two/b.yaml", "projects/two/c.yaml"
	for _, step := range []struct {
		changes  tree
		want     string
		problems []string
	}{
		{changes: tree{a: released("a", "needs: [two/b]"), b: released("b", ""), c: released("c", "needs: [b]")}, want: "one/a two/b two/c"},
		{changes: tree{b: released("b", "bake: 1m")}, want: "two/b"},
		{tree{b: released("b", "needs: [one/a]")}, "one/a:fault two/b:fault", []string{a + ":3:…two/b, which leads back to one/a, so none of one/a, two/b", b + ":3:…leads back to two/b"}},
		{changes: tree{a: released("a", "")}, want: "one/a two/b"},
		{tree{b: "{"}, "two/b:absent " + b + "[two]", []string{b}},
		{tree{b: gone}, "two/c:fault", []string{c + ":3:…two/b, which no descriptor declares"}},
		{changes: tree{b: released("b", "")}, want: "two/b two/c"},
	} {
		got := apply(t, r, step.changes)
		if wantProblems(t, problemsIn(got), step.problems...); summary(got) != step.want {
			t.Fatalf("after %q: got %s, want %s", step.changes, summary(got), step.want)
		}
	}
}

func TestAnEnvironmentsReleaseOverridesTheTopLevelKeyByKey(t *testing.T) {
	files := tree{RootFile: `release: {after: staging, bake: 10m, waves: [1, 10%], windows: [{from: "09:00", to: "16:00"}]}
environments:
  staging: {release: {waves: [], windows: [], bake: 0s}}
  prod:
    release:
      bake: 1h
      freezes: [{from: 2026-12-23T00:00, to: "2027-01-04T09:00", timezone: Europe/Helsinki, reason: Holidays}]
`}
	if got := apply(t, New("staging"), files).Settings.Release; !cmp.Equal(got, manifest.Policy{}) {
		t.Errorf("staging has %+v", got)
	}
	want := []string{"{release.after staging}", "{release.waves 1, 10%}", "{release.bake 1h}", "{release.windows daily 09:00-16:00 UTC}",
		"{release.freezes 2026-12-23T00:00 to 2027-01-04T09:00 Europe/Helsinki (Holidays)}"}
	if diff := cmp.Diff(want, lines(apply(t, New("prod"), files).Settings.Release.Fields())); diff != "" {
		t.Errorf("prod (-want +got):\n%s", diff)
	}
}

func TestABadReleaseInTheRootFileClosesOnlyItsOwnGate(t *testing.T) {
	for block, want := range map[string]string{
		"{after: stagign}":                   `there is no environment "stagign"`,
		"{after: }":                          "release.after has no value: give it one, or remove the key",
		"{waves: null}":                      "release.waves has no value",
		"{bake: ~}":                          "release.bake has no value",
		"{bake: ''}":                         "write whole seconds",
		"{windows: }":                        "release.windows has no value",
		"{freezes: }":                        "release.freezes has no value",
		"{freezes: [null]}":                  "is empty",
		"{windows: [{from: '09:00', to: }]}": "release.windows[0].to has no value",
		"{windows: [{from: '09:00', to: '16:00', days: }]}":       "release.windows[0].days has no value",
		"{windows: [{from: '09:00', to: '16:00', days: ''}]}":     "days cannot be",
		"{windows: [{from: '09:00', to: '16:00', timezone: ''}]}": "write an IANA name",
		"{after: prod}":          "prod cannot come after itself",
		"{after: last}":          "prod comes after last, which leads back to it",
		"{waves: [5, 5]}":        "5 follows 5",
		"{waves: [50%, 9, 10%]}": "10% follows 50%",
		"{waves: [10%, 1]}":      "1 follows 10%",
		"{waves: [100%, 500]}":   "500 follows 100%",
		"{waves: [0]}":           "above 0",
		"{waves: [2.5%]}":        "a whole percentage",
		"{freezs: []}":           `did you mean "freezes"?`,
		"{needs: [a]}":           "under release in its descriptor",
		"true":                   "must be a map",
		"{windows: [{from: '09:00', to: '16:00', timezone: Europe/Helsinky}]}": "write an IANA name",
		"{windows: [{from: '09:00'}]}":                                         "has no to",
		"{freezes: [{from: 2027-01-01, to: 2027-01-02T00:00}]}":                "write a date and a time",
		"{freezes: [{from: 2027-02-30T00:00, to: 2027-03-02T00:00}]}":          "write a date and a time",
		"{freezes: [{from: 2027-01-02T00:00, to: 2027-01-01T00:00}]}":          "not after it begins",
	} {
		t.Run(block, func(t *testing.T) {
			files := tree{
				RootFile: "release: {bake: 1m}\nenvironments:\n  prod: {release: " + block + "}\n  staging: {}\n  last: {release: {after: prod}}",
				cartFile: cartYAML, "projects/shop/environments/prod.yaml": "",
			}
			got := apply(t, New("prod"), files)
			wantProblems(t, problemsIn(got), "sorsa.yaml:3:…"+want)
			if policy := got.Settings.Release; !strings.Contains(policy.Unreadable, want) || policy.Bake != "" || summary(got) != "shop/cart sorsa.yaml[]" {
				t.Errorf("got %s with %+v", summary(got), policy)
			}
			wantProblems(t, problemsIn(apply(t, New("staging"), files)))
		})
	}
}

func TestAServiceKnowsItsVersionUpstream(t *testing.T) {
	const stagingFile = "projects/shop/environments/staging.yaml"
	r, staging := New("prod"), New("staging")
	first := tree{RootFile: "environments: {staging: {}, prod: {}}", cartFile: cartYAML, "projects/shop/environments/prod.yaml": "", stagingFile: "services: {cart: {service: {port: 81}}}"}
	if got := only(t, apply(t, r, first)).Upstream; got != nil {
		t.Errorf("without after: %+v", got)
	}
	apply(t, staging, first)
	for _, step := range []struct {
		changes tree
		want    manifest.Upstream
	}{
		{changes: tree{RootFile: "environments: {staging: {}, prod: {release: {after: staging}}}"}},
		{changes: tree{stagingFile: "services: {cart: {service: {port: 82}}}"}},
		{tree{stagingFile: "{"}, manifest.Upstream{Faulty: true}},
		{tree{stagingFile: gone}, manifest.Upstream{Absent: true}},
		{tree{"projects/shop/environments/stagign.yaml": ""}, manifest.Upstream{Faulty: true}},
		{tree{"projects/shop/environments/stagign.yaml": gone}, manifest.Upstream{Absent: true}},
	} {
		apply(t, staging, step.changes)
		if there, _ := staging.Explain(cart); there.Manifest != nil {
			step.want.Digest = there.Manifest.Digest
		}
		if got := apply(t, r, step.changes).Services; len(got) != 1 || !cmp.Equal(got[0].Manifest.Upstream, &step.want) {
			t.Fatalf("after %q: got %+v, want %+v", step.changes, got, step.want)
		}
	}
	wantProblems(t, lines(r.Warnings()), cartFile+":1:1: shop/cart does not run in staging, so prod releases it untested")
}

func TestWarningsOfARelease(t *testing.T) {
	r := New(DefaultEnvironment)
	wantProblems(t, problemsIn(apply(t, r, tree{
		cartFile:                                  released("cart", "needs: [web], canary: {gateway: traefik}"),
		"projects/shop/job.yaml":                  "name: job\nservice: {image: job:1, hosting: container, schedule: {cron: '0 * * * *'}}\nrelease: {canary: {gateway: traefik}}",
		"projects/shop/web.yaml":                  released("web", ""),
		"projects/shop/environments/default.yaml": "services: {web: {enabled: false}}",
	})))
	wantProblems(t, lines(r.Warnings()), cartFile+":3:…shop/web, which does not run in default", cartFile+":3:…not exposed", "job.yaml:3:…no effect on a scheduled service")
}
