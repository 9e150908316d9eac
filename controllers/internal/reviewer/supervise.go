package reviewer

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"time"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/repo/plan"
	"github.com/sorsa-gitops/sorsa/internal/repo/resolve"
	"github.com/sorsa-gitops/sorsa/internal/statestore"
)

// allowance is what a worker may use. Memory is counted as the live heap after a garbage collection.
type allowance struct {
	memory int64
	time   time.Duration
}

// workerAllowance leaves room for the control plane within the shipped limit of 512 MiB.
var workerAllowance = allowance{memory: 200 << 20, time: 2 * time.Minute}

// errWorkerGone means that a worker stopped talking. How it ended says why.
var errWorkerGone = errors.New("the process that plans it stopped")

// ownProgram names the running program, on Linux even if an upgrade has replaced its file.
func ownProgram() (string, error) {
	if runtime.GOOS == "linux" {
		return "/proc/self/exe", nil
	}
	return os.Executable()
}

// planInWorker plans changes to a base, in a child process.
func (c Config) planInWorker(ctx context.Context, base plan.Tree, changes []resolve.File, limit allowance) (review, error) {
	program, err := ownProgram()
	if err != nil {
		return review{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, limit.time)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, WorkerCommand)
	cmd.Env, cmd.Stderr = []string{"GOMAXPROCS=1"}, os.Stderr
	in, errIn := cmd.StdinPipe()
	out, errOut := cmd.StdoutPipe()
	if err := cmp.Or(errIn, errOut); err != nil {
		return review{}, err
	}
	if err := cmd.Start(); err != nil {
		return review{}, err
	}

	s := &supervisor{pipe: newPipe(out, in), base: base, scope: c.Scope, store: c.Store}
	result, err := s.serve(job{Memory: limit.memory, Environment: c.Source.Environment, Changes: s.offer(changes), Services: c.Store.Statuses("")})
	if !errors.Is(err, errWorkerGone) {
		cancel()
	}
	_ = cmd.Wait() // ProcessState has the outcome
	switch {
	case !errors.Is(err, errWorkerGone):
		return result, err
	case cmd.ProcessState.ExitCode() == exitOutOfMemory:
		return review{}, fmt.Errorf("%w: that takes more than %d MiB of memory", errTooLarge, limit.memory>>20)
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return review{}, fmt.Errorf("%w: that takes more than %s", errTooLarge, limit.time)
	default:
		return review{}, fmt.Errorf("%w: %s", err, cmd.ProcessState)
	}
}

// supervisor answers one worker.
type supervisor struct {
	pipe  pipe
	base  plan.Tree
	scope manifest.Scope
	store *statestore.Store
	// offered are the files that the worker may read.
	offered []resolve.File
}

func (s *supervisor) offer(files []resolve.File) []fileEntry {
	entries := make([]fileEntry, len(files))
	for i, file := range files {
		entries[i] = fileEntry{Index: len(s.offered), Path: file.Path, Kind: file.Kind, Removed: file.Removed, Size: file.Size}
		s.offered = append(s.offered, file)
	}
	return entries
}

func exchange[T job | reply](p pipe, message T) (next request, err error) {
	if p.Encode(message) != nil || p.Decode(&next) != nil {
		return request{}, errWorkerGone
	}
	return next, nil
}

func (s *supervisor) serve(j job) (review, error) {
	next, err := exchange(s.pipe, j)
	for err == nil && next.Kind != finish {
		var answer reply
		if answer, err = s.answer(next); err == nil {
			next, err = exchange(s.pipe, answer)
		}
	}
	if next.Problem != "" {
		err = errors.New(next.Problem)
	}
	return next.Review, err
}

func (s *supervisor) answer(question request) (answer reply, err error) {
	switch question.Kind {
	case readFile:
		answer.Data, err = s.offered[question.Index].Read()
	case checkScope:
		answer.Yes = s.scope.Has(question.Project)
	case readContent:
		content, _ := s.store.Content(question.Digest) // without it, the plan compares with the base
		answer.Data, err = json.Marshal(content)
	case listBase:
		var files []resolve.File
		files, err = s.base.Files(func(dir string) bool {
			decision, _ := exchange(s.pipe, reply{Folder: dir}) // a worker that is gone fails the next exchange too
			return decision.Yes
		})
		answer.Files = s.offer(files)
	}
	return answer, err
}
