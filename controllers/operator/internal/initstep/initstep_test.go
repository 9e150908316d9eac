package initstep

import (
	"bytes"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// script returns a step that runs a shell script, which can count its attempts in $0.
func script(t *testing.T, text string) (step Step, attempts func() int) {
	t.Helper()
	t.Parallel()
	dir := t.TempDir()
	tally := filepath.Join(dir, "attempts")
	step = Step{
		Command: []string{"sh", "-c", `echo >> "$0"; ` + text, tally},
		Backoff: time.Millisecond,
		Record:  filepath.Join(dir, "failed"),
		Output:  &bytes.Buffer{},
	}
	return step, func() int {
		lines, _ := os.ReadFile(tally) // It is absent before the first attempt.
		return len(lines)
	}
}

func expectError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || err.Error() != want {
		t.Errorf("got the error %v, want %s", err, want)
	}
}

func TestAStepIsRetriedWithBackoffUntilItSucceeds(t *testing.T) {
	step, attempts := script(t, `echo working; [ $(wc -l < "$0") -eq 3 ]`)
	step.Retries = 5
	if err := step.Run(t.Context()); err != nil || attempts() != 3 {
		t.Errorf("got %v after %d attempts, want success after 3", err, attempts())
	}
	const want = "working\nsorsa: attempt 1 of 6: exit status 1; trying again in 1ms\n" +
		"working\nsorsa: attempt 2 of 6: exit status 1; trying again in 2ms\nworking\n"
	if got := step.Output.(*bytes.Buffer).String(); got != want {
		t.Errorf("got the output %q, want %q", got, want)
	}
}

func TestAFailureHoldsThroughRestartsUntilItHasCooledOff(t *testing.T) {
	step, attempts := script(t, `echo "try" $(wc -l < "$0") >&2; exit 4`)
	step.Retries = 1
	for range 2 {
		expectError(t, step.Run(t.Context()), "attempt 2 of 2: exit status 4; last output: try 2")
	}
	if attempts() != 2 {
		t.Errorf("got %d attempts, want 2", attempts())
	}
	if err := os.Chtimes(step.Record, time.Time{}, time.Now().Add(-coolOff)); err != nil {
		t.Fatal(err)
	}
	expectError(t, step.Run(t.Context()), "attempt 2 of 2: exit status 4; last output: try 4")
}

func TestATimeoutEndsACommandThatIgnoresIt(t *testing.T) {
	step, _ := script(t, `trap "" TERM; sleep 600`)
	step.Timeout = 300 * time.Millisecond
	expectError(t, step.Run(t.Context()), "attempt 1 of 1: timed out after 300ms")
}

func TestACommandThatStopsGracefullyHasStillTimedOut(t *testing.T) {
	step, _ := script(t, `trap "exit 0" TERM; sleep 600 & wait`)
	step.Timeout = 300 * time.Millisecond
	expectError(t, step.Run(t.Context()), "attempt 1 of 1: timed out after 300ms")
}

func TestATimeoutBeforeTheCommandStartsReadsAsAnyOther(t *testing.T) {
	step, _ := script(t, "sleep 600")
	step.Timeout = time.Nanosecond
	expectError(t, step.Run(t.Context()), "attempt 1 of 1: timed out after 1ns")
}

func TestAChildLeftBehindDoesNotHoldUpAStep(t *testing.T) {
	step, _ := script(t, `sleep 600 &`)
	if err := step.Run(t.Context()); err != nil {
		t.Error(err)
	}
}

func TestAMissingProgramIsNamed(t *testing.T) {
	step, _ := script(t, "")
	step.Command = []string{"no-such-program"}
	expectError(t, step.Run(t.Context()), `attempt 1 of 1: exec: "no-such-program": executable file not found in $PATH`)
}

func TestStoppingThePodIsNotAFailureOfTheStep(t *testing.T) {
	step, _ := script(t, "sleep 600")
	ctx, cancel := context.WithCancel(t.Context())
	time.AfterFunc(50*time.Millisecond, cancel)
	if err := step.Run(ctx); !errors.Is(err, context.Canceled) || step.recentFailure() != nil {
		t.Errorf("got %v, and the record %v; want a cancellation and no record", err, step.recentFailure())
	}
}

func TestTheLastOutputIsShortAndHoldsNoSecret(t *testing.T) {
	secret := strings.Repeat("s3cret", 100)
	output := &tail{}
	for range 3 * keptBytes / 100 {
		_, _ = output.Write([]byte(strings.Repeat("ä", 50)))
	}
	_, _ = output.Write([]byte("key=" + secret[:7]))
	_, _ = output.Write([]byte(secret[7:] + " s3\n"))
	got := output.last([]string{"", "s3", secret + "\n"})
	if want := "…" + strings.Repeat("ä", 187) + "key=[redacted] [redacted]"; got != want || len(output.data) > 2*keptBytes {
		t.Errorf("got %q from %d bytes, want %q", got, len(output.data), want)
	}
}

func TestAPaddedSecretDoesNotUncoverTheEndOfALongerOne(t *testing.T) {
	got := redact("token=admin-k3y", []string{"    admin\n\n", "admin-k3y"})
	if want := "token=[redacted]"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestInstallLeavesAProgramThatRuns(t *testing.T) {
	path := filepath.Join(t.TempDir(), "runner")
	if err := Install(path); err != nil {
		t.Fatal(err)
	}
	if output, err := exec.Command(path, "-test.list", t.Name()).Output(); err != nil || !strings.Contains(string(output), t.Name()) {
		t.Errorf("got %q and %v from the copy, want this test listed", output, err)
	}
}
