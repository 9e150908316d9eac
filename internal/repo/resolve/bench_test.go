//go:build unix

package resolve

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

// reportCPU starts measuring processor time on all cores, which a busy machine distorts far less than the clock.
func reportCPU(b *testing.B) (stop func()) {
	used := func() int64 {
		var usage syscall.Rusage
		if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
			b.Fatal(err)
		}
		return usage.Utime.Nano() + usage.Stime.Nano()
	}
	b.ReportAllocs()
	before := used()
	return func() { b.ReportMetric(float64(used()-before)/float64(b.N), "cpu-ns/op") }
}

// BenchmarkValidate is `sorsa validate` on 10,000 services in two environments, from disk.
func BenchmarkValidate(b *testing.B) {
	dir := b.TempDir()
	for name, content := range fleet(10_000) {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			b.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
			b.Fatal(err)
		}
	}
	defer reportCPU(b)()
	for b.Loop() {
		files, err := ReadDir(dir)
		if err != nil {
			b.Fatal(err)
		}
		if report, err := Validate(files, ""); err != nil || len(report.Problems) > 0 || report.Services != 10_000 {
			b.Fatal(report, err)
		}
	}
}

func BenchmarkOneChange(b *testing.B) {
	for _, n := range []int{100, 10_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			r, change := New("prod"), tree{"projects/project-0/service-1.yaml": fmt.Sprintf(fleetYAML, 1)}.files()
			apply(b, r, fleet(n))
			defer reportCPU(b)()
			for b.Loop() {
				if resolution, err := r.Apply(change); err != nil || len(resolution.Services) != 1 {
					b.Fatal(resolution, err)
				}
			}
		})
	}
}
