package resolve

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"path"
	"reflect"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
)

// lister lists a tree as Git does, and counts the files that it gives.
func (t tree) lister(given *int) Lister {
	return func(dir, file func(string) bool) ([]File, error) {
		files := slices.DeleteFunc(t.files(), func(f File) bool {
			var folders []string
			for folder := path.Dir(f.Path); folder != "."; folder = path.Dir(folder) {
				folders = slices.Insert(folders, 0, folder)
			}
			return slices.ContainsFunc(folders, func(folder string) bool { return !dir(folder) }) || !file(f.Path)
		})
		*given += len(files)
		return files, nil
	}
}

func TestAShardResolvesItsProjectsAsTheWholeRepositoryDoes(t *testing.T) {
	t.Parallel()
	compared := 0
	for seed := range uint64(60) {
		e, own := editor{rand.New(rand.NewPCG(seed, 2)), int(seed % 2 * 4)}, []string{"c", "b-c", "shop"}[seed%3]
		shard, outcomes := NewShard("prod", func(project string) bool { return project == own }), map[manifest.Key]manifest.Outcome{}
		files, changes := tree{}, tree{RootFile: "environments: {prod: {}, staging: {}}"}
		for range 50 {
			files = files.with(changes)
			got, err := shard.Advance(changes.lister(new(int)), files.lister(new(int)))
			if err != nil {
				t.Fatal(err)
			}
			for _, outcome := range got.Services {
				outcomes[outcome.Key] = outcome
			}
			whole, want := apply(t, New("prod"), files), map[manifest.Key]manifest.Outcome{}
			for _, outcome := range whole.Services {
				want[outcome.Key] = outcome
			}
			for _, some := range []map[manifest.Key]manifest.Outcome{want, outcomes} {
				maps.DeleteFunc(some, func(key manifest.Key, o manifest.Outcome) bool {
					return key.Project != own || o.Manifest == nil && o.Fault == nil
				})
			}
			if whole.Halted != got.Halted || !whole.Halted && !reflect.DeepEqual(want, outcomes) {
				t.Fatalf("seed %d, %s after %q\nin %q\n-whole +shard:\n%s", seed, own, changes, files, cmp.Diff(want, outcomes))
			}
			compared += len(want)
			name, content := e.edit()
			changes = tree{name: content}
		}
	}
	if compared < 500 {
		t.Errorf("only %d outcomes were compared", compared)
	}
}

func TestAShardReadsOnlyTheProjectsThatMatterToIt(t *testing.T) {
	t.Parallel()
	files := tree{}
	for project := range 20 {
		for service := range 10 {
			files[fmt.Sprintf("projects/p%d/s%d.yaml", project, service)] = fmt.Sprintf("name: s%d\nservice: {image: i}", service)
		}
	}
	shard, given := NewShard(DefaultEnvironment, func(project string) bool { return project == "p0" }), 0
	advance := func(changes tree, wantGiven int) []string {
		t.Helper()
		files, given = files.with(changes), 0
		resolution, err := shard.Advance(changes.lister(&given), files.lister(&given))
		if err != nil || given != wantGiven {
			t.Fatalf("it was given %d files, and not %d; error %v", given, wantGiven, err)
		}
		return problemsIn(resolution)
	}
	advance(files, 10)
	advance(tree{"projects/p1/s0.yaml": "name: s0\nservice: {image: i}\nrelease: {needs: [p0/s0]}"}, 0)
	if problems := advance(tree{"projects/p0/s0.yaml": "name: s0\nservice: {image: i}\nrelease: {needs: [p1/s0]}"}, 11); len(problems) != 2 {
		t.Errorf("a cycle through another shard gave %q", problems)
	}
}
