package reviewer

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sorsa-gitops/sorsa/internal/repo/plan"
	"github.com/sorsa-gitops/sorsa/internal/repo/resolve"
)

const (
	here      = "projects/shop/cart.yaml"
	there     = "projects/shop/moved/cart.yaml"
	elsewhere = "projects/shop/other/cart.yaml"
	original  = "name: cart\nservice:\n  image: cart:1\n  database: none\n  port: 80\n  env:\n    - name: A\n      value: x\n"
)

// edited replaces texts in the original, given in pairs.
func edited(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(original) }

func contents(t *testing.T, tree plan.Commit, changes []resolve.File) files {
	t.Helper()
	listed, err := tree.Files(resolve.Descend)
	must(t, err)
	all := files{}
	for _, file := range plan.Overlay(listed, changes) {
		if !file.Removed {
			data, err := file.Read()
			must(t, err)
			all[file.Path] = string(data)
		}
	}
	return all
}

func TestAMergeIsWhatGitMakes(t *testing.T) {
	t.Parallel()
	image, otherImage, value := edited("cart:1", "cart:2"), edited("cart:1", "cart:3"), edited("value: x", "value: y")
	r := newRepo(t)
	ancestor := r.commit("", files{here: original, "README.md": "Deployments\n"})
	for title, c := range map[string]struct {
		ours, theirs files
		conflict     bool
	}{
		"the base gains a file":        {files{"projects/shop/pay.yaml": "name: pay\n"}, files{here: image}, false},
		"edits apart":                  {files{here: image}, files{here: value}, false},
		"the same edit":                {files{here: image}, files{here: image}, false},
		"the same edit and another":    {files{here: edited("cart:1", "cart:2", "value: x", "value: y")}, files{here: image}, false},
		"no last newline":              {files{here: image}, files{here: strings.TrimSpace(original)}, false},
		"one line":                     {files{here: image}, files{here: otherImage}, true},
		"lines that touch":             {files{here: image}, files{here: edited("none", "postgres")}, true},
		"both append":                  {files{here: original + "    - name: B\n      value: x\n"}, files{here: original + "    - name: C\n      value: x\n"}, true},
		"an entry like its neighbour":  {files{here: edited("name: A", "name: Z")}, files{here: original + "    - name: B\n      value: x\n"}, false},
		"not text":                     {files{here: edited("cart:1", "\x00")}, files{here: value}, true},
		"both delete":                  {files{here: ""}, files{here: ""}, false},
		"they delete what we edit":     {files{here: image}, files{here: ""}, true},
		"they edit what we delete":     {files{here: ""}, files{here: image}, true},
		"both add the same":            {files{there: "name: a\n"}, files{there: "name: a\n"}, false},
		"both add differently":         {files{there: "name: a\n"}, files{there: "name: b\n"}, true},
		"they edit what we move":       {files{here: "", there: original}, files{here: value}, false},
		"they move what we edit":       {files{here: value}, files{here: "", there: original}, false},
		"a move with an edit":          {files{here: value}, files{here: "", there: image}, false},
		"a move with a rival edit":     {files{here: "", there: image}, files{here: otherImage}, true},
		"both move to one place":       {files{here: "", there: image}, files{here: "", there: value}, false},
		"both move apart":              {files{here: "", there: original}, files{here: "", elsewhere: original}, true},
		"they delete what we move":     {files{here: "", there: original}, files{here: ""}, true},
		"they move onto our new file":  {files{here: value, there: "name: a\n"}, files{here: "", there: original}, true},
		"replaced by something unlike": {files{here: "", there: "name: a\n"}, files{here: image}, true},
	} {
		base := plan.Commit{Source: r.source, SHA: r.commit(ancestor, c.ours)}
		c.theirs["README.md"] = title
		head := r.commit(ancestor, c.theirs)
		merged, err := mergeInto(base, head)
		must(t, err)

		_, gitErr := r.try("merge", "--no-edit", base.SHA)
		if conflict := len(merged.conflicts) > 0; conflict != c.conflict || conflict != (gitErr != nil) {
			t.Errorf("%s: got conflicts %q where Git says %v, want conflict = %t", title, merged.conflicts, gitErr, c.conflict)
		} else if !conflict {
			byGit := plan.Commit{Source: r.source, SHA: r.head()}
			same(t, title, contents(t, base, merged.changes), contents(t, byGit, nil))
			differing, err := byGit.Since(base.SHA)
			must(t, err)
			same(t, title+": files changed", len(merged.changes), len(differing))
		}
	}
}

