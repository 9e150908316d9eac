package resolve

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
)

// A tree maps paths to contents. Three contents stand for something else.
type tree map[string]string

const (
	gone      = "<gone>"
	symlink   = "<symlink>"
	submodule = "<submodule>"
)

const (
	cartFile = "projects/shop/cart.yaml"
	cartYAML = "name: cart\nservice:\n  image: cart:1\n"
)

var cart = manifest.Key{Project: "shop", Name: "cart"}

func (t tree) files() []File {
	var files []File
	for _, path := range slices.Sorted(maps.Keys(t)) {
		switch content := t[path]; content {
		case gone:
			files = append(files, File{Path: path, Removed: true})
		case symlink:
			files = append(files, File{Path: path, Kind: Symlink})
		case submodule:
			files = append(files, File{Path: path, Kind: Submodule})
		default:
			files = append(files, File{Path: path, Size: int64(len(content)), Read: func() ([]byte, error) { return []byte(content), nil }})
		}
	}
	return files
}

func (t tree) with(changes tree) tree {
	merged := maps.Clone(t)
	maps.Copy(merged, changes)
	return merged
}

func apply(t testing.TB, r *Resolver, changes tree) manifest.Resolution {
	t.Helper()
	resolution, err := r.Apply(changes.files())
	if err != nil {
		t.Fatal(err)
	}
	return resolution
}

func resolveTree(t testing.TB, files tree) manifest.Resolution {
	t.Helper()
	return apply(t, New(DefaultEnvironment), files)
}

// problemsIn lists every problem of a resolution once, as it is printed.
func problemsIn(resolution manifest.Resolution) []string {
	var lines []string
	for _, problem := range resolution.Problems() {
		lines = append(lines, problem.String())
	}
	return lines
}

// only returns the one manifest of a resolution that has no problem.
func only(t testing.TB, resolution manifest.Resolution) *manifest.Manifest {
	t.Helper()
	if problems := problemsIn(resolution); len(problems) > 0 || len(resolution.Services) != 1 || resolution.Services[0].Manifest == nil {
		t.Fatalf("want one manifest, got %d outcomes and these problems:\n%s", len(resolution.Services), strings.Join(problems, "\n"))
	}
	return resolution.Services[0].Manifest
}

// wantProblems checks that there is one problem for each pattern, in order. In a pattern, … is any text.
func wantProblems(t testing.TB, got []string, patterns ...string) {
	t.Helper()
	fits := func(line, pattern string) bool {
		for part := range strings.SplitSeq(pattern, "…") {
			var found bool
			if _, line, found = strings.Cut(line, part); !found {
				return false
			}
		}
		return true
	}
	if !slices.EqualFunc(got, patterns, fits) {
		t.Errorf("problems:\n%s\nwant:\n%s", strings.Join(got, "\n"), strings.Join(patterns, "\n"))
	}
}

// summary says in a line what a resolution holds.
func summary(resolution manifest.Resolution) string {
	var words []string
	if resolution.Halted {
		words = append(words, "halted")
	}
	for _, outcome := range resolution.Services {
		switch {
		case outcome.Manifest != nil:
			words = append(words, outcome.Key.String())
		case outcome.Fault != nil:
			words = append(words, outcome.Key.String()+":fault")
		default:
			words = append(words, outcome.Key.String()+":absent")
		}
	}
	for _, fault := range resolution.Faults {
		words = append(words, fault.Path+"["+fault.Project+"]")
	}
	return strings.Join(words, " ")
}
