package reviewer

import (
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/utils/diff"
	"github.com/sergi/go-diff/diffmatchpatch"
)

// A hunk replaces the ancestor's lines from start up to end.
type hunk struct {
	start, end int
	lines      []string
}

func splitLines(text []byte) []string { return slices.Collect(strings.Lines(string(text))) }

// mergeLines applies both sides' edits to their ancestor. As in Git, edits conflict
// where they overlap or touch, unless they have the same result.
func mergeLines(ancestor, ours, theirs []string) (merged []string, clean bool) {
	sides := [2][]hunk{diffLines(ancestor, ours), diffLines(ancestor, theirs)}
	done := 0
	for len(sides[0])+len(sides[1]) > 0 {
		start, end, taken := takeRegion(&sides)
		a, b := patch(ancestor, start, end, taken[0]), patch(ancestor, start, end, taken[1])
		if len(taken[0]) == 0 {
			a = b
		} else if len(taken[1]) > 0 && !slices.Equal(a, b) {
			return nil, false
		}
		merged, done = append(append(merged, ancestor[done:start]...), a...), end
	}
	return append(merged, ancestor[done:]...), true
}

// takeRegion removes the first hunk of either side, and all that are chained to it by touching.
func takeRegion(sides *[2][]hunk) (start, end int, taken [2][]hunk) {
	first := sides[0]
	if len(first) == 0 || len(sides[1]) > 0 && sides[1][0].start < first[0].start {
		first = sides[1]
	}
	start, end = first[0].start, first[0].end
	for grew := true; grew; {
		grew = false
		for i, hunks := range sides {
			if len(hunks) > 0 && hunks[0].start <= end {
				taken[i], sides[i] = append(taken[i], hunks[0]), hunks[1:]
				end, grew = max(end, hunks[0].end), true
			}
		}
	}
	return start, end, taken
}

// patch returns a region of the ancestor as one side's hunks leave it.
func patch(ancestor []string, start, end int, hunks []hunk) (lines []string) {
	for _, h := range hunks {
		lines, start = append(append(lines, ancestor[start:h.start]...), h.lines...), h.end
	}
	return append(lines, ancestor[start:end]...)
}

// diffLines returns a shortest edit, in order. Its cost can be the square of the number of lines.
func diffLines(before, after []string) (hunks []hunk) {
	const noTimeout = 0 // a deadline would make the result depend on the machine's load
	old, now := 0, 0
	for _, d := range diff.DoWithTimeout(strings.Join(before, ""), strings.Join(after, ""), noTimeout) {
		n := len(splitLines([]byte(d.Text)))
		if d.Type == diffmatchpatch.DiffEqual {
			old, now = old+n, now+n
			continue
		}
		if len(hunks) == 0 || hunks[len(hunks)-1].end < old {
			hunks = append(hunks, hunk{start: old, end: old})
		}
		if last := &hunks[len(hunks)-1]; d.Type == diffmatchpatch.DiffDelete {
			old += n
			last.end = old
		} else {
			last.lines, now = append(last.lines, after[now:now+n]...), now+n
		}
	}
	slideDown(before, hunks)
	return hunks
}

// slideDown moves an insertion or deletion that fits in several places to the last, as
// Git does. Where it lies decides what it touches, and so whether there is a conflict.
func slideDown(before []string, hunks []hunk) {
	limit := len(before)
	for i := len(hunks) - 1; i >= 0; i-- {
		h := &hunks[i]
		for ; h.end < limit; h.start, h.end = h.start+1, h.end+1 {
			insertionFits := h.start == h.end && h.lines[0] == before[h.end]
			deletionFits := len(h.lines) == 0 && before[h.start] == before[h.end]
			if insertionFits {
				h.lines = append(h.lines[1:], h.lines[0])
			} else if !deletionFits {
				break
			}
		}
		limit = h.start
	}
}

// similarity is the share of the larger text's bytes, in percent, that lie in lines which both have.
func similarity(a, b []byte) int {
	unmatched, shared := map[string]int{}, 0
	for line := range strings.Lines(string(a)) {
		unmatched[line]++
	}
	for line := range strings.Lines(string(b)) {
		if unmatched[line] > 0 {
			unmatched[line]--
			shared += len(line)
		}
	}
	return 100 * shared / max(len(a), len(b), 1)
}
