package view_test

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/server/console/view"
	"github.com/sorsa-gitops/sorsa/internal/server/health"
	"github.com/sorsa-gitops/sorsa/internal/server/listing"
	"github.com/sorsa-gitops/sorsa/internal/server/servertest"
	"github.com/sorsa-gitops/sorsa/internal/statestore"
)

var firstPage = listing.Query{Page: 1, Size: 50}

func TestTheFleetIsSearchedFilteredAndPagedWithTroubleFirst(t *testing.T) {
	f := servertest.New(t)
	f.Commit("Start", servertest.Service("eshop/api", "api:1"), servertest.Service("shop/cart", "cart:1"), servertest.Service("shop/old", "old:1", servertest.Paused), servertest.Service("shop/web", "web:1"))
	f.Settle()
	f.Commit("Release", servertest.Service("shop/cart", "cart:2"))
	f.RollBack("shop/cart", "ImagePullBackOff")
	f.Fail("shop/web", "OOMKilled")
	views := view.New(f.Store)

	for name, test := range map[string]struct {
		query listing.Query
		want  string
	}{
		"everything":          {firstPage, "[web cart old api] of 4"},
		"words in any case":   {listing.Query{Search: " oomkilled SHOP/ ", Page: 1, Size: 9}, "[web] of 1"},
		"an image":            {listing.Query{Search: "api:1", Page: 1, Size: 9}, "[api] of 1"},
		"a project exactly":   {listing.Query{Project: "shop", Page: 1, Size: 9}, "[web cart old] of 3"},
		"a tone":              {listing.Query{Show: "stopped", Page: 1, Size: 9}, "[old] of 1"},
		"a qualifier":         {listing.Query{Show: health.RolledBack, Page: 1, Size: 9}, "[cart] of 1"},
		"a later page":        {listing.Query{Page: 2, Size: 3}, "[api] of 4"},
		"a page past the end": {listing.Query{Page: 7, Size: 2}, "[old api] of 4"},
		"nothing":             {listing.Query{Search: "absent", Page: 3, Size: 2}, "[] of 0"},
	} {
		fleet := views.Fleet(test.query)
		var names []string
		for _, row := range fleet.Services {
			names = append(names, row.Name)
		}
		if got := fmt.Sprintf("%v of %d", names, fleet.Matched); got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}

func TestTheFleetIsDescribedOnceForEachChange(t *testing.T) {
	f := servertest.New(t)
	f.Commit("Start", servertest.Service("shop/cart", "cart:1"))
	f.Settle()
	views := view.New(f.Store)
	if first, second := views.Fleet(firstPage), views.Fleet(firstPage); first.Services[0] != second.Services[0] {
		t.Error("the fleet was described again, with nothing changed")
	}
	f.SetLive(func(live *statestore.Live) { live.Watching = false })
	if got := views.Fleet(firstPage).Services[0].Tone; got != health.Unconfirmed {
		t.Errorf("after a change that is not stored, got %s, want unconfirmed", got)
	}
}

func changesOf(t *testing.T, f *servertest.Plane, sha string) []view.Change {
	t.Helper()
	_, answers, err := f.CommitWithResults(sha)
	if err != nil {
		t.Fatal(err)
	}
	changes, err := view.New(f.Store).Changes(answers, firstPage)
	if err != nil {
		t.Fatal(err)
	}
	return changes.Changes
}

func TestACommitsDiffs(t *testing.T) {
	port := func(m *manifest.Manifest) { m.Service.Port = 80 }
	secrets := func(value string) func(*manifest.Manifest) {
		return func(m *manifest.Manifest) {
			m.Service.Env = []manifest.EnvVar{{Name: "API_TOKEN", SecretKeyRef: &manifest.SecretKeyRef{Name: value, Key: "token"}}, {Name: "DB_PASSWORD", Value: value}}
		}
	}
	f := servertest.New(t)
	f.Commit("Start", servertest.Service("shop/changed", "a:1", secrets("one")), servertest.Service("shop/deleted", "a:1", port), servertest.Service("shop/paused", "a:1"))
	sha := f.Commit("Change", servertest.Service("shop/changed", "a:1", secrets("two")), servertest.Service("shop/created", "a:1", port),
		servertest.Absent("shop/deleted"), servertest.Service("shop/paused", "a:1", servertest.Paused), servertest.Invalid("shop/rejected", "no image"))

	got := map[string][]manifest.FieldChange{}
	for _, change := range changesOf(t, f, sha) {
		got[change.Name] = change.Fields
	}
	want := map[string][]manifest.FieldChange{
		"changed": {{Path: "env.API_TOKEN", Old: "<secret one/token>", New: "<secret two/token>"}, {Path: "env.DB_PASSWORD", Old: "<masked>", New: "<masked>"}},
		"created": {{Path: "image", New: "a:1"}, {Path: "port", New: "80"}},
		"deleted": {{Path: "image", Old: "a:1"}, {Path: "port", Old: "80"}},
		"paused":  {}, "rejected": {},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestAVersionFromTheClusterHasNoDiff(t *testing.T) {
	f := servertest.New(t)
	live := &state.Content{Digest: "sha256:live", Service: manifest.DefaultService(), Recovered: true}
	f.Record(state.Adopted{Key: servertest.Key("shop/cart"), Generation: 4, Kept: &state.Kept{Presence: state.Held, Asked: live}})
	change := changesOf(t, f, f.Commit("Describe the cart", servertest.Service("shop/cart", "cart:2")))[0]
	if !change.Incomparable || len(change.Fields) > 0 {
		t.Errorf("got %+v, want no fields, and to be told so", change)
	}
}

// BenchmarkFleetAfterAChange is the server's work for a browser's refresh at 10,000 services.
func BenchmarkFleetAfterAChange(b *testing.B) {
	f, services := servertest.New(b), make([]manifest.Outcome, 10_000)
	for i := range services {
		services[i] = servertest.Service(fmt.Sprintf("p%d/s%d", i/100, i), "registry.example.com/app:1")
	}
	f.Commit("Start", services...)
	f.Settle()
	views := view.New(f.Store)
	for b.Loop() {
		f.SetLive(func(live *statestore.Live) { live.Backlog++ })
		views.Fleet(firstPage)
	}
}
