package reviewer

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/forge"
	"github.com/sorsa-gitops/sorsa/internal/forge/forgetest"
	"github.com/sorsa-gitops/sorsa/internal/statestore"
	"github.com/sorsa-gitops/sorsa/internal/testenv"
	"github.com/sorsa-gitops/sorsa/journal"
)

const name = "sorsa/default/plan"

func descriptor(service, tag string) string {
	return fmt.Sprintf("name: %s\nservice:\n  image: %[1]s:%s\n  database: none\n", service, tag)
}

// world is a reviewer between a real repository and a stand-in for a forge, on a clock that skips every wait.
type world struct {
	*repo
	forge   *forgetest.Server
	store   *statestore.Store
	root    string
	scope   manifest.Scope
	main    string
	prompt  chan struct{}
	stop    func()
	problem atomic.Pointer[error]
}

func newStore(t *testing.T) *statestore.Store {
	t.Helper()
	events, err := journal.Open("journal", journal.Options{FS: vfs.NewMem()})
	must(t, err)
	t.Cleanup(func() { events.Close() })
	l, err := statestore.Open(events, time.Now)
	must(t, err)
	return l
}

func inWorld(t *testing.T, kind forge.Kind, test func(*testing.T, *world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		w := &world{repo: newRepo(t), forge: forgetest.New(kind), root: ".", prompt: make(chan struct{}), stop: func() {}}
		w.store = newStore(t)
		w.store.SetLive(func(live *statestore.Live) { live.Fresh, live.Watching = true, true })
		w.push(files{here: descriptor("cart", "1")})
		defer func() { w.stop() }()
		w.restart()
		test(t, w)
	})
}

func (w *world) restart() {
	w.stop()
	ctx, cancel := context.WithCancel(w.t.Context())
	done := make(chan struct{})
	w.stop = func() { cancel(); <-done }
	config := Config{
		Store: w.store, Git: w.source, Forge: w.forge.Client(w.t), Name: name, Interval: time.Minute, Prompt: w.prompt, Scope: w.scope,
		Source: state.Source{Branch: "main", Path: w.root, Environment: "default"}, Show: func(err error) { w.problem.Store(&err) },
	}
	go func() {
		defer close(done)
		Run(ctx, config)
	}()
	wait(5 * time.Second)
}

func wait(span time.Duration) {
	time.Sleep(span)
	synctest.Wait()
}

// push moves the branch, and the journal's head with it.
func (w *world) push(changes files) {
	w.main = w.commit(w.main, changes)
	w.git("update-ref", "refs/heads/main", w.main)
	must(w.t, w.store.Record(state.CommitRecorded{Commit: state.CommitInfo{SHA: w.main}}))
	wait(5 * time.Second)
}

// list makes the forge list pull request 1 at a head, with a pipeline if it is GitLab.
func (w *world) list(head string) {
	w.notify(func(s *forgetest.State) {
		s.Pulls = []forgetest.Pull{{Number: 1, Head: head, Branch: "topic", Base: "main"}}
		s.RunFor(1, "")
	})
}

// notify changes something on the forge, and sends its webhook.
func (w *world) notify(change func(*forgetest.State)) {
	w.forge.Change(change)
	w.prompt <- struct{}{}
	wait(5 * time.Second)
}

func (w *world) publishRef(head string) {
	w.git("update-ref", "refs/pull/1/head", head)
	w.git("update-ref", "refs/merge-requests/1/head", head)
}

func (w *world) propose(parent string, changes files) string {
	head := w.commit(parent, changes)
	w.publishRef(head)
	w.list(head)
	return head
}

// answered checks the last status, and that there is one comment with some texts, or with no text none.
func (w *world) answered(head, status string, texts ...string) {
	w.t.Helper()
	seen := w.forge.State()
	var last forgetest.Status
	if len(seen.Statuses) > 0 {
		last = seen.Statuses[len(seen.Statuses)-1]
	}
	if got := last.State + ": " + last.Description; last.SHA != head || last.Name != name || !strings.HasPrefix(got, status) {
		w.t.Errorf("got status %+v, want %q on %s; the problem is %v", last, status, head, *w.problem.Load())
	}
	if len(seen.Comments) != min(len(texts), 1) {
		w.t.Fatalf("got comments %+v", seen.Comments)
	}
	for _, text := range texts {
		if !strings.Contains(seen.Comments[0].Body, text) {
			w.t.Errorf("the comment lacks %q:\n%s", text, seen.Comments[0].Body)
		}
	}
}

// quietly fails if anything is written to the forge during act.
func (w *world) quietly(what string, act func()) {
	w.t.Helper()
	before := w.forge.State().Writes()
	act()
	same(w.t, "writes when "+what, w.forge.State().Writes(), before)
}

