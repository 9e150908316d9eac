package grid

import (
	"fmt"
	"testing"

	"github.com/sorsa-gitops/sorsa/internal/api"
)

// BenchmarkTable is the work of the first request after a change, with 100,000 services over ten shards.
func BenchmarkTable(b *testing.B) {
	var shards []*plane
	for shard := range 10 {
		p := &plane{environment: "prod", cursor: api.Cursor{Instance: fmt.Sprint(shard)}}
		for i := range 10_000 {
			p.entries = append(p.entries, &api.Entry{ProjectID: fmt.Sprintf("team-%03d-%d", i/100, shard), Name: fmt.Sprintf("s%05d", i)})
		}
		shards = append(shards, p)
	}
	b.ReportAllocs()
	for b.Loop() {
		if t := newTable(shards[0], shards[1:]); len(t.rows) != 100_000 || len(t.environments) != 1 {
			b.Fatalf("%d rows in %d columns", len(t.rows), len(t.environments))
		}
	}
}
