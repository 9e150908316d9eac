package gitsource

import (
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"regexp"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/plumbing"
)

const (
	fleetSize   = 10_000
	historySize = 50_000
)

// commitHistory adds commits that each change one service, and packs them as a server would.
func (r *repo) commitHistory(from string, services, commits int) string {
	random := rand.New(rand.NewPCG(5, 6))
	scripts := []string{r.script(mainRef, parent(from), descriptor(0, -1))}
	for version := 1; version < commits; version++ {
		scripts = append(scripts, r.script(mainRef, descriptor(random.IntN(services), version)))
	}
	tip := r.load(scripts...)
	r.git("repack", "-adfq")
	return tip
}

func readChanges(b *testing.B, s *Source, from, to string) {
	changes, err := s.Changes(from, to, "projects", Filter{})
	must(b, err)
	for _, change := range changes {
		_, err := s.Read(change)
		must(b, err)
	}
}

func BenchmarkReadFleet(b *testing.B) {
	r := newRepo(b)
	tip := r.commitFleet(fleetSize)
	r.git("repack", "-adfq")
	s := open(b, Options{URL: serve(r).repoURL()})
	wantTip(b, s, tip)
	for b.Loop() {
		readChanges(b, s, "", tip)
	}
}

// BenchmarkWalkHistory clones a long history and reads each commit of it, as --since does.
func BenchmarkWalkHistory(b *testing.B) {
	r := newRepo(b)
	first := r.commitFleet(fleetSize)
	tip := r.commitHistory(first, fleetSize, historySize)
	url := serve(r).repoURL()
	for b.Loop() {
		s := open(b, Options{URL: url})
		b.ReportMetric(timed(func() { wantTip(b, s, tip) }).Seconds(), "clone-s")
		shas, _, err := s.Between(b.Context(), first, tip)
		must(b, err)
		from := first
		for _, sha := range shas {
			_, err := s.Commit(sha)
			must(b, err)
			readChanges(b, s, from, sha)
			from = sha
		}
	}
}

// BenchmarkOneCommitFetch times each new commit's fetch here and with go-git, in turn.
// go-git's clone is renewed often, so that its growing number of packs does not count.
func BenchmarkOneCommitFetch(b *testing.B) {
	const sample = 50
	r := newRepo(b)
	tip := r.commitFleet(fleetSize)
	url, dir := serve(r).repoURL(), b.TempDir()
	s := open(b, Options{URL: url, Dir: dir})
	wantTip(b, s, tip)
	var ours, theirs []time.Duration
	var bare *git.Repository
	for n := 0; b.Loop(); n++ {
		if n%sample == 0 {
			var err error
			r.git("repack", "-adq")
			bare, err = git.PlainClone(b.TempDir(), true, &git.CloneOptions{URL: url, ReferenceName: plumbing.Main, SingleBranch: true})
			must(b, err)
		}
		tip = r.commit(parent(tip), descriptor(n*51%fleetSize, n+1))
		fetches := []func(){
			func() { ours = append(ours, timed(func() { wantTip(b, s, tip) })) },
			func() { theirs = append(theirs, timed(func() { must(b, bare.Fetch(&git.FetchOptions{})) })) },
		}
		fetches[n%2]()
		fetches[1-n%2]()
	}
	for name, times := range map[string][]time.Duration{"ours": ours, "go-git": theirs} {
		b.ReportMetric(medianMilliseconds(times[:min(sample, len(times))]), name+"-first-ms")
		b.ReportMetric(medianMilliseconds(times[max(len(times)-sample, 0):]), name+"-last-ms")
	}
	b.ReportMetric(float64(s.main.inventory.Bytes)/(1<<20), "pack-MiB")
}

func timed(work func()) time.Duration {
	start := time.Now()
	work()
	return time.Since(start)
}

func medianMilliseconds(times []time.Duration) float64 {
	return slices.Sorted(slices.Values(times))[len(times)/2].Seconds() * 1000
}

// BenchmarkCloneBesideAHugeFile reports the peak memory of the whole process, which also serves the repository.
func BenchmarkCloneBesideAHugeFile(b *testing.B) {
	const size = 500 << 20
	r := newRepo(b)
	tip := r.commitHistory(r.commitFleet(10), 10, historySize)
	head := r.script(mainRef, parent(tip), fmt.Sprintf("M 100644 inline huge\ndata %d", size))
	run(b, io.MultiReader(strings.NewReader(head), io.LimitReader(rand.NewChaCha8([32]byte{}), size)),
		"git", "-C", r.dir, "-c", "core.compression=0", "fast-import", "--quiet", "--big-file-threshold=1m")
	r.git("config", "core.bigFileThreshold", "1m")
	r.allowFilter()
	url := serve(r).repoURL()

	debug.FreeOSMemory()
	if err := os.WriteFile("/proc/self/clear_refs", []byte("5"), 0); err != nil {
		b.Skip("the peak cannot be reset here:", err)
	}
	for b.Loop() {
		s := open(b, Options{URL: url})
		tip, err := s.Fetch(b.Context())
		must(b, err)
		readChanges(b, s, "", tip)
	}
	peak, err := strconv.ParseFloat(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindStringSubmatch(readFile(b, "/proc/self/status"))[1], 64)
	must(b, err)
	b.ReportMetric(peak/1024, "peak-MiB")
}