func TestOneCommentFollowsAPullRequestAndItsBase(t *testing.T) {
	t.Parallel()
	for kind, failure := range map[forge.Kind]string{forge.GitHub: "failure", forge.GitLab: "failed"} {
		inWorld(t, kind, func(t *testing.T, w *world) {
			head := w.propose(w.main, files{here: descriptor("cart", "2")})
			w.answered(head, "success: 1 to ", "cart:1", "cart:2")
			w.quietly("the base gains a service", func() { w.push(files{"projects/shop/pay.yaml": descriptor("pay", "1")}) })
			w.quietly("sorsa restarts", w.restart)

			head = w.propose(head, files{here: descriptor("cart", "1")})
			w.answered(head, "success: no deployment file changes", "no changes")
			head = w.propose(head, files{here: descriptor("cart", "2") + "  imag: typo\n"})
			w.answered(head, failure+": "+here+":5:3: ", "imag")
			head = w.propose(head, files{here: descriptor("cart", "2")})
			w.push(files{here: descriptor("cart", "3")})
			w.answered(head, failure+": merge conflict in "+here, "has a merge conflict with main")
			w.quietly("sorsa restarts", w.restart)
			same(t, "commits in the journal", w.store.Summary().Commits, 3)
		})
	}
}

func TestOtherFilesGetNoCommentAndAtRestThereIsOnlyASlowListing(t *testing.T) {
	t.Parallel()
	inWorld(t, forge.GitHub, func(t *testing.T, w *world) {
		w.answered(w.propose(w.main, files{"README.md": "Hello\n", "projects/shop/notes.txt": "Hello\n"}), "success: no deployment file changes")
		before := len(w.forge.State().Calls)
		w.push(files{"README.md": "Goodbye\n"})
		wait(10 * time.Minute)
		calls := w.forge.State().Calls[before:]
		if len(calls) != 10 || slices.ContainsFunc(calls, func(c forgetest.Call) bool { return c.Code != http.StatusNotModified }) {
			t.Errorf("got %+v, want ten conditional listings", calls)
		}
	})
}

func TestTheLastPlanOutlivesItsMerge(t *testing.T) {
	t.Parallel()
	inWorld(t, forge.GitHub, func(_ *testing.T, w *world) {
		release := files{here: descriptor("cart", "2")}
		w.propose(w.main, release)
		w.quietly("the forge is slow to close it", func() {
			w.push(release)
			w.forge.Change(func(s *forgetest.State) { s.Pulls = nil })
			wait(time.Hour)
		})
	})
}

func TestAChangeThatTheBaseMadeFirstIsNoChange(t *testing.T) {
	t.Parallel()
	inWorld(t, forge.GitHub, func(_ *testing.T, w *world) {
		head := w.propose(w.main, files{here: descriptor("cart", "2"), "README.md": "Hello\n"})
		w.push(files{here: descriptor("cart", "2")})
		wait(closingTime)
		w.answered(head, "success: no changes", "no changes")
	})
}

func TestCommitsThatTheJournalHasYetToSeeAreNotThePullRequests(t *testing.T) {
	t.Parallel()
	inWorld(t, forge.GitHub, func(_ *testing.T, w *world) {
		tip := w.commit(w.main, files{here: descriptor("cart", "2")})
		w.git("update-ref", "refs/heads/main", tip)
		w.answered(w.propose(tip, files{"README.md": "Hello\n"}), "success: no deployment file changes")
	})
}

func TestTheListedHeadIsPlannedWhileItsRefIsStale(t *testing.T) {
	t.Parallel()
	inWorld(t, forge.GitHub, func(_ *testing.T, w *world) {
		broken := w.commit(w.propose(w.main, files{here: descriptor("cart", "2")}), files{here: "name: [\n"})
		w.list(broken) // the ref stays at the commit before
		w.answered(broken, "failure: "+here, here)
		w.quietly("the ref catches up", func() {
			w.publishRef(broken)
			wait(time.Minute)
		})
	})
}

func TestAReviewWaitsOutARateLimit(t *testing.T) {
	t.Parallel()
	inWorld(t, forge.GitLab, func(t *testing.T, w *world) {
		before := len(w.forge.State().Calls)
		w.forge.Answer(http.StatusTooManyRequests, "slow down", "Retry-After", "300")
		head := w.propose(w.main, files{here: descriptor("cart", "2")})
		w.forge.Recover()
		wait(290 * time.Second)
		same(t, "calls, and trouble on show", []any{len(w.forge.State().Calls) - before, *w.problem.Load() != nil}, []any{1, true})
		wait(10 * time.Second)
		w.answered(head, "success", "cart:2")
		same(t, "problem", *w.problem.Load(), nil)
	})
}

func TestALockedPullRequestGetsItsStatusAndIsThenLeft(t *testing.T) {
	t.Parallel()
	inWorld(t, forge.GitHub, func(t *testing.T, w *world) {
		head := w.branch(1, w.main, files{here: descriptor("cart", "2")})
		w.open(forgetest.Pull{Number: 1, Head: head, Branch: "topic", Base: "main", Locked: true})
		w.answered(head, "success")
		wait(time.Hour)
		same(t, "writes", w.forge.State().Writes(), 1+maxFailures)
		if err := *w.problem.Load(); err == nil || !strings.Contains(err.Error(), "403") {
			t.Errorf("the problem on show is %v", err)
		}
	})
}

