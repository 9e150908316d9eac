package journal

import (
	"fmt"
	"testing"
)

func BenchmarkAppend(b *testing.B) {
	j, err := Open(b.TempDir(), Options{})
	must(b, err)
	defer j.Close()
	for n := 0; b.Loop(); n++ {
		must(b, j.Append(numbered(n, 200)))
	}
}

func BenchmarkOpenMillionEvents(b *testing.B) {
	dir := b.TempDir()
	j, err := Open(dir, Options{})
	must(b, err)
	for n := 0; j.Sequence() < 1_000_000; {
		var batch Batch
		var all []View
		for range 500 {
			n++
			one := numbered(n, 200)
			batch.Events, all = append(batch.Events, one.Events...), append(all, View{fmt.Sprintf("batch/%08d", n), []byte("1")})
		}
		batch.Views = views(all...)
		must(b, j.Append(batch))
	}
	must(b, j.Close())
	for b.Loop() {
		j, err := Open(dir, Options{})
		must(b, err)
		wantEqual(b, j.Sequence(), 1_000_000)
		must(b, j.Close())
	}
}
