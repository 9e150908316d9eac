package testbed

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"
)

const (
	stopLimit  = time.Minute
	shownLines = 100
)

// Process is a running program whose output is kept.
type Process struct {
	cmd    *exec.Cmd
	log    string
	exited chan struct{}
}

// Start runs a program in the background. See StartCommand.
func Start(t T, program string, args ...string) *Process {
	t.Helper()
	return StartCommand(t, exec.Command(program, args...))
}

// StartCommand runs a command in the background until t ends, or, on Linux,
// until this process dies. The end of its output is shown if t fails, and a
// data race that it reports fails t.
func StartCommand(t T, cmd *exec.Cmd) *Process {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "output"))
	Must(t, err)
	p := &Process{cmd: cmd, log: log.Name(), exited: make(chan struct{})}
	cmd.Stdout, cmd.Stderr = tee(log, cmd.Stdout), tee(log, cmd.Stderr)
	cmd.Env = append(cmd.Environ(), "GORACE=atexit_sleep_ms=0")
	cmd.WaitDelay = time.Second
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	// Its own group keeps Ctrl-C from it, so that things stop in order.
	cmd.SysProcAttr.Setpgid = true
	dieWithParent(cmd.SysProcAttr)

	started := make(chan error)
	go func() {
		// To the kernel, the parent is the thread that forked.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(p.exited)
		defer log.Close()
		err := cmd.Start()
		started <- err
		if err == nil {
			_ = cmd.Wait() // ProcessState holds the outcome.
		}
	}()
	Must(t, <-started)
	t.Cleanup(func() { p.finish(t) })
	return p
}

func tee(log *os.File, other io.Writer) io.Writer {
	if other == nil {
		return log
	}
	return io.MultiWriter(log, other)
}

func (p *Process) finish(t T) {
	p.Kill()
	if _, report, raced := strings.Cut(p.Output(), "WARNING: DATA RACE"); raced {
		report, _, _ = strings.Cut(report, "==================")
		t.Errorf("%s has a data race:%s", p.name(), report)
	}
	if t.Failed() {
		t.Logf("output of %s:\n%s", strings.Join(p.cmd.Args, " "), lastLines(p.Output(), shownLines))
	}
}

func lastLines(text string, n int) string {
	lines := strings.Split(strings.TrimRight(text, "\n"), "\n")
	return strings.Join(lines[max(0, len(lines)-n):], "\n")
}

func (p *Process) name() string { return filepath.Base(p.cmd.Path) }

// PID returns the process's id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Output returns all that the process has written to stdout and stderr.
func (p *Process) Output() string {
	output, err := os.ReadFile(p.log)
	if err != nil {
		return err.Error()
	}
	return string(output)
}

// Done is closed when the process has exited.
func (p *Process) Done() <-chan struct{} { return p.exited }

// Running tells whether the process has yet to exit.
func (p *Process) Running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// Await is Eventually, but fails at once if the process exits.
func (p *Process) Await(t T, what string, check func() error) {
	t.Helper()
	Eventually(t, what, func() error {
		t.Helper()
		running := p.Running()
		err := check()
		if err != nil && !running {
			t.Fatalf("%s ended (%s) before %s: %v", p.name(), p.cmd.ProcessState, what, err)
		}
		return err
	})
}

// AwaitOutput waits until the process has written text.
func (p *Process) AwaitOutput(t T, text string) {
	t.Helper()
	p.Await(t, fmt.Sprintf("it printed %q", text), func() error {
		if !strings.Contains(p.Output(), text) {
			return fmt.Errorf("not in the output of %s", p.name())
		}
		return nil
	})
}

// Signal sends a signal to the process.
func (p *Process) Signal(t T, signal os.Signal) {
	t.Helper()
	if err := p.cmd.Process.Signal(signal); err != nil {
		t.Fatalf("signal %s: %v", p.name(), err)
	}
}

// Wait waits for the process to exit and returns its code, -1 if a signal ended it.
func (p *Process) Wait(t T) int {
	t.Helper()
	return p.waitFor(t, Patience)
}

func (p *Process) waitFor(t T, limit time.Duration) int {
	t.Helper()
	select {
	case <-p.exited:
	case <-time.After(limit):
		t.Fatalf("%s still runs after %s", p.name(), limit)
	}
	return p.cmd.ProcessState.ExitCode()
}

// Stop sends SIGTERM, and fails t unless the process then exits with code 0.
func (p *Process) Stop(t T) {
	t.Helper()
	p.Signal(t, syscall.SIGTERM)
	if p.waitFor(t, stopLimit) != 0 {
		t.Fatalf("%s did not stop cleanly on SIGTERM: %s", p.name(), p.cmd.ProcessState)
	}
}

// Kill is kill -9 for the process and its group. It returns when the process is gone.
func (p *Process) Kill() {
	if p.Running() {
		_ = syscall.Kill(-p.PID(), syscall.SIGKILL) // It fails only if they have just exited.
	}
	<-p.exited
}

// handedOut holds the addresses that FreeAddress has returned.
var handedOut sync.Map

// FreeAddress returns a loopback host:port for a program to listen on. The port
// is below those that the kernel assigns, so it stays free while its user restarts.
func FreeAddress(t T) string {
	t.Helper()
	var address string
	Eventually(t, "a free port", func() error {
		address = fmt.Sprintf("127.0.0.1:%d", 12000+rand.IntN(20000))
		if _, taken := handedOut.LoadOrStore(address, true); taken {
			return fmt.Errorf("%s is taken", address)
		}
		listener, err := net.Listen("tcp", address)
		if err != nil {
			return err
		}
		return listener.Close()
	})
	return address
}