func TestWhatCannotBePlannedFailsAndSaysWhy(t *testing.T) {
	t.Parallel()
	inWorld(t, forge.GitHub, func(_ *testing.T, w *world) {
		orphan := w.git("commit-tree", "-m", "Unrelated", w.main+"^{tree}")
		w.answered(w.propose(orphan, nil), "failure: no plan for this pull request: it shares no history with main", "shares no history")

		older := w.main
		w.push(files{"deploy/" + here: descriptor("pay", "1")})
		w.root = "deploy"
		w.restart()
		w.answered(w.propose(w.main, files{"deploy/" + here: ""}), "failure: no plan for this pull request: the deployment folder deploy", "would be gone")
		w.answered(w.propose(older, files{"README.md": "Hello\n"}), "success: no deployment file changes", "no changes")
	})
}

func TestAnOddTreeFailsItsPullRequestAndSaysWhy(t *testing.T) {
	t.Parallel()
	inWorld(t, forge.GitHub, func(t *testing.T, w *world) {
		tree := func(entries string) string {
			cmd := testenv.Git(t, w.dir, "mktree")
			cmd.Stdin = strings.NewReader(entries)
			output, err := cmd.Output()
			must(t, err)
			return strings.TrimSpace(string(output))
		}
		shop := w.git("rev-parse", w.main+":projects/shop")
		propose := func(name, folder string) string {
			root := tree("040000 tree " + tree("040000 tree "+shop+"\tshop\n040000 tree "+folder+"\t"+name+"\n") + "\tprojects\n")
			head := w.git("commit-tree", "-m", "Odd", "-p", w.main, root)
			w.publishRef(head)
			w.list(head)
			return head
		}
		w.answered(propose("shop", shop), "failure: no plan for this pull request: ", "one name twice")
		w.answered(propose(strings.Repeat("x", 4200), shop), "failure: projects/xxx", "longer than 4096 bytes")
		w.answered(propose("blog", tree(strings.Repeat("040000 tree "+shop+"\ta\n", 2))), "failure: projects/blog/", "is malformed")
	})
}

func TestAChangeOfOnlyAMountedFileIsPlanned(t *testing.T) {
	t.Parallel()
	inWorld(t, forge.GitHub, func(_ *testing.T, w *world) {
		const config = "files/cart.conf"
		w.push(files{here: descriptor("cart", "1") + "  files: {/etc/cart.conf: {from: " + config + "}}\n", config: "workers = 1\n"})
		w.answered(w.propose(w.main, files{config: "workers = 2\n"}), "success: 1 to update", "shop/cart", "workers = 2")
		w.answered(w.propose(w.main, files{config: ""}), "failure: "+here, config)
	})
}

func TestOtherInstancesProjectsAreLeftOut(t *testing.T) {
	t.Parallel()
	inWorld(t, forge.GitHub, func(_ *testing.T, w *world) {
		w.scope = func(project string) bool { return project == "shop" }
		w.restart()
		head := w.propose(w.main, files{here: descriptor("cart", "2"), "projects/bank/vault.yaml": descriptor("vault", "1")})
		w.answered(head, "success: 1 to update", "shop/cart")
		same(w.t, "the other's service is shown", strings.Contains(w.forge.State().Comments[0].Body, "vault"), false)
	})
}

func TestAPullRequestOverALimitIsNotPlannedAgainUntilItMoves(t *testing.T) {
	t.Parallel()
	inWorld(t, forge.GitHub, func(t *testing.T, w *world) {
		head := w.propose(w.main, files{there: strings.Repeat("x", maxBytes+1)})
		w.answered(head, "failure: no plan for this pull request: it is too large to plan", "32 MiB")
		read := w.source.ObjectsRead()
		w.override()
		wait(time.Hour)
		same(t, "objects read in another round", w.source.ObjectsRead(), read)
		w.push(files{here: descriptor("cart", "2")})
		same(t, "problem", *w.problem.Load(), nil)
		w.answered(w.propose(w.main, files{here: descriptor("cart", "3")}), "success", "cart:3")
	})
}

// override puts the cart in the journal and sets hands-off on it, which starts a round with no push.
func (w *world) override() {
	cart := manifest.Key{Project: "shop", Name: "cart"}
	must(w.t, w.store.Record(state.CommitRecorded{Commit: state.CommitInfo{SHA: w.main}, Plan: state.Plan{Changes: []state.Change{{
		Key: cart, Desired: state.Desired{Presence: state.Present, Generation: 1}, Asked: &state.Content{Service: manifest.DefaultService()},
	}}}}, state.Overridden{Key: cart, Override: state.OverrideHandsOff}))
}

func TestAPlanLearnsOfAnOverrideWithNoPush(t *testing.T) {
	t.Parallel()
	inWorld(t, forge.GitHub, func(_ *testing.T, w *world) {
		head := w.propose(w.main, files{here: descriptor("cart", "2")})
		w.override()
		wait(5 * time.Second)
		w.answered(head, "success", "hands-off")
	})
}
