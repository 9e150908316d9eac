package gitsource

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-git/go-git/v5/plumbing"
)

func summary(t *testing.T, s *Source, from, to, root string, filter Filter) (lines []string) {
	t.Helper()
	changes, err := s.Changes(from, to, root, filter)
	must(t, err)
	for _, c := range changes {
		lines = append(lines, fmt.Sprintf("%s%s: %s %d", map[bool]string{true: "-", false: "+"}[c.Removed], c.Path, c.Kind, c.Size))
	}
	return lines
}

func TestChangesOfEveryKind(t *testing.T) {
	everyWay(t, func(t *testing.T, r *repo, options Options) {
		const pointer = "version https://git-lfs.github.com/spec/v1\n"
		before := r.commit(
			put("README", "1"), put("deploy/edited.yaml", "1"), put("deploy/gone.yaml", "2"), put("deploy/linked.yaml", "3"),
			put("deploy/mode.yaml", "4"), put("deploy/module/a.yaml", "5"), put("deploy/lfs.yaml", "6"), put("deploy/x.yaml", "7"),
		)
		after := r.commit(parent(before),
			put("README", "2"), put("deploy/edited.yaml", "11"), del("deploy/gone.yaml"), link("deploy/linked.yaml", "../README"),
			blob("100755", "deploy/mode.yaml", "4"), submodule("deploy/module"), put("deploy/lfs.yaml", pointer),
			put("deploy/x.yaml/inner.yaml", ""), put("deploy/notes.txt", "1"), put("deploy/.hidden/a.yaml", "1"), link("deploy/.link", "x"),
		)
		s := open(t, options)
		wantTip(t, s, after)
		filter := Filter{
			Dir:  func(path string) bool { return !strings.HasPrefix(path, ".") },
			File: func(path string) bool { return strings.HasSuffix(path, ".yaml") },
		}
		wantEqual(t, summary(t, s, before, after, "./deploy/", filter), []string{
			"+edited.yaml: file 2", "-gone.yaml: file 0", "+lfs.yaml: file 43", "+linked.yaml: symbolic link 9",
			"+module: submodule 0", "-module/a.yaml: file 0", "-x.yaml: file 0", "+x.yaml/inner.yaml: file 0",
		})
		wantEqual(t, summary(t, s, before, after, "deploy/.hidden", Filter{}), []string{"+a.yaml: file 1"})
		wantEqual(t, summary(t, s, after, after, "", Filter{}), nil)

		for root, text := range map[string]string{"delpoy": `"delpoy"`, "README": "is a file", "deploy/module": "is a submodule", "deploy/.link/a": "is a symbolic link", "..": `".."`} {
			_, err := s.Changes(before, after, root, filter)
			wantError(t, err, ErrNoPath, text)
		}
		_, err := s.Changes(absentSHA, after, "", filter)
		wantError(t, err, ErrUnknownCommit, absentSHA)

		list, err := s.List(after, "")
		must(t, err)
		wantEqual(t, list, []Change{
			{Path: "README", Hash: r.git("rev-parse", "main:README"), Size: 1},
			{Path: "deploy", Kind: Folder, Hash: r.git("rev-parse", "main:deploy")},
		})
		_, err = s.Read(list[1])
		wantError(t, err, nil, "folder")
		_, err = s.Read(Change{Hash: list[1].Hash})
		wantError(t, err, ErrUnreadable, "not a file")
	})
}

// randomHistory edits similar files, which Git will store as deltas, under names that test its order.
func randomHistory(r *repo, commits int) (states []map[string]string) {
	random := rand.New(rand.NewPCG(1, 2))
	names := []string{"a", "a.b", "a0", "a-", "ä"}
	state := map[string]string{}
	var scripts []string
	for range commits {
		state = maps.Clone(state)
		var edits []string
		for range 1 + random.IntN(3) {
			path := names[random.IntN(len(names))]
			for random.IntN(3) > 0 {
				path += "/" + names[random.IntN(len(names))]
			}
			maps.DeleteFunc(state, func(other, _ string) bool {
				return strings.HasPrefix(other, path+"/") || strings.HasPrefix(path, other+"/")
			})
			state[path] = strings.Repeat("the same line\n", 20+random.IntN(6000)) + fmt.Sprint(random.Int())
			edits = append(edits, put(path, state[path]))
		}
		scripts, states = append(scripts, r.script(mainRef, edits...)), append(states, state)
	}
	r.load(scripts...)
	return states
}

func TestApplyingEachCommitsChangesGivesItsFiles(t *testing.T) {
	everyWay(t, func(t *testing.T, r *repo, options Options) {
		states := randomHistory(r, 80)
		// A server sends the repository's deltas as they are; for a path, they name their bases by hash.
		r.git("-c", fmt.Sprint("repack.useDeltaBaseOffset=", options.URL != r.dir), "repack", "-adfq")
		s := open(t, options)
		shas := strings.Fields(r.git("rev-list", "--reverse", "main"))
		wantTip(t, s, shas[len(shas)-1])

		files, from := map[string]string{}, ""
		for i, sha := range shas {
			changes, err := s.Changes(from, sha, "", Filter{})
			must(t, err)
			for _, change := range changes {
				content, err := s.Read(change)
				must(t, err)
				if files[change.Path] = string(content); change.Removed {
					delete(files, change.Path)
				} else {
					wantEqual(t, change.Size, int64(len(content)))
				}
			}
			if from = sha; !maps.Equal(files, states[i]) {
				t.Fatalf("commit %d has %q, want %q, or their contents differ", i, slices.Sorted(maps.Keys(files)), slices.Sorted(maps.Keys(states[i])))
			}
		}
	})
}

