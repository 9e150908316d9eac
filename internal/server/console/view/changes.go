package view

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/sorsa-gitops/sorsa/internal/core/advice"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/repo/plan"
	"github.com/sorsa-gitops/sorsa/internal/server/listing"
	"github.com/sorsa-gitops/sorsa/internal/statestore"
)

// Changes is one page of what a commit did, the most troubling first.
type Changes struct {
	listing.Page
	// Counts covers all that the search matches, whatever is shown.
	Counts  map[state.Verdict]int `json:"counts"`
	Changes []Change              `json:"changes"`
}

// Change is one service's result in a commit, and what the commit changed in it.
type Change struct {
	state.Result
	Fields []manifest.FieldChange `json:"fields"`
	// Incomparable says that a version came from the cluster and not from a commit, so that there is no diff.
	Incomparable bool `json:"incomparable"`
}

var verdictRanks = map[state.Verdict]int{state.Failure: 0, state.Pending: 1, state.Superseded: 2, state.Succeeded: 3}

// Changes returns a page of a commit's results, and works out the diffs of that page alone. The query shows a verdict.
func (v *Views) Changes(results []state.Result, q listing.Query) (Changes, error) {
	v.store.NameWaits(results)
	page, matches := Changes{Counts: map[state.Verdict]int{}, Changes: []Change{}}, q.Matcher()
	var shown []*state.Result
	for i := range results {
		result := &results[i]
		if !matches(result.Key(), result.Image, result.Detail, string(result.State), kindsOf(result)) {
			continue
		}
		page.Counts[result.State]++
		if q.Show == "" || q.Show == string(result.State) {
			shown = append(shown, result)
		}
	}
	slices.SortStableFunc(shown, func(a, b *state.Result) int { return cmp.Compare(verdictRanks[a.State], verdictRanks[b.State]) })
	listing.NamedFirst(shown, q, (*state.Result).Key)
	shown, page.Page = listing.Cut(shown, q)
	for _, result := range shown {
		fields, err := v.fields(result)
		if err != nil && !errors.Is(err, statestore.ErrNotFound) {
			return Changes{}, err
		}
		page.Changes = append(page.Changes, Change{Result: *result, Fields: fields, Incomparable: err != nil})
	}
	return page, nil
}

// kindsOf says what the commit did, in the words of the page's tags.
func kindsOf(result *state.Result) string {
	var words strings.Builder
	for _, kind := range result.Kinds {
		words.WriteString(strings.ReplaceAll(string(kind), "-", " ") + " ")
	}
	return words.String()
}

// Next returns what to do about a commit whose trouble lasts. Once a later commit has mended it, there is nothing.
func (v *Views) Next(commit *state.Commit, results []state.Result) advice.Step {
	source := v.store.Summary().Source
	for _, result := range results {
		if result.State != state.Failure {
			continue
		}
		if status, listed := v.store.Status(result.Key()); listed && (status.Commit == commit.SHA || status.Waiting != nil && status.Waiting.Commit == commit.SHA) {
			if step := advice.ForService(status, source); step != (advice.Step{}) {
				return step
			}
		}
	}
	if len(commit.Problems) > 0 && slices.Contains(v.store.Problems(), commit.Problems[0]) {
		return advice.ForProblems()
	}
	return advice.Step{}
}

func (v *Views) fields(result *state.Result) ([]manifest.FieldChange, error) {
	unchanged := []manifest.FieldChange{}
	if result.Digest == result.PreviousDigest {
		return unchanged, nil
	}
	before, err := v.content(result.PreviousDigest)
	if err != nil {
		return unchanged, err
	}
	after, err := v.content(result.Digest)
	if err != nil {
		return unchanged, err
	}
	return plan.MaskedDiff(before, after), nil
}

// content is nil for a service that was not there.
func (v *Views) content(digest string) (*manifest.Service, error) {
	if digest == "" {
		return nil, nil
	}
	return v.store.Content(digest)
}
