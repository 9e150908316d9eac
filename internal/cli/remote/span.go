package remote

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/sorsa-gitops/sorsa/internal/api"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
)

// A span is the commits that a wait covers, newest first. All but the newest list only an excerpt of their services.
type span []api.Commit

// readFetch returns a commit and the others of its fetch, less any that are pruned. Its overall verdict covers those too.
func readFetch(ctx context.Context, client *api.Client, tip *api.Commit) (span, error) {
	commits, first := span{*tip}, tip.Overall.First
	for commits.oldest().Number > first {
		page, err := client.Commits(ctx, commits.oldest().Number, int(min(commits.oldest().Number-first, api.MaxLimit)))
		if page = slices.DeleteFunc(page, func(c api.Commit) bool { return c.Number < first }); err != nil || len(page) == 0 {
			return commits, err
		}
		commits = append(commits, page...)
	}
	return commits, nil
}

// readRange returns a commit and all that were recorded since an earlier one. It fails if any is pruned, since that one may have failed.
func readRange(ctx context.Context, client *api.Client, after string, tip *api.Commit) (span, error) {
	commits := span{*tip}
	for page := []api.Commit(nil); commits.oldest().Number > 1; page = page[1:] {
		oldest := commits.oldest()
		if len(page) == 0 {
			var err error
			if page, err = client.Commits(ctx, oldest.Number, api.DefaultLimit); err != nil {
				return nil, err
			}
		}
		if len(page) == 0 || page[0].Number != oldest.Number-1 {
			return nil, fmt.Errorf("the range has no verdict, since it does not start at or after commit %s, and the one before that is pruned", state.Short(oldest.SHA))
		}
		if strings.HasPrefix(page[0].SHA, after) {
			return commits, nil
		}
		commits = append(commits, page[0])
	}
	return nil, fmt.Errorf("commit %s was not recorded before %s, so the range has no start: name one that 'sorsa commits list' shows", state.Short(after), state.Short(tip.SHA))
}

func (s span) oldest() *api.Commit { return &s[len(s)-1] }

// find returns the commit with this SHA, or nil.
func (s span) find(sha string) *api.Commit {
	if i := slices.IndexFunc(s, func(c api.Commit) bool { return c.SHA == sha }); i >= 0 {
		return &s[i]
	}
	return nil
}

var severity = map[state.Verdict]int{state.Superseded: 1, state.Pending: 2, state.Failure: 3}

// overall is the worst verdict in a span with no gap. A whole fetch counts as one, as the server judges
// it. Of a fetch that the span cuts through, each commit counts by itself.
func (s span) overall() api.Overall {
	var worst api.Overall
	for i := 0; i < len(s); {
		commit := &s[i]
		part := commit.Overall
		if part.First < s.oldest().Number {
			part = commit.Alone()
		}
		next := i + int(commit.Number-part.First) + 1
		// What a later commit of the span replaced is covered by that commit's verdict.
		replacedFromOutside := func(c api.Commit) bool { return c.SupersededBy != "" && s.find(c.SupersededBy) == nil }
		replacedWithin := part.State == state.Superseded && !slices.ContainsFunc(s[i:next], replacedFromOutside)
		switch {
		case i == 0:
			worst = part
		case severity[part.State] > severity[worst.State] && !replacedWithin:
			worst = part
			worst.Reason = fmt.Sprintf("commit %s: %s", state.Short(commit.SHA), part.Reason)
		}
		i = next
	}
	worst.First = s.oldest().Number
	return worst
}

// results returns each service's latest result in the span, and the sum of the commits' counts.
func (s span) results() (results []api.Result, counts api.Counts) {
	seen := map[manifest.Key]bool{}
	for _, commit := range s {
		for _, result := range commit.Services {
			if !seen[result.Key()] {
				results, seen[result.Key()] = append(results, result), true
			}
		}
		counts.Services += commit.Counts.Services
		counts.Succeeded += commit.Counts.Succeeded
		counts.Pending += commit.Counts.Pending
		counts.Failed += commit.Counts.Failed
		counts.Superseded += commit.Counts.Superseded
	}
	return results, counts
}