func descriptorPath(n int) string {
	return fmt.Sprintf("projects/project-%03d/service-%05d.json", n/50, n)
}

func descriptor(n, version int) string {
	return put(descriptorPath(n), fmt.Sprintf(`{"name": "service-%05d", "service": {"image": "registry.example.com/service:%d"}}`, n, version))
}

func (r *repo) commitFleet(services int) string {
	var edits []string
	for n := range services {
		edits = append(edits, descriptor(n, 0))
	}
	return r.commit(edits...)
}

func TestOneChangeReadsOnlyItsOwnPath(t *testing.T) {
	t.Parallel()
	r := newRepo(t)
	before := r.commitFleet(5000)
	s := open(t, Options{URL: serve(r).repoURL()})
	wantTip(t, s, before)
	after := r.commit(parent(before), descriptor(777, 1))
	wantTip(t, s, after)

	start := s.ObjectsRead()
	wantEqual(t, summary(t, s, before, after, "", Filter{}), []string{"+" + descriptorPath(777) + ": file 81"})
	wantEqual(t, s.ObjectsRead()-start, 2*(1+3)) // on each side a commit and three folders, and no file
}

func TestUnreadableFolderIsAnErrorAndNoRemoval(t *testing.T) {
	t.Parallel()
	r := newRepo(t)
	before := r.commit(put("a/one", "1"), put("b/two", "2"))
	after := r.commit(parent(before), put("a/one", "3"))
	s := open(t, Options{URL: r.dir})
	tree := r.git("rev-parse", "main:a")
	must(t, os.Remove(filepath.Join(r.dir, "objects", tree[:2], tree[2:])))
	changes, err := s.Changes(before, after, "", Filter{})
	wantError(t, err, nil, `"./a/"`)
	wantEqual(t, changes, nil)
}

// rawTree stores a tree exactly as given, in pairs of "mode name" and hash.
func (r *repo) rawTree(entries ...string) string {
	var data string
	for entry := range slices.Chunk(entries, 2) {
		hash := plumbing.NewHash(entry[1])
		data += entry[0] + "\x00" + string(hash[:])
	}
	return r.pipe(data, "hash-object", "-w", "-t", "tree", "--literally", "--stdin")
}

func TestOddTrees(t *testing.T) {
	t.Parallel()
	r := newRepo(t)
	file := r.pipe("1", "hash-object", "-w", "--stdin")
	s := open(t, Options{URL: r.dir})
	commit := func(tree string) string { return r.git("commit-tree", "-m", "Odd", tree) }

	unsorted := commit(r.rawTree("100644 b", file, "100664 a", file))
	wantEqual(t, summary(t, s, commit(r.rawTree("100644 a", file)), unsorted, "", Filter{}), []string{"+b: file 1"})

	folder := r.rawTree("100644 a", file)
	oddModes := commit(r.rawTree("040755 d", folder, "0100600 f", file, "120777 l", file))
	wantEqual(t, summary(t, s, "", oddModes, "", Filter{}), []string{"+d/a: file 1", "+f: file 1", "+l: symbolic link 1"})

	vast := r.rawTree()
	for _, mode := range []string{"100644", "40000"} {
		var entries []string
		for n := range 1001 {
			entries = append(entries, fmt.Sprintf("%s %04d", mode, n), vast)
		}
		vast = r.rawTree(entries...)
	}
	for tree, text := range map[string]string{
		r.rawTree("100644 a", file, "100644 a", file):                        "twice",
		r.rawTree("40000 a", folder, "40000 a", folder):                      "twice",
		r.rawTree("100644 a", file, "100644 a.txt", file, "40000 a", folder): "twice",
		r.rawTree("40000 ..", folder):                                        "malformed",
		r.rawTree("10064x a", file):                                          "malformed",
		r.rawTree("20644 a", file):                                           "malformed",
		r.rawTree("100644 ../a", file):                                       "malformed",
		r.rawTree("40000 a", file):                                           "not a tree",
		vast:                                                                 "more than 1000000 paths",
	} {
		_, err := s.Changes("", commit(tree), "", Filter{File: func(string) bool { return false }})
		wantError(t, err, nil, text)
	}
	for length, text := range map[int]string{4000: "larger than 64 MiB", 4096: "longer than 4096 bytes"} {
		long := r.rawTree("40000 "+strings.Repeat("x", length), vast)
		_, err := s.Changes(commit(long), commit(r.rawTree()), "", Filter{})
		wantError(t, err, nil, text)
	}
}
