package notifier_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/sorsa-gitops/sorsa/controllers/internal/notifier"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/notify"
	"github.com/sorsa-gitops/sorsa/internal/server/servertest"
)

// world is a notifier between a real journal and a webhook in memory, on a clock that skips every wait.
type world struct {
	*servertest.Plane
	t       *testing.T
	dataDir string
	stop    func()
	// filters is the rest of the receiver's entry in its file.
	filters string

	mu sync.Mutex
	// answer is the webhook's status code, or 0 for no answer.
	answer         int
	offered, taken []notify.Notice
}

// inWorld begins with the commit c0, whose services shop/cart, shop/web and bank/ledger are Ready.
func inWorld(t *testing.T, filters string, test func(*world)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(servertest.Start))
		w := &world{t: t, dataDir: t.TempDir(), filters: filters, answer: http.StatusOK}
		w.Plane = servertest.Open(w.dataDir, w.must)
		w.commit("c0", "shop/cart=cart:1", "shop/web=web:1", "bank/ledger=ledger:1")
		w.Settle()
		w.start()
		defer func() { w.stop() }()
		test(w)
	})
}

func (w *world) must(err error) {
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) start() {
	file := filepath.Join(w.dataDir, "notify.yaml")
	w.must(os.WriteFile(file, []byte("- {name: oncall, kind: webhook, url: 'https://hooks.example.com/a', "+w.filters+"}"), 0o600))
	receivers, err := notify.Load(file)
	w.must(err)
	w.must(w.SetReceivers([]state.Subscription{receivers[0].Subscription}))
	config := notifier.Config{Store: w.Store, Receiver: receivers[0], Transport: w, PublicURL: "https://sorsa.example.com", Show: func(error) {}}
	ctx, cancel := context.WithCancel(w.t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		if err := notifier.Run(ctx, config); err != nil {
			w.t.Error(err)
		}
	})
	w.stop = func() {
		cancel()
		running.Wait()
		w.Close()
	}
	synctest.Wait()
}

// restart also opens the journal again, so that nothing in memory carries over.
func (w *world) restart() {
	w.stop()
	w.Plane = servertest.Open(w.dataDir, w.must)
	w.Ago(0)
	w.start()
}

