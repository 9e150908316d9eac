package decide_test

import (
	"reflect"
	"testing"

	"github.com/sorsa-gitops/sorsa/internal/core/state"
)

const environment = "projects/p/environments/default.yaml"

func TestACommitCannotRaiseItsOwnDeletionLimit(t *testing.T) {
	s := ready(t, "p/a", "p/b", "p/c", "p/d", "p/e")
	s.commit(files{"sorsa.yaml": "deletionLimit: 1"})
	s.says(s.commit(files{"sorsa.yaml": "deletionLimit: 9", "p/a": gone, "p/b": gone}), "failed: a: deletion held: the commit deletes 2 services, and deletionLimit is 1")
	s.says(s.commit(files{"p/c": gone, "p/d": gone}), "pending")
	s.is("p/a", state.Held)
	s.is("p/c", state.Deleted)
}

func TestEmptyingAProjectIsHeldButRenamingItsOnlyServiceIsNot(t *testing.T) {
	s := ready(t, "p/a", "q/a", "r/a")
	s.says(s.commit(files{"p/a": gone, "p/b": "image: v1"}), "pending")
	s.report("p/b", state.Ready)
	s.is("p/a", state.Deleted)
	s.says(s.commit(files{"q/a": gone}), "failed: a: deletion held: the commit empties project q")
	s.commit(files{"r/a": gone, "r/b": "image: v1, port: 0"})
	s.is("r/a", state.Held)
}

func TestAnOldAllowDeleteEntryConsentsToNothing(t *testing.T) {
	s := ready(t, "p/a", "q/a")
	s.commit(files{"sorsa.yaml": `allowDelete: ["*/a"]`, "p/a": gone})
	s.is("p/a", state.Deleted)
	s.commit(files{"q/a": gone})
	s.is("q/a", state.Held)
	s.commit(files{"sorsa.yaml": `allowDelete: ["*/a", q/a]`})
	s.is("q/a", state.Deleted)
}

func TestADeletionWaitsForItsProjectsUnreadableFile(t *testing.T) {
	s := ready(t, "p/a", "p/b", "q/a", "q/b")
	s.says(s.commit(files{"projects/p/junk.yaml": "{"}), "failed: projects/p/junk.yaml:")
	s.says(s.commit(files{"p/a": gone}), "failed: a: projects/p/junk.yaml:")
	s.says(s.commit(files{"q/a": gone}), "pending")
	s.is("p/a", state.Unreadable)
	s.commit(files{"projects/p/junk.yaml": gone})
	s.is("p/a", state.Deleted)
}

func TestABadRootFileStopsAllChangeUntilItIsMended(t *testing.T) {
	s := ready(t, "p/a", "p/b")
	s.says(s.commit(files{"sorsa.yaml": "deletionLimt: 1"}), "failed: sorsa.yaml:1:1")
	s.says(s.commit(files{"p/a": "image: v2", "p/b": gone}), "failed: sorsa.yaml:1:1")
	s.says(s.commit(files{"README.md": "hello"}), "succeeded: no service changed")
	s.runs("p/a", 1, "v1")
	s.says(s.commit(files{"sorsa.yaml": gone}), "pending: waiting for 2 services")
	s.runs("p/a", 2, "v2")
	s.is("p/b", state.Deleted)
}

func TestOnlyACommitThatEditsABadServiceIsBlamed(t *testing.T) {
	s := ready(t, "p/a", "p/b")
	s.says(s.commit(files{"p/a": "image: v2, port: 0"}), "failed: a: projects/p/a.yaml:2:")
	s.says(s.commit(files{environment: "services: {b: {paused: true}}"}), "pending")
	s.says(s.commit(files{"p/a": "image: v3, port: 0"}), "failed")
	s.says(s.commit(files{"p/a": "image: v1"}), "succeeded: no service changed")
	if fault := s.service("p/a").Fault; fault != nil {
		t.Errorf("a mended service still has %v", fault)
	}
}

func TestOnlyANewValueRestarts(t *testing.T) {
	s := ready(t, "p/a")
	for _, step := range []struct {
		value      string
		generation int64
	}{{"one", 2}, {`""`, 2}, {"one", 2}, {"two", 3}} {
		s.commit(files{environment: "services: {a: {restartedAt: " + step.value + "}}"})
		s.runs("p/a", step.generation, "v1")
		if got := s.service("p/a").Restarts; got != step.generation-1 {
			t.Errorf("after %s, %d restarts", step.value, got)
		}
	}
}

func TestAStrayEntryBlocksNoDeletion(t *testing.T) {
	s := ready(t, "p/a", "q/a", "q/b")
	s.says(s.commit(files{environment: "services: {typo: {paused: true}}"}), "failed")
	s.commit(files{"q/a": gone})
	s.is("q/a", state.Deleted)
}

func TestAConsentThatCannotBeActedOnFailsItsCommit(t *testing.T) {
	s := ready(t, "p/a")
	s.commit(files{"p/a": gone})
	s.commit(files{"projects/p/junk.yaml": "{"})
	s.says(s.commit(files{"sorsa.yaml": "allowDelete: [p/a]"}), "failed: a: projects/p/junk.yaml:")
	s.is("p/a", state.Held)
}

func TestRestoringAHeldServiceSucceedsOnlyOnceItIsSeenToRun(t *testing.T) {
	s := ready(t, "p/a")
	s.commit(files{"p/a": gone})
	restore := s.commit(files{"p/a": "image: v1"})
	s.says(restore, "pending")
	s.report("p/a", state.Ready)
	s.says(restore, "succeeded")
	s.runs("p/a", 1, "v1")
}

func TestANewVersionHoldsNoSecondCopyOfUnchangedLabels(t *testing.T) {
	s := begin(t, files{"shop/cart": "image: v1, labels: {team: a}"})
	labels := func() uintptr { return reflect.ValueOf(s.service("shop/cart").Asked.Service.Labels).Pointer() }
	first := labels()
	if s.commit(files{"shop/cart": "image: v2, labels: {team: a}"}); labels() != first {
		t.Error("the labels are held twice")
	}
	if s.commit(files{"shop/cart": "image: v3, labels: {team: b}"}); labels() == first {
		t.Error("the old labels were kept")
	}
}
