package journal

import "testing"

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
		for range 500 {
			n++
			one := numbered(n, 200)
			batch.Events, batch.Views = append(batch.Events, one.Events...), append(batch.Views, one.Views...)
		}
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
