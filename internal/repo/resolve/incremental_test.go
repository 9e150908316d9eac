package resolve

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
)

// An editor makes edits in a world small enough for everything to meet: a-b in c
// and a in b-c share a hostname, and files often claim the same service.
type editor struct {
	*rand.Rand
	// mischief is the chance, in hundredths, that a file is broken.
	mischief int
}

func (e editor) pick(choices ...string) string { return choices[e.IntN(len(choices))] }

func (e editor) name() string { return e.pick("a", "a-b", "x") }

func (e editor) service() string {
	if e.IntN(100) < e.mischief {
		return e.pick("{port: 0}", "{prot: 1}", "7", "{hosting: wasm}", "{env: [{name: A, value: $(A)}]}")
	}
	return e.pick("{}", "{port: 81}", "{port: 82}", "{http: false}", "{runtime: 0.13.1}", "{labels: {k: v}}", "{env: [{name: A, value: b}]}",
		"{files: {/a: {from: files/a}}}", "{files: {/a: {from: files/sub/b}}}", "{grpcPort: 83}")
}

func (e editor) release() string {
	if e.IntN(2) == 0 {
		return "{}"
	}
	return "{needs: [" + e.pick("a", "a-b", "x", "c/a", "shop/x", "b-c/a") + "]}"
}

func (e editor) hostnames() string {
	return "hostnames: [" + e.pick("www.example.com", "www.example.com", "x-shop.example.com") + "]"
}

func (e editor) several(most int, separator string, one func() string) string {
	parts := make([]string, 1+e.IntN(most))
	for i := range parts {
		parts[i] = one()
	}
	return strings.Join(parts, separator)
}

func (e editor) edit() (path, content string) {
	project := "projects/" + e.pick("c", "b-c", "shop")
	if e.IntN(8) == 0 {
		return e.pick("files/a", "files/a", "files/sub/b", "files/sub/b", "files/sub"), e.pick("1", "2", "3", gone, symlink)
	}
	switch n := e.IntN(100); {
	case n < 35:
		path = project + e.pick("/one.yaml", "/one.yaml", "/sub/two.yml")
		content = e.several(2, "\n---\n", func() string {
			return fmt.Sprintf("name: %s\nservice: {image: i:%d}\nrelease: %s", e.name(), e.IntN(2), e.release())
		})
	case n < 65:
		path, content = project+"/environments/"+e.pick("prod.yaml", "prod.yaml", "prod.yaml", "prod.yaml", "staging.yaml", "staging.yaml"), "services:\n"
		for _, name := range []string{"a", "a-b", "x"} {
			content += e.pick("", "\n", fmt.Sprintf("  %s: {%s, service: %s}\n", name, e.pick("exposed: true", "exposed: true", "exposed: true", "paused: true", "enabled: false", e.hostnames()), e.service()))
		}
	case n < 75:
		path = project + "/project.yaml"
		content = fmt.Sprintf("organization: %s\nlabels: {tier: %s}\nservice: %s", e.pick("acme", "acme", "other"), e.pick("high", "low"), e.service())
	case n < 88:
		path = e.pick("layers/one.yaml", "layers/sub/two.yaml")
		content = e.several(2, "\n---\n", func() string {
			return fmt.Sprintf("precedence: %s\nmatch: {%s}\nservice: %s\nremove: {env: [%s]}\nrelease: %s", e.pick("50", "150", "200"),
				e.pick("", "environment: prod", "environment: staging", "environment: "+e.pick("dev", "dev", "dev", "prd"), "project: c", "service: [a, x]", "projectLabels: {tier: high}"), e.service(), e.pick("", "A"), e.release())
		})
	case n < 96:
		path = RootFile
		content = fmt.Sprintf("environments: {prod: {release: {%s}}, %s}\norganizations: {acme: {disabled: %s}, %s}\nplatform: {version: %s, baseDomain: %s}\ndeletionLimit: %d",
			e.pick("", "after: staging", "after: staging", "after: staging, waves: [0]"), e.pick("staging: {}", "staging: {}", ""), e.pick("true", "false"), e.pick("other: {}", ""), e.pick("0.14.0", "0.15.0"), e.pick("example.com", "example.org"), e.IntN(2))
	default:
		path = e.pick("sorsa.yml", "projects", project, project+"/environments", project+"/project.yml", project+"/environments/prod.yml", project+"/notes")
		return path, e.pick(gone, gone, gone, gone, gone, gone, "", symlink)
	}
	switch n := e.IntN(100); {
	case n < e.mischief:
		return path, e.pick("", "{", "title: a", symlink, submodule)
	case n > 88 && (path != RootFile || n > 97):
		return path, gone
	}
	return path, e.pick("", "\n") + content
}