func TestLinesMergeAsInGit(t *testing.T) {
	t.Parallel()
	r := newRepo(t)
	outcomes := map[bool]int{}
	for seed := range uint64(150) {
		random := rand.New(rand.NewPCG(seed, 0))
		var ancestor []string
		for i := range 12 {
			ancestor = append(ancestor, fmt.Sprintf("line %d\n", i))
		}
		edit := func() []string {
			lines := slices.Clone(ancestor)
			for i := range 1 + random.IntN(3) {
				at := random.IntN(len(lines) + 1)
				added := []string{fmt.Sprintf("new %d.%d\n", i, random.IntN(2))}
				lines = slices.Replace(lines, at, min(at+random.IntN(3), len(lines)), added[:random.IntN(2)]...)
			}
			return lines
		}
		ours, theirs := edit(), edit()
		for name, lines := range map[string][]string{"ancestor": ancestor, "ours": ours, "theirs": theirs} {
			must(t, os.WriteFile(filepath.Join(r.dir, name), []byte(strings.Join(lines, "")), 0o644))
		}
		want, conflict := r.try("merge-file", "--stdout", "ours", "ancestor", "theirs")
		merged, clean := mergeLines(ancestor, ours, theirs)
		if got := strings.Join(merged, ""); clean != (conflict == nil) || clean && got != want {
			t.Fatalf("seed %d: got clean = %t and\n%s\nwhere Git makes\n%s", seed, clean, got, want)
		}
		outcomes[clean]++
	}
	if outcomes[true] < 30 || outcomes[false] < 30 {
		t.Errorf("the cases are one-sided: %v", outcomes)
	}
}

func TestACostlyMergeIsRefusedEarly(t *testing.T) {
	t.Parallel()
	r := newRepo(t)
	long := strings.Repeat("a\n", 20_000)
	ancestor := r.commit("", files{here: long})
	base := plan.Commit{Source: r.source, SHA: r.commit(ancestor, files{here: "b\n" + long})}

	// A few small trees that name a hundred million files.
	tree := r.git("rev-parse", ancestor+":projects/shop")
	for range 8 {
		var entries strings.Builder
		for i := range 10 {
			fmt.Fprintf(&entries, "40000 d%d\x00%s", i, unhex(t, tree))
		}
		tree = r.object(entries.String())
	}
	bomb := r.git("commit-tree", "-p", ancestor, "-m", "Many", r.object("40000 projects\x00"+unhex(t, tree)))

	for title, head := range map[string]string{
		"countless files": bomb,
		"a huge file":     r.commit(ancestor, files{there: strings.Repeat("x", maxBytes+1)}),
		"a long merge":    r.commit(ancestor, files{here: long + "c\n"}),
	} {
		before := r.source.ObjectsRead()
		if _, err := mergeInto(base, head); !errors.Is(err, errTooLarge) {
			t.Errorf("%s: got %v", title, err)
		}
		if read := r.source.ObjectsRead() - before; read > 2*maxPaths {
			t.Errorf("%s: read %d objects", title, read)
		}
	}
}

// object stores a tree as given.
func (r *repo) object(tree string) string {
	file := filepath.Join(r.t.TempDir(), "tree")
	must(r.t, os.WriteFile(file, []byte(tree), 0o644))
	return r.git("hash-object", "-w", "-t", "tree", file)
}

func unhex(t *testing.T, sha string) (raw string) {
	_, err := fmt.Sscanf(sha, "%x", &raw)
	must(t, err)
	return raw
}
