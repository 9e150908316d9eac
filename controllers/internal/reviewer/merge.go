package reviewer

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sorsa-gitops/sorsa/gitsource"
	"github.com/sorsa-gitops/sorsa/internal/repo/document"
	"github.com/sorsa-gitops/sorsa/internal/repo/plan"
	"github.com/sorsa-gitops/sorsa/internal/repo/resolve"
)

// Anyone may be able to open a pull request, so what one can cost is bounded.
const (
	// maxPaths counts the files and folders that a pull request changes.
	maxPaths = 25_000
	// maxBytes bounds the size of those files, and again what is read to merge them.
	maxBytes = 32 << 20
	// maxComparisons bounds the line diffs, to a few seconds: one file of 10,000 lines, or 10,000 of 100.
	maxComparisons = 1_000_000_000
	// renameSimilarity is Git's threshold for taking a new file to be a removed one, moved.
	renameSimilarity = 50
)

// errTooLarge is about the pull request itself: trying again cannot help.
var errTooLarge = errors.New("it is too large to plan")

// merge is what merging a pull request would do to the base's deployment files.
type merge struct {
	// proposed says that the pull request changes some, whether or not the base has the same changes.
	proposed bool
	// contained says that the pull request's head is an ancestor of the base.
	contained bool
	changes   []resolve.File
	// conflicts are the paths that Git would leave to a person.
	conflicts []string
}

// side is what one side did since the common ancestor. A path that is in was and not in now is removed.
type side struct {
	was, now map[string]gitsource.Change
}

func (s side) changed(path string) bool { return s.was[path].Hash != "" || s.now[path].Hash != "" }

type merger struct {
	base         plan.Commit
	ours, theirs side
	result       merge
	// done holds the pull request's paths that have been merged.
	done                   map[string]bool
	bytesRead, comparisons int64
}

// mergeInto merges a commit into the base, three-way, in memory.
func mergeInto(base plan.Commit, head string) (merge, error) {
	ancestor, err := base.Source.MergeBase(base.SHA, head)
	if err != nil {
		return merge{}, err
	}
	m := &merger{base: base, done: map[string]bool{}}
	if m.theirs, err = m.since(ancestor, head, maxPaths); err != nil {
		return merge{}, err
	}
	var size int64
	for _, file := range m.theirs.now {
		if size += file.Size; size > maxBytes {
			return merge{}, fmt.Errorf("%w: its deployment files come to more than %d MiB", errTooLarge, maxBytes>>20)
		}
	}
	if len(m.theirs.was)+len(m.theirs.now) == 0 {
		return merge{contained: ancestor == head}, nil
	}
	if m.ours, err = m.since(ancestor, base.SHA, 0); err != nil {
		return merge{}, err
	}
	m.result.proposed = true

	// Existing files come first, since an added file may turn out to be one of them, renamed.
	for _, paths := range []map[string]gitsource.Change{m.theirs.was, m.theirs.now} {
		for _, path := range slices.Sorted(maps.Keys(paths)) {
			if !m.done[path] {
				if err := m.mergePath(path); err != nil {
					return merge{}, err
				}
			}
		}
	}
	return m.result, nil
}

// since compares two commits. A limit of 0 is none.
func (m *merger) since(ancestor, sha string, limit int) (s side, err error) {
	if s.now, err = m.differing(ancestor, sha, limit); errors.Is(err, gitsource.ErrNoPath) {
		if _, before := m.base.Source.List(ancestor, m.base.Root); errors.Is(before, gitsource.ErrNoPath) {
			return side{}, nil // it is older than the deployment folder, and has not removed it
		}
	}
	if err != nil {
		return s, err
	}
	if s.was, err = m.differing(sha, ancestor, limit); errors.Is(err, gitsource.ErrNoPath) {
		err = nil
	}
	return s, err
}

// differing returns the files of sha that are different in other, or missing from it.
func (m *merger) differing(other, sha string, limit int) (map[string]gitsource.Change, error) {
	paths := 0
	counted := func(accept func(string) bool) func(string) bool {
		return func(path string) bool {
			if !accept(path) {
				return false
			}
			paths++
			return limit == 0 || paths <= limit
		}
	}
	changes, err := m.base.Source.Changes(other, sha, m.base.Root, gitsource.Filter{Dir: counted(resolve.Descend), File: counted(resolve.Relevant), Lenient: true})
	if limit > 0 && paths > limit {
		return nil, fmt.Errorf("%w: it changes more than %d deployment files and folders", errTooLarge, limit)
	}
	files := map[string]gitsource.Change{}
	for _, change := range changes {
		if !change.Removed {
			files[change.Path] = change
		}
	}
	return files, err
}