// A follower keeps what a resolver has reported, as the planner does.
type follower struct {
	resolver *Resolver
	outcomes map[manifest.Key]manifest.Outcome
	files    tree
}

func newFollower() *follower {
	return &follower{resolver: New("prod"), outcomes: map[manifest.Key]manifest.Outcome{}, files: tree{}}
}

// follow applies changes, and checks that all it has been told adds up to a full resolution.
func (f *follower) follow(t testing.TB, changes tree) manifest.Resolution {
	t.Helper()
	got := apply(t, f.resolver, changes)
	f.files = f.files.with(changes)
	fresh := New("prod")
	want := apply(t, fresh, f.files)
	if diff := cmp.Diff(fresh.Warnings(), f.resolver.Warnings()); diff != "" {
		t.Fatalf("after %q\nin %q\nthe warnings differ, -full +incremental:\n%s", changes, f.files, diff)
	}
	for _, outcome := range got.Services {
		if f.outcomes[outcome.Key] = outcome; outcome.Manifest == nil && outcome.Fault == nil {
			delete(f.outcomes, outcome.Key)
		}
	}
	sum := got
	sum.Full, sum.Touched, sum.Edited, sum.Services = want.Full, want.Touched, want.Edited, nil
	if !got.Halted {
		sum.Services = slices.SortedFunc(maps.Values(f.outcomes), func(a, b manifest.Outcome) int { return a.Key.Compare(b.Key) })
	}
	if len(want.Services) == 0 {
		want.Services = nil
	}
	if !reflect.DeepEqual(want, sum) {
		t.Fatalf("after %q\nin %q\n-full +incremental:\n%s", changes, f.files, cmp.Diff(want, sum))
	}
	return want
}

func TestIncrementalResolutionEqualsAFullOne(t *testing.T) {
	seen := map[string]int{}
	for seed := range uint64(30) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			e, f := editor{rand.New(rand.NewPCG(seed, 0)), int(seed % 3 * 6)}, newFollower()
			f.follow(t, tree{RootFile: "environments: {prod: {}, staging: {}}"})
			for range 60 {
				changes := tree{}
				for range 1 + e.IntN(3) {
					path, content := e.edit()
					if old := f.files[path]; strings.Contains(old, ":") && e.IntN(3) == 0 {
						content = "# only the lines move\n" + old
					}
					changes[path] = content
				}
				full := f.follow(t, changes)
				text := summary(full) + " " + strings.Join(problemsIn(full), " ")
				for _, sign := range []string{"halted", "shop/x ", "hostname", "differs here", "declared here", "no descriptor", "lists no organization", "there is no file", "give it to only one", "leads back", "no descriptor declares"} {
					seen[sign] += strings.Count(text, sign)
				}
			}
		})
	}
	for sign, count := range seen {
		if count < 10 {
			t.Errorf("the edits led to %q only %d times", sign, count)
		}
	}
}

func TestLoadingOnlyTheNeededProjectsIsExact(t *testing.T) {
	projects := []string{"b-c", "c", "shop"}
	for seed := range uint64(200) {
		e, files := editor{rand.New(rand.NewPCG(seed, 1)), 3}, tree{}
		for range 30 {
			path, content := e.edit()
			files[path] = content
		}
		needed := ProjectsToLoad([]string{"projects/" + e.pick(projects...) + "/one.yaml"}, projects)
		var part tree
		for loaded := []string{""}; !slices.Equal(loaded, needed); {
			loaded, part = needed, maps.Clone(files)
			maps.DeleteFunc(part, func(path, _ string) bool {
				project := classify(path, Symlink).project
				return project != "" && !slices.Contains(needed, project)
			})
			read, err := Parse(part.files(), "")
			if err != nil {
				t.Fatal(err)
			}
			var paths []string
			for _, project := range append(NeededProjects(read), needed...) {
				paths = append(paths, "projects/"+project+"/one.yaml")
			}
			needed = ProjectsToLoad(paths, projects)
		}
		r := New("prod")
		got := apply(t, r, part).Services
		isLeftOut := func(o manifest.Outcome) bool { return !slices.Contains(needed, o.Key.Project) || r.Claimants()[o.Key] }
		want := slices.DeleteFunc(apply(t, New("prod"), files).Services, isLeftOut)
		if got = slices.DeleteFunc(got, isLeftOut); len(got)+len(want) > 0 && !reflect.DeepEqual(want, got) {
			t.Fatalf("seed %d, loading %v:\n%s", seed, needed, cmp.Diff(want, got))
		}
	}
}
