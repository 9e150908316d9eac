package view

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/server/health"
	"github.com/sorsa-gitops/sorsa/internal/server/listing"
)

// Row is one service in the fleet.
type Row struct {
	ProjectID string `json:"projectId"`
	Name      string `json:"name"`
	health.Summary
	ReadyInstances   int    `json:"readyInstances"`
	DesiredInstances int    `json:"desiredInstances"`
	Generation       int64  `json:"generation"`
	Image            string `json:"image"`
	Commit           string `json:"commit"`
	Detail           string `json:"detail"`
}

// Fleet is one page of services, the most troubling first.
type Fleet struct {
	listing.Page
	// Counts covers all that the search and the project match, whatever is shown.
	Counts   map[health.Tone]int `json:"counts"`
	Services []*Row              `json:"services"`
}

// Examples is how many services, or problems, a banner names.
const Examples = 3

// Some is a count of services, and the first few of them.
type Some struct {
	Count int            `json:"count"`
	First []manifest.Key `json:"first"`
}

// fleet is every row as of one change. It is never modified.
type fleet struct {
	// stale is closed once the state store has moved on.
	stale      <-chan struct{}
	rows       []*Row
	qualifiers map[string]Some
}

// current returns the fleet, which is described once for each change however many browsers ask.
func (v *Views) current() *fleet {
	v.mu.Lock()
	defer v.mu.Unlock()
	if stale := v.store.Changed(); v.fleet == nil || v.fleet.stale != stale {
		rows := append(rowsOf(v.store.Statuses("")), v.rejected()...)
		slices.SortStableFunc(rows, func(a, b *Row) int { return cmp.Compare(a.Tone.Rank(), b.Tone.Rank()) })
		v.fleet = &fleet{stale: stale, rows: rows, qualifiers: qualifiersOf(rows)}
	}
	return v.fleet
}

func rowsOf(statuses []state.Status) []*Row {
	rows := make([]*Row, len(statuses))
	for i := range statuses {
		s := &statuses[i]
		rows[i] = &Row{
			ProjectID: s.ProjectID, Name: s.Name, Summary: health.Of(s),
			ReadyInstances: s.ReadyInstances, DesiredInstances: s.DesiredInstances,
			Generation: s.Generation, Image: s.Image, Commit: s.Commit, Detail: s.Detail,
		}
	}
	return rows
}

// rejected returns the services that have no status because their file is bad. Whoever pushed one looks for it here.
func (v *Views) rejected() (rows []*Row) {
	summary := health.Summary{Tone: health.Attention, Word: "not deployed", Qualifiers: []string{health.Rejected}}
	for _, s := range v.store.Services(func(s *state.Service) bool { return s.Fault != nil && !s.Listed() }) {
		row := &Row{ProjectID: s.Key.Project, Name: s.Key.Name, Summary: summary}
		if len(s.Fault.Problems) > 0 {
			row.Detail = s.Fault.Problems[0].String()
		}
		rows = append(rows, row)
	}
	return rows
}

func qualifiersOf(rows []*Row) map[string]Some {
	qualifiers := map[string]Some{}
	for _, row := range rows {
		for _, qualifier := range row.Qualifiers {
			some := qualifiers[qualifier]
			if some.Count++; some.Count <= Examples {
				some.First = append(some.First, row.key())
			}
			qualifiers[qualifier] = some
		}
	}
	return qualifiers
}

func (r *Row) key() manifest.Key { return manifest.Key{Project: r.ProjectID, Name: r.Name} }

// Qualifiers says, for each qualifier that any service has, which have it.
func (v *Views) Qualifiers() map[string]Some { return v.current().qualifiers }

// Fleet returns a page of services. The query shows a tone or a qualifier.
func (v *Views) Fleet(q listing.Query) Fleet {
	result, matches := Fleet{Counts: map[health.Tone]int{}}, q.Matcher()
	shown := []*Row{}
	for _, row := range v.current().rows {
		if !matches(row.key(), row.Image, state.Short(row.Commit), string(row.Tone), row.Word, strings.Join(row.Qualifiers, " "), row.Detail) {
			continue
		}
		result.Counts[row.Tone]++
		if q.Show == "" || q.Show == string(row.Tone) || slices.Contains(row.Qualifiers, q.Show) {
			shown = append(shown, row)
		}
	}
	listing.NamedFirst(shown, q, (*Row).key)
	result.Services, result.Page = listing.Cut(shown, q)
	return result
}
