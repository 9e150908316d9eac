//go:build soak && linux

package plane

import (
	"bufio"
	"fmt"
	"io"
	"math/rand/v2"
	"os/exec"
	"strings"
	"testing"

	"github.com/sorsa-gitops/sorsa/e2e/internal/rig"
	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
)

func TestSoakLargeRepositoryRunsInLittleMemory(t *testing.T) {
	const (
		oldCommits     = 50_000
		blobSize       = 500_000_000
		descriptorSize = 50_000_000
		limitMiB       = 256
	)
	var services []string
	for n := range 10 {
		services = append(services, fmt.Sprint("shop/app", n))
	}
	p := rig.New(t, cluster)
	p.Repo.Git("-C", p.Repo.Remote, "config", "uploadpack.allowFilter", "true") // or else the large files are fetched, and held whole
	first := importCommits(t, p.Repo, func(h history) {
		for n := range oldCommits {
			h.commit()
			h.text(fmt.Sprintf("notes/%d.txt", n%20), fmt.Sprintln(n))
		}
		h.commit()
		h.file("projects/shop/model.bin", blobSize, rand.NewChaCha8([32]byte{})) // random, so that it does not shrink
		for n, service := range services {
			h.text(rig.File(service), rig.Descriptor(fmt.Sprint("app", n), "registry.example.com/app:1"))
		}
	})
	p.Start().Verdict(first, state.Succeeded)

	// But for its size, the descriptor is valid.
	const comment = "# padding\n"
	second := importCommits(t, p.Repo, func(h history) {
		h.commit()
		fmt.Fprintln(h, "from", first)
		h.text(rig.File("shop/huge"), rig.Descriptor("huge", "registry.example.com/app:1")+strings.Repeat(comment, descriptorSize/len(comment)))
		h.text(rig.File(services[0]), rig.Descriptor("app0", "registry.example.com/app:2"))
	})
	p.Ready(services[0], 2)
	commit := p.Verdict(second, state.Failure)
	same(t, "the number of problems", len(commit.Problems), 1)
	mentions(t, "the problem", problems(commit), rig.File("shop/huge"), "MiB")
	p.Gone("shop/huge")
	for _, service := range services[1:] {
		p.Ready(service, 1)
	}

	peak, err := p.Process.MiB(testbed.PeakResident)
	testbed.Must(t, err)
	t.Logf("peak resident memory: %d MiB; refused: %s", int(peak), problems(commit))
	if peak >= limitMiB {
		t.Errorf("the peak is not below %d MiB", limitMiB)
	}
}

// history writes commits to main, in the language of git fast-import.
type history struct{ *bufio.Writer }

func (h history) commit() {
	fmt.Fprint(h, "commit refs/heads/main\ncommitter Author <author@example.com> now\ndata 5\nEdit\n")
}

func (h history) file(path string, size int64, content io.Reader) {
	fmt.Fprintf(h, "M 100644 inline %s\ndata %d\n", path, size)
	_, _ = io.CopyN(h, content, size) // Flush reports a failure
}

func (h history) text(path, content string) {
	h.file(path, int64(len(content)), strings.NewReader(content))
}

// importCommits writes straight into the remote, which spares a working copy, and returns the new tip.
func importCommits(t *testing.T, repo *testbed.Repo, write func(history)) string {
	t.Helper()
	// The server would spend most of the test in trying to shrink the large files.
	repo.Git("-C", repo.Remote, "config", "core.compression", "0")
	repo.Git("-C", repo.Remote, "config", "core.bigFileThreshold", "1m")
	cmd := exec.CommandContext(t.Context(), "git", "-C", repo.Remote, "fast-import", "--quiet", "--date-format=now")
	cmd.Env, cmd.Stderr = testbed.GitEnv(), t.Output()
	stdin, err := cmd.StdinPipe()
	testbed.Must(t, err)
	testbed.Must(t, cmd.Start())
	h := history{bufio.NewWriter(stdin)}
	write(h)
	testbed.Must(t, h.Flush())
	testbed.Must(t, stdin.Close())
	testbed.Must(t, cmd.Wait())
	return repo.Git("-C", repo.Remote, "rev-parse", "main")
}