func (w *world) RoundTrip(request *http.Request) (*http.Response, error) {
	var notice notify.Notice
	if err := json.NewDecoder(request.Body).Decode(&notice); err != nil {
		return nil, err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.offered = append(w.offered, notice)
	switch w.answer {
	case 0:
		return nil, errors.New("down")
	case http.StatusOK:
		w.taken = append(w.taken, notice)
	}
	response := httptest.NewRecorder()
	response.Header().Set("Retry-After", "120")
	response.WriteHeader(w.answer)
	return response.Result(), nil
}

func (w *world) answers(code int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.answer = code
}

// wait moves the journal's clock along with the test's.
func (w *world) wait(span time.Duration) {
	for range span / time.Second {
		w.Ago(-time.Second)
		time.Sleep(time.Second)
		synctest.Wait()
	}
}

// commit takes edits as servertest's Push does. Its subject is its name.
func (w *world) commit(name string, edits ...string) {
	w.Push(name, name, edits...)
	w.Ago(0)
}

// heard waits a minute, and checks the notices that were taken since the last check, each as "commit outcome services".
func (w *world) heard(want ...string) []notify.Notice {
	w.t.Helper()
	w.wait(time.Minute)
	w.mu.Lock()
	defer w.mu.Unlock()
	var got []string
	for _, n := range w.taken {
		got = append(got, strings.TrimSpace(fmt.Sprint(n.Subject, " ", n.Outcome, " ", strings.Join(n.Services, ","))))
	}
	if diff := cmp.Diff(want, got); diff != "" {
		w.t.Fatalf("notices (-want +got):\n%s", diff)
	}
	taken := w.taken
	w.taken = nil
	return taken
}

func (w *world) same(what string, got, want any) {
	w.t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		w.t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// rollBack records a failure and its rollback in one batch, as the observer does.
func (w *world) rollBack(service string) {
	key := servertest.Key(service)
	generation := w.Service(key).Generation
	w.Observe(service, state.Report{Lifecycle: state.Failed, Detail: "CrashLoopBackOff"})
	w.Record(state.RolledBack{Key: key, Generation: generation})
}

func TestAFailureIsToldOnceAndSoIsItsRecovery(t *testing.T) {
	inWorld(t, "", func(w *world) {
		w.commit("c1", "shop/cart=cart:2")
		w.heard()
		w.rollBack("shop/cart")
		failure := w.heard("c1 rolled-back shop/cart")[0]
		w.same("the title", failure.Title, "Rolled back in default: c100000")
		w.same("the author", failure.Author, w.Author)
		w.same("the reason", failure.Reason, "cart: CrashLoopBackOff; rolled back")
		w.same("the next step", failure.NextStep.Command, "sorsa services rollback shop/cart -e default --push")
		w.same("the link", failure.Link, "https://sorsa.example.com/commits/"+servertest.SHA("c1"))

		// The old version is Ready again, but Git still asks for the one that failed.
		w.commit("c2", "shop/web=web:2")
		w.Settle()
		w.restart()
		w.heard()
		w.commit("c3", "shop/cart=cart:3")
		w.heard()
		w.Settle()
		if recovery := w.heard("c1 recovered shop/cart")[0]; recovery.ID == failure.ID {
			t.Error("the recovery has the failure's ID, so a receiver would drop it")
		}
		sequence := w.Journal().Sequence()
		w.restart()
		w.heard()
		w.same("events at rest", w.Journal().Sequence(), sequence)
	})
}

func TestOneNoticeCoversAllOfACommitsServices(t *testing.T) {
	inWorld(t, "", func(w *world) {
		w.commit("c1", "shop/cart=cart:2", "shop/web=web:2", "bank/ledger=ledger:2")
		w.rollBack("shop/cart")
		w.wait(3 * time.Second)
		w.rollBack("shop/web")
		w.heard("c1 rolled-back shop/cart,shop/web")
		w.rollBack("bank/ledger")
		w.commit("c2", "shop/cart=cart:3", "shop/web=web:3")
		w.Settle()
		w.heard()
		w.commit("c3", "bank/ledger=ledger:3")
		w.Settle()
		w.heard("c1 recovered bank/ledger,shop/cart,shop/web")
	})
}

func TestABadFileAndAHoldAreTold(t *testing.T) {
	inWorld(t, "", func(w *world) {
		w.commit("c1", "shop/cart=invalid")
		w.same("the next step", w.heard("c1 failed shop/cart")[0].NextStep.Command, "sorsa validate")
		w.commit("c2", "bank/ledger=")
		w.heard("c2 held bank/ledger")
		// The outage makes sure that both have recovered when the notice is written.
		w.answers(0)
		w.commit("c3", "shop/cart=cart:1", "bank/ledger=ledger:1")
		w.Observe("bank/ledger", state.Report{Lifecycle: state.Ready})
		w.wait(time.Second)
		w.answers(http.StatusOK)
		w.same("the title", w.heard("c2 recovered bank/ledger")[0].Title, "Recovered in default: c200000 (and 1 more)")
	})
}

func TestNoticesOutlastAnOutageInOrder(t *testing.T) {
	inWorld(t, "", func(w *world) {
		w.answers(0)
		w.commit("c1", "shop/cart=invalid")
		w.commit("c2", "shop/web=invalid")
		w.heard()
		w.restart()
		for _, code := range []int{http.StatusBadGateway, http.StatusNotFound} {
			w.answers(code)
			w.wait(10 * time.Minute)
		}
		w.commit("c3", "shop/cart=cart:1")
		w.Settle()
		w.answers(http.StatusOK)
		notices := w.heard("c1 failed shop/cart", "c2 failed shop/web")
		w.same("the title", notices[0].Title, "Failed in default: c100000 (since recovered)")
		w.same("the ID after a restart", notices[0].ID, w.offered[0].ID)
		if len(w.offered) > 70 {
			t.Errorf("%d attempts in 22 minutes", len(w.offered))
		}
	})
}

func TestARateLimitIsObeyedAndARefusedNoticeMakesWay(t *testing.T) {
	inWorld(t, "", func(w *world) {
		w.answers(http.StatusTooManyRequests)
		w.commit("c1", "shop/cart=invalid")
		w.wait(110 * time.Second)
		w.same("attempts within the limit", len(w.offered), 1)
		w.answers(http.StatusBadRequest)
		w.wait(5 * time.Minute)
		w.same("attempts in all", len(w.offered), 6)
		w.answers(http.StatusOK)
		w.commit("c2", "shop/web=invalid")
		w.heard("c2 failed shop/web")
	})
}

func TestAReceiverThatIsDownForGoodIsOwedABoundedNumber(t *testing.T) {
	inWorld(t, "outcomes: [failed, succeeded]", func(w *world) {
		w.answers(0)
		w.commit("c1", "shop/cart=invalid")
		for i := range state.MaxNotices + 2 {
			w.Commit(fmt.Sprint("d", i), servertest.Service("shop/web", fmt.Sprint("web:v", i)))
			w.Settle()
		}
		w.same("the receiver", w.Receivers(), []state.ReceiverStatus{{Name: "oncall", Owed: state.MaxNotices, Dropped: 3}})
		w.answers(http.StatusOK)
		w.wait(3 * time.Minute)
		first, second := w.taken[0], w.taken[1]
		w.same("the first two", fmt.Sprint(first.Subject, " ", first.Dropped, " ", second.Subject, " ", second.Dropped), "c1 3 d3 0")
	})
}

func TestAReceiverHearsOnlyOfItsProjects(t *testing.T) {
	inWorld(t, "projects: ['s*'], outcomes: [failed, succeeded]", func(w *world) {
		w.commit("c1", "bank/ledger=ledger:2")
		w.Settle()
		w.commit("c2", "bank/ledger=invalid")
		w.heard()
		w.commit("c3", "bank/ledger=ledger:3", "shop/cart=cart:2")
		w.Settle()
		w.heard("c3 succeeded shop/cart")
		w.commit("c4", "bank/ledger=ledger:4", "shop/cart=cart:3")
		w.rollBack("bank/ledger")
		w.rollBack("shop/cart")
		if reason := w.heard("c4 rolled-back shop/cart")[0].Reason; !strings.HasPrefix(reason, "cart: ") || strings.Contains(reason, "more") {
			t.Errorf("the reason is %q", reason)
		}
	})
}

func TestAReceiverHearsOnlyOfItsOutcomes(t *testing.T) {
	inWorld(t, "outcomes: rolled-back", func(w *world) {
		w.commit("c1", "shop/web=invalid")
		w.commit("c2", "shop/cart=cart:2")
		w.rollBack("shop/cart")
		w.heard("c2 rolled-back shop/cart")
		w.commit("c3", "shop/cart=cart:3")
		w.Settle()
		w.heard()
	})
}

func TestANewReceiverHearsNothingOld(t *testing.T) {
	inWorld(t, "", func(w *world) {
		w.stop()
		w.Plane = servertest.Open(w.dataDir, w.must)
		w.must(w.SetReceivers(nil))
		w.commit("c1", "shop/cart=invalid")
		w.start()
		// A new release may record the head again.
		w.Resolved(servertest.SHA("c1"), "c1", manifest.Resolution{})
		w.commit("c2", "shop/cart=cart:1")
		w.heard()
	})
}

func TestAHaltIsOneNotice(t *testing.T) {
	inWorld(t, "", func(w *world) {
		w.RollOut(40)
		w.Fail("shop/s01", "CrashLoopBackOff")
		w.RunGate()
		w.wait(time.Minute)
		w.mu.Lock()
		defer w.mu.Unlock()
		const reason = "halted in wave 2: s01 failed. 3 changed, 36 untouched"
		if len(w.taken) != 1 || w.taken[0].Outcome != state.NoticeHalted || w.taken[0].Reason != reason {
			w.t.Errorf("the notices are %+v", w.taken)
		}
	})
}
