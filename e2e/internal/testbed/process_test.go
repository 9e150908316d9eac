package testbed_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
)

func TestHelpersFailWhenTheyShould(t *testing.T) {
	no := func() error { return errors.New("not so") }
	for want, body := range map[string]func(testbed.T){
		"waited 1ms for it: not so": func(t testbed.T) { testbed.EventuallyWithin(t, time.Millisecond, "it", no) },
		"it did not hold: not so":   func(t testbed.T) { testbed.Consistently(t, time.Hour, "it", no) },
		"ended (exit status 3)":     func(t testbed.T) { testbed.Start(t, "sh", "-c", "exit 3").AwaitOutput(t, "ready") },
		"did not stop cleanly":      func(t testbed.T) { testbed.Start(t, "sleep", "600").Stop(t) },
		"has a data race":           func(t testbed.T) { testbed.Start(t, "echo", "WARNING: DATA RACE").Wait(t) },
	} {
		if err := testbed.Run(t.Context(), body); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestProcessEndsWithItsScope(t *testing.T) {
	var process *testbed.Process
	testbed.Must(t, testbed.Run(t.Context(), func(t testbed.T) { process = testbed.Start(t, "sleep", "600") }))
	if process.Running() {
		t.Error("the process outlived its scope")
	}
}
