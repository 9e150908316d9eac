package grid

import (
	"fmt"
	"slices"

	"github.com/sorsa-gitops/sorsa/internal/api"
	"github.com/sorsa-gitops/sorsa/internal/server/health"
)

// table is the whole grid as of some planes. It is never modified.
type table struct {
	own   *plane
	peers []*plane

	environments []api.Environment
	rows         []api.GridRow
}

// column is the planes of one environment.
type column struct {
	name   string
	planes []*plane
}

func newTable(own *plane, peers []*plane) *table {
	t, columns := &table{own: own, peers: peers}, columnsOf(distinct(own, peers))
	for _, c := range columns {
		environment := api.Environment{Name: c.name}
		for _, p := range c.planes {
			environment.Planes = append(environment.Planes, p.Plane)
		}
		t.environments = append(t.environments, environment)
	}
	t.rows = rowsOf(columns)
	return t
}

// distinct has each process once, in the order of the peers. The own plane comes first unless
// it is among them, so every control plane can be given the same list, and show the same grid.
func distinct(own *plane, peers []*plane) []*plane {
	var planes []*plane
	for _, p := range peers {
		instance := p.cursor.Instance
		if instance == own.cursor.Instance {
			p = own
		}
		if instance == "" || !slices.ContainsFunc(planes, func(earlier *plane) bool { return earlier.cursor.Instance == instance }) {
			planes = append(planes, p)
		}
	}
	if !slices.Contains(planes, own) {
		planes = slices.Insert(planes, 0, own)
	}
	return planes
}

// columnsOf puts the planes of one environment together. Two that have a service in common are
// not shards but, say, two regions: the second gets a column of its own, so that neither is hidden.
func columnsOf(planes []*plane) []*column {
	var columns []*column
	for _, p := range planes {
		i := slices.IndexFunc(columns, func(c *column) bool {
			return c.planes[0].environment == p.environment && !slices.ContainsFunc(c.planes, p.overlaps)
		})
		if i >= 0 {
			columns[i].planes = append(columns[i].planes, p)
			continue
		}
		name := p.environment
		if slices.ContainsFunc(columns, func(c *column) bool { return c.name == name }) {
			name = fmt.Sprintf("%s (%s)", name, p.name())
		}
		columns = append(columns, &column{name, []*plane{p}})
	}
	return columns
}

func (p *plane) name() string {
	if p.Peer == "" {
		return "here"
	}
	return p.Peer
}

func (p *plane) overlaps(other *plane) bool {
	for a, b := p.entries, other.entries; len(a) > 0 && len(b) > 0; {
		switch order := compare(a[0], b[0]); {
		case order < 0:
			a = a[1:]
		case order > 0:
			b = b[1:]
		default:
			return true
		}
	}
	return false
}

// unknown returns the cell that stands for each service of a plane that does not answer, or nil if it answers.
func (p *plane) unknown() *api.Cell {
	if p.Error == "" {
		return nil
	}
	return &api.Cell{Summary: health.Summary{Tone: api.Unknown, Word: string(api.Unknown), Qualifiers: []string{}}, Peer: p.Peer, Detail: p.Error}
}

// rowsOf merges the planes' sorted entries.
func rowsOf(columns []*column) []api.GridRow {
	type reader struct {
		column  int
		rest    []*api.Entry
		unknown *api.Cell
	}
	var readers []*reader
	// A service that no plane of a column lists is absent only if they all answer.
	unlisted := make([]*api.Cell, len(columns))
	longest := 0
	for i, c := range columns {
		length := 0
		for _, p := range c.planes {
			length += len(p.entries)
			r := &reader{i, p.entries, p.unknown()}
			if readers = append(readers, r); r.unknown != nil {
				unlisted[i] = r.unknown
			}
		}
		longest = max(longest, length)
	}
	rows := make([]api.GridRow, 0, longest)
	for {
		var least *api.Entry
		for _, r := range readers {
			if len(r.rest) > 0 && (least == nil || compare(r.rest[0], least) < 0) {
				least = r.rest[0]
			}
		}
		if least == nil {
			return rows
		}
		cells := slices.Clone(unlisted)
		for _, r := range readers {
			if len(r.rest) > 0 && r.rest[0].Key() == least.Key() {
				if cells[r.column] = &r.rest[0].Cell; r.unknown != nil {
					cells[r.column] = r.unknown
				}
				r.rest = r.rest[1:]
			}
		}
		rows = append(rows, api.GridRow{ProjectID: least.ProjectID, Name: least.Name, Differs: differenceOf(cells), Cells: cells})
	}
}

func differenceOf(cells []*api.Cell) (difference api.Difference) {
	var first *api.Cell
	for _, cell := range cells {
		switch {
		case cell == nil || cell.Tone == api.Unknown:
		case first == nil:
			first = cell
		case cell.Image != first.Image:
			return api.ImageDiffers
		case cell.Digest != first.Digest:
			difference = api.SettingsDiffer
		}
	}
	return difference
}
