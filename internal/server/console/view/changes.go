package view

import (
	"cmp"
	"errors"
	"slices"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/statestore"
)

// Changes is one page of what a commit did, the most troubling first.
type Changes struct {
	Page
	// Counts covers all that the search matches, whatever is shown.
	Counts  map[state.Verdict]int `json:"counts"`
	Changes []Change              `json:"changes"`
}

// Change is one service's answer to a commit, and what the commit changed in it.
type Change struct {
	state.Result
	Fields []manifest.FieldChange `json:"fields"`
	// Incomparable says that a version came from the cluster and not from a commit, so that there is no diff.
	Incomparable bool `json:"incomparable"`
}

var verdictRanks = map[state.Verdict]int{state.Failure: 0, state.Pending: 1, state.Superseded: 2, state.Succeeded: 3}

// Changes returns a page of a commit's answers, and works out the diffs of that page alone. The query shows a verdict.
func (v *Views) Changes(answers []state.Result, q Query) (Changes, error) {
	result, matches := Changes{Counts: map[state.Verdict]int{}, Changes: []Change{}}, q.matcher()
	var shown []*state.Result
	for i := range answers {
		answer := &answers[i]
		if !matches(answer.Key(), answer.Image, answer.Detail) {
			continue
		}
		result.Counts[answer.State]++
		if q.Show == "" || q.Show == string(answer.State) {
			shown = append(shown, answer)
		}
	}
	slices.SortStableFunc(shown, func(a, b *state.Result) int { return cmp.Compare(verdictRanks[a.State], verdictRanks[b.State]) })
	shown, result.Page = cut(shown, q)
	for _, answer := range shown {
		fields, err := v.fields(answer)
		if err != nil && !errors.Is(err, statestore.ErrNotFound) {
			return Changes{}, err
		}
		result.Changes = append(result.Changes, Change{Result: *answer, Fields: fields, Incomparable: err != nil})
	}
	return result, nil
}

func (v *Views) fields(answer *state.Result) ([]manifest.FieldChange, error) {
	unchanged := []manifest.FieldChange{}
	if answer.Digest == answer.PreviousDigest {
		return unchanged, nil
	}
	before, err := v.content(answer.PreviousDigest)
	if err != nil {
		return unchanged, err
	}
	after, err := v.content(answer.Digest)
	if err != nil {
		return unchanged, err
	}
	return diff(before, after), nil
}

// content is nil for a service that was not there.
func (v *Views) content(digest string) (*manifest.Service, error) {
	if digest == "" {
		return nil, nil
	}
	return v.store.Content(digest)
}