func (m *merger) mergePath(path string) error {
	m.done[path] = true
	if !m.ours.changed(path) {
		if file, kept := m.theirs.now[path]; kept {
			m.put(path, m.base.File(file))
		} else {
			m.put(path, resolve.File{Removed: true})
		}
		return nil
	}

	ourPath, err := m.follow(m.ours, path)
	if err != nil {
		return err
	}
	theirPath, err := m.follow(m.theirs, path)
	if err != nil {
		return err
	}
	m.done[theirPath] = true
	weMoved, theyMoved := ourPath != path, theirPath != path
	oneDeleted := ourPath == "" || theirPath == ""
	movedOntoAChange := weMoved && m.theirs.changed(ourPath) || theyMoved && m.ours.changed(theirPath)
	switch {
	case ourPath == "" && theirPath == "":
		return nil
	case ourPath == theirPath:
	case oneDeleted, weMoved && theyMoved, movedOntoAChange:
		m.result.conflicts = append(m.result.conflicts, path)
		return nil
	}

	target := ourPath
	if theyMoved && !weMoved {
		target = theirPath
		m.put(path, resolve.File{Removed: true})
	}
	return m.mergeFile(target, m.theirs.was[path], m.ours.now[ourPath], m.theirs.now[theirPath])
}

// mergeFile merges two versions of a file. The ancestor has no hash where both sides added it.
func (m *merger) mergeFile(target string, ancestor, ours, theirs gitsource.Change) error {
	same := func(a, b gitsource.Change) bool { return a.Hash == b.Hash && a.Kind == b.Kind }
	switch {
	case same(ours, theirs) || same(ancestor, theirs):
		if target != ours.Path {
			m.put(target, m.base.File(ours))
		}
		return nil
	case same(ancestor, ours):
		m.put(target, m.base.File(theirs))
		return nil
	}

	var lines [3][]string
	for i, file := range []gitsource.Change{ancestor, ours, theirs} {
		text, err := m.text(file)
		if err != nil {
			return err
		} else if text == nil {
			m.result.conflicts = append(m.result.conflicts, target)
			return nil
		}
		lines[i] = splitLines(text)
	}
	for _, side := range lines[1:] {
		n := int64(len(lines[0]) + len(side))
		if m.comparisons += n * n; m.comparisons > maxComparisons {
			return fmt.Errorf("%w: the files that the base has also changed are too long to merge; rebase it", errTooLarge)
		}
	}
	switch merged, clean := mergeLines(lines[0], lines[1], lines[2]); {
	case !clean:
		m.result.conflicts = append(m.result.conflicts, target)
	case target != ours.Path || !slices.Equal(merged, lines[1]):
		m.put(target, plan.Content(target, []byte(strings.Join(merged, ""))))
	}
	return nil
}

func (m *merger) put(path string, file resolve.File) {
	file.Path = path
	m.result.changes = append(m.result.changes, file)
}

// text reads a file, or returns nil for what Git does not merge by lines: a link, a
// submodule, nothing, or a file with a zero byte near its start, as UTF-16 has.
func (m *merger) text(file gitsource.Change) ([]byte, error) {
	const sniffed, leastCost = 8000, 256
	if file.Hash == "" || file.Kind != gitsource.Regular {
		return nil, nil
	}
	if m.bytesRead += max(file.Size, leastCost); m.bytesRead > maxBytes {
		return nil, fmt.Errorf("%w: merging it takes reading more than %d MiB; rebase it", errTooLarge, maxBytes>>20)
	}
	if file.Size > document.MaxSize {
		return nil, nil // it would be refused anyway, and may not have been fetched
	}
	data, err := m.base.Source.Read(file)
	if err != nil || bytes.IndexByte(data[:min(len(data), sniffed)], 0) >= 0 {
		return nil, err
	}
	return append([]byte{}, data...), nil
}

// follow returns where a side keeps a file that it changed: in place, at the path of
// the new file that is most like it, or, if it deleted the file, nowhere.
func (m *merger) follow(s side, path string) (string, error) {
	if _, kept := s.now[path]; kept {
		return path, nil
	}
	removed := map[string]bool{}
	for oldPath, file := range s.was {
		if _, kept := s.now[oldPath]; !kept {
			removed[file.Hash] = true
		}
	}
	if m.comparisons += int64(len(s.was)+len(s.now)) * lookupCost; m.comparisons > maxComparisons {
		return "", fmt.Errorf("%w: it removes too many files that the base has also changed; rebase it", errTooLarge)
	}
	var candidates []string
	for _, newPath := range slices.Sorted(maps.Keys(s.now)) {
		switch hash := s.now[newPath].Hash; {
		case s.was[newPath].Hash != "":
		case hash == s.was[path].Hash:
			return newPath, nil
		case !removed[hash]: // a file with a removed one's hash is that other file, moved
			candidates = append(candidates, newPath)
		}
	}
	return m.mostLike(s.was[path], s, candidates)
}

// lookupCost is about how many comparisons of lines it takes to look up and sort one path.
const lookupCost = 100

func (m *merger) mostLike(file gitsource.Change, s side, candidates []string) (best string, err error) {
	if len(candidates) == 0 {
		return "", nil
	}
	before, err := m.text(file)
	if err != nil {
		return "", err
	}
	bestScore := renameSimilarity - 1
	for _, path := range candidates {
		after, err := m.text(s.now[path])
		if err != nil {
			return "", err
		}
		// Comparing costs the first file's size again.
		m.bytesRead += int64(len(before))
		if score := similarity(before, after); score > bestScore {
			best, bestScore = path, score
		}
	}
	return best, nil
}
