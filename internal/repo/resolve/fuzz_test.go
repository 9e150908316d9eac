package resolve

import (
	"math/rand/v2"
	"testing"
)

// FuzzResolver puts any content in each kind of file of a working repository, and takes it out again.
func FuzzResolver(f *testing.F) {
	paths := []string{cartFile, "projects/shop/sub/till.json", RootFile, projectFile, prodFile, "layers/a.yaml"}
	for i, content := range []string{cleanYAML, cleanJSON, twoProjects[RootFile]} {
		f.Add(uint8(i), content)
	}
	for seed := range uint64(4) {
		w := writer{rand.New(rand.NewPCG(seed, 3))}
		meanings := make([]int, len(choices))
		for i, c := range choices {
			meanings[i] = len(c.meanings) - 1 - w.IntN(len(c.meanings))/2
		}
		files := w.repository(meanings)
		f.Add(uint8(0), files[cartFile])
		f.Add(uint8(3), files[projectFile]+"organization: acme\nlabels: {a: b}")
		f.Add(uint8(4), files[stateFile])
		f.Add(uint8(5), files["layers/a.yaml"]+"match: {project: [shop], projectLabels: {a: b}}\nremove: {env: [A]}")
	}
	f.Fuzz(func(t *testing.T, which uint8, content string) {
		path, follower := paths[int(which)%len(paths)], newFollower()
		follower.follow(t, twoProjects)
		resolution := follower.follow(t, tree{path: content})
		for _, outcome := range resolution.Services {
			if outcome.Manifest != nil {
				checkRoundTrip(t, outcome.Manifest)
			}
			follower.resolver.Explain(outcome.Key)
		}
		for _, problem := range append(resolution.Problems(), follower.resolver.Warnings()...) {
			if problem.File == "" || problem.Line < 1 || problem.Column < 1 {
				t.Errorf("%q has no place", problem)
			}
		}
		follower.follow(t, tree{path: gone})
	})
}
