package recorder

import (
	"slices"

	"github.com/sorsa-gitops/sorsa/gitsource"
)

// These bound what one merge costs to read, and what it adds to the journal.
const (
	maxMergedCommits = 250
	maxMergedAuthors = 10
)

// mergedAuthors returns who wrote the commits that a merge brought in, the latest first. It follows the first
// parents of each merged branch. History that cannot be read only ends the list, and never stops recording.
func (r *Recorder) mergedAuthors(merge gitsource.Commit) (authors []string) {
	if len(merge.Parents) < 2 {
		return nil
	}
	read := 0
	for _, sha := range merge.Parents[1:] {
		var fork string // where the branch left the one that it was merged into
		for ; read < maxMergedCommits && len(authors) < maxMergedAuthors; read++ {
			commit, err := r.Git.Commit(sha)
			if err == nil && fork == "" {
				fork, err = r.Git.MergeBase(merge.Parents[0], sha)
			}
			if err != nil || sha == fork || len(commit.Parents) == 0 {
				break
			}
			if len(commit.Parents) > 1 {
				fork = "" // the branch was brought up to date here, so what came before forked earlier
			} else if !slices.Contains(authors, commit.Author) {
				authors = append(authors, commit.Author)
			}
			sha = commit.Parents[0]
		}
	}
	return authors
}
