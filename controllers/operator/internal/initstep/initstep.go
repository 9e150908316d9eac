// Package initstep runs one init step inside a service's pod. Kubernetes has no timeout or
// limit on attempts for an init container, and the service's image may have no shell to
// provide them, so the operator's own program is copied into the pod to do it.
package initstep

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"
)

const (
	longestBackoff = 30 * time.Second
	// stopGrace is the time between asking a command to stop and killing it.
	stopGrace = 2 * time.Second
	// coolOff is how long a step stays failed. The kubelet restarts a failed init container
	// whatever we say, which would make the number of retries meaningless. Failing for good
	// would be wrong too: a pod replaced during a short outage would never recover.
	coolOff = 5 * time.Minute
)

// Step is a command and the limits on running it.
type Step struct {
	Command []string
	// Timeout limits each attempt, unless it is zero.
	Timeout time.Duration
	Retries int
	// Backoff is the wait before the first retry. Each later one waits twice as long.
	Backoff time.Duration
	// Secrets are values to keep out of the error.
	Secrets []string
	// Record is a file that outlives the container, where a failure is remembered.
	Record string
	// Output gets all that the command writes.
	Output io.Writer
}

// Run tries the step until it succeeds or runs out of attempts. The error is then fit to
// show in a status: it says how the last attempt ended, and what it last wrote.
func (s Step) Run(ctx context.Context) error {
	if err := s.recentFailure(); err != nil {
		return err
	}
	backoff := s.Backoff
	for attempt := 1; ; attempt++ {
		output := &tail{}
		err := s.attempt(ctx, output)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case err == nil:
			return nil
		case attempt > s.Retries:
			return s.giveUp(attempt, err, output)
		}
		_, _ = fmt.Fprintf(s.Output, "sorsa: attempt %d of %d: %v; trying again in %s\n", attempt, s.Retries+1, err, backoff)
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(backoff):
		}
		backoff = min(2*backoff, longestBackoff)
	}
}

func (s Step) attempt(ctx context.Context, output *tail) error {
	if s.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, s.Timeout)
		defer cancel()
	}
	cmd := exec.CommandContext(ctx, s.Command[0], s.Command[1:]...)
	cmd.Stdout = io.MultiWriter(output, s.Output)
	cmd.Stderr = cmd.Stdout
	// In a group of its own, so that nothing which it starts runs on into the next attempt.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	cmd.WaitDelay = stopGrace
	err := cmd.Run()
	if cmd.Process != nil {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // Fails if the group is gone, as it should be.
	}
	switch {
	case err == nil, errors.Is(err, exec.ErrWaitDelay):
		return nil
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return fmt.Errorf("timed out after %s", s.Timeout)
	}
	return err
}

func (s Step) giveUp(attempts int, cause error, output *tail) error {
	message := fmt.Sprintf("attempt %d of %d: %v", attempts, attempts, cause)
	if last := output.last(s.Secrets); last != "" {
		message += "; last output: " + last
	}
	message = redact(message, s.Secrets)
	if s.Record != "" {
		if err := os.WriteFile(s.Record, []byte(message), 0o600); err != nil {
			_, _ = fmt.Fprintf(s.Output, "sorsa: the failure is not remembered, so a restart will try again: %v\n", err)
		}
	}
	return errors.New(message)
}

func (s Step) recentFailure() error {
	if info, err := os.Stat(s.Record); err == nil && time.Since(info.ModTime()) < coolOff {
		if message, err := os.ReadFile(s.Record); err == nil {
			return errors.New(string(message))
		}
	}
	return nil
}

// Install copies the running program to a path, where any user can run it.
func Install(path string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	from, err := os.Open(self)
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = io.Copy(to, from)
	return errors.Join(err, to.Chmod(0o755), to.Close())
}
