package reviewer

import (
	"encoding/gob"
	"encoding/json"
	"io"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"time"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/repo/plan"
	"github.com/sorsa-gitops/sorsa/internal/repo/resolve"
)

// A few kilobytes of YAML can take gigabytes or hours to plan: an alias multiplies a value, and a
// layer multiplies that by the fleet. The size of the input does not predict it, and Go cannot stop a
// goroutine. So each plan is made by a worker: this program again, in a process that
// can be killed. It is given no secret, and asks its parent for each file.

// WorkerCommand is the one argument with which a worker is started. A program that calls Run must answer it by calling Work.
const WorkerCommand = "review-worker"

const exitOutOfMemory = 75

// Work makes one plan for the parent process, over standard input and output.
// It must have the process to itself: it limits its memory, and may end it.
func Work() {
	w := &worker{pipe: newPipe(os.Stdin, os.Stdout), inScope: map[string]bool{}}
	w.work()
}

// watchMemory ends the worker if it exceeds its memory limit, or if its parent has gone.
func watchMemory(limit int64, parent int) {
	debug.SetMemoryLimit(limit * 5 / 4) // collects harder near the limit; the rest is the runtime's own
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	for range time.Tick(5 * time.Millisecond) {
		if metrics.Read(samples); samples[0].Value.Uint64() > uint64(limit) || os.Getppid() != parent {
			os.Exit(exitOutOfMemory)
		}
	}
}

// A job is the first message that a worker receives.
type job struct {
	Memory      int64
	Environment string
	Changes     []fileEntry
	Services    []state.Status
}

// fileEntry is a file without its content, which is asked for by Index.
type fileEntry struct {
	Index   int
	Path    string
	Kind    resolve.Kind
	Removed bool
	Size    int64
}

// A request goes from a worker to its parent. Each but the last gets one reply.
type request struct {
	Kind requestKind
	// Index is the file to read, Project the one that may be in scope, and Yes the answer about a folder.
	Index   int
	Project string
	Yes     bool
	// Digest names the version to read.
	Digest string
	// Review, or else Problem, ends the job.
	Review  review
	Problem string
}

type requestKind int

const (
	readFile requestKind = iota
	checkScope
	readContent
	// listBase asks for the base's files. The parent replies with one Folder at a time, and the worker
	// says by decideFolder whether to enter it. The last reply holds the Files.
	listBase
	decideFolder
	finish
)

type reply struct {
	Data   []byte
	Yes    bool
	Folder string
	Files  []fileEntry
}

type pipe struct {
	*gob.Decoder
	*gob.Encoder
}

func newPipe(r io.Reader, w io.Writer) pipe { return pipe{gob.NewDecoder(r), gob.NewEncoder(w)} }

// worker is the base's plan.Tree, as seen from the other process.
type worker struct {
	pipe    pipe
	mu      sync.Mutex // files are read concurrently
	inScope map[string]bool
}

func (w *worker) work() {
	var j job
	orExit(w.pipe.Decode(&j))
	go watchMemory(j.Memory, os.Getppid())
	last := request{Kind: finish}
	live := &plan.Live{Services: plan.Listing(j.Services...), Content: w.content}
	plans, err := plan.Compute(w, w.files(j.Changes), plan.Options{Environment: j.Environment, Scope: w.has, Live: live, Now: time.Now()})
	if err != nil {
		last.Problem = err.Error()
	} else {
		last.Review = planned(plans[0])
	}
	orExit(w.pipe.Encode(last))
}

// orExit ends a worker whose parent has stopped listening. The parent knows why.
func orExit(err error) {
	if err != nil {
		os.Exit(1)
	}
}

func (w *worker) ask(question request) (answer reply) {
	w.mu.Lock()
	defer w.mu.Unlock()
	orExit(w.pipe.Encode(question))
	orExit(w.pipe.Decode(&answer))
	return answer
}

func (w *worker) has(project string) bool {
	if _, known := w.inScope[project]; !known {
		w.inScope[project] = w.ask(request{Kind: checkScope, Project: project}).Yes
	}
	return w.inScope[project]
}

func (w *worker) content(digest string) (service *manifest.Service) {
	if json.Unmarshal(w.ask(request{Kind: readContent, Digest: digest}).Data, &service) != nil {
		return nil
	}
	return service
}

// Files implements plan.Tree.
func (w *worker) Files(descend func(dir string) bool) ([]resolve.File, error) {
	answer := w.ask(request{Kind: listBase})
	for answer.Folder != "" {
		answer = w.ask(request{Kind: decideFolder, Yes: descend(answer.Folder)})
	}
	return w.files(answer.Files), nil
}

func (w *worker) files(entries []fileEntry) []resolve.File {
	files := make([]resolve.File, len(entries))
	for i, e := range entries {
		files[i] = resolve.File{Path: e.Path, Kind: e.Kind, Removed: e.Removed, Size: e.Size, Read: func() ([]byte, error) {
			return w.ask(request{Kind: readFile, Index: e.Index}).Data, nil
		}}
	}
	return files
}
