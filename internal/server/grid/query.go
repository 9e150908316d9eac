package grid

import (
	"fmt"
	"slices"

	"github.com/sorsa-gitops/sorsa/internal/api"
	"github.com/sorsa-gitops/sorsa/internal/server/health"
	"github.com/sorsa-gitops/sorsa/internal/server/listing"
)

// Grid returns the rows that a query picks, whose Show is the JSON name of a field of api.GridCounts.
// own describes this control plane. Only a wrong query is an error.
func (v *View) Grid(own api.Brief, q listing.Query) (api.Grid, error) {
	t := v.current(own)
	grid := api.Grid{Environments: t.environments}
	counts := &grid.Counts
	shown := map[string]*int{
		"": &counts.All, "all": &counts.All, "differs": &counts.Differs, "waiting": &counts.Waiting, "troubled": &counts.Troubled, "unknown": &counts.Unknown,
	}[q.Show]
	if shown == nil {
		return grid, fmt.Errorf("show must be differs, waiting, troubled or unknown, not %q", q.Show)
	}
	var picked []*api.GridRow
	var texts []string
	matches := q.Matcher()
	for i := range t.rows {
		row := &t.rows[i]
		if texts = appendTexts(texts[:0], row); !matches(row.Key(), texts...) {
			continue
		}
		// A row is shown if it adds to the count that was asked for.
		if count(counts, row); *shown > len(picked) {
			picked = append(picked, row)
		}
	}
	listing.NamedFirst(picked, q, (*api.GridRow).Key)
	picked, page := listing.Cut(picked, q)
	grid.Matched, grid.Page, grid.Size = page.Matched, page.Number, page.Size
	grid.Services = make([]api.GridRow, len(picked))
	for i, row := range picked {
		grid.Services[i] = *row
	}
	return grid, nil
}

func count(counts *api.GridCounts, row *api.GridRow) {
	ifAny := func(count *int, is func(*api.Cell) bool) {
		if slices.ContainsFunc(row.Cells, func(cell *api.Cell) bool { return cell != nil && is(cell) }) {
			*count++
		}
	}
	counts.All++
	if row.Differs == api.ImageDiffers {
		counts.Differs++
	}
	ifAny(&counts.Waiting, func(c *api.Cell) bool { return c.WaitingFor != "" })
	ifAny(&counts.Unknown, func(c *api.Cell) bool { return c.Tone == api.Unknown })
	ifAny(&counts.Troubled, func(c *api.Cell) bool {
		return c.Tone == health.Failing || c.Tone == health.Attention || c.Tone == health.Unconfirmed
	})
}

// appendTexts adds all that a row's cells can show, for a search.
func appendTexts(texts []string, row *api.GridRow) []string {
	for _, cell := range row.Cells {
		if cell != nil {
			texts = append(append(texts, cell.Image, cell.AskedImage, string(cell.Tone), cell.Word, cell.WaitingFor, cell.Detail), cell.Qualifiers...)
		}
	}
	return texts
}
