package state_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/sorsa-gitops/sorsa/internal/core/decide"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/repo/resolve"
	"github.com/sorsa-gitops/sorsa/internal/statestore"
	"github.com/sorsa-gitops/sorsa/journal"
)

// TestTranscripts runs the files in testdata, which specify the fold. Each is a list
// of commands, each followed by the history entries and verdicts that it causes.
// After a deliberate change, run with -rewrite and review the diff.
func TestTranscripts(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		w := newWorld(t)
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			command, known := commands[d.Cmd]
			if !known {
				d.Fatalf(t, "unknown command; there are %v", slices.Sorted(maps.Keys(commands)))
			}
			w.out.Reset()
			command(w, d)
			return w.out.String()
		})
		_, err := statestore.Verify(w.journal)
		w.must(err)
	})
}

var commands = map[string]func(*world, *datadriven.TestData){
	// given SERVICE...: commit c1 deploys each at image v1, and each is Ready.
	"given": (*world).given,
	// commit [by=NAME] [merges=(NAME, ...)] [more] [amend] [imported]: each line of input is "PATH: TEXT", or "PATH: -" to remove a file.
	// A path with no extension is a service, and its text the inside of the service block.
	// With more, the fetch has further commits. With amend, the commit was force-pushed.
	"commit": (*world).commit,
	// report SERVICE LIFECYCLE [detail=TEXT] [route=TEXT]: the operator reports on the current generation.
	"report": (*world).report,
	// event TYPE [SERVICE]: records any event. The input is the inside of its JSON object.
	"event": (*world).event,
	// wait DURATION: time passes, and graces and deadlines run out.
	"wait": (*world).wait,
	// step DURATION: the wall clock jumps, and no time passes.
	"step": func(w *world, d *datadriven.TestData) { w.step += w.duration(d) },
	// operator SERVICE [problem=TEXT]: the service's operator stops, or with no problem is back.
	"operator": func(w *world, d *datadriven.TestData) {
		w.store.SetOperatorProblem(w.key(d.CmdArgs[0].Key), option(d, "problem", ""))
	},
	// post: the forge accepts every commit status that is due.
	"post": (*world).post,
	// restart: a new process reads the state from the views.
	"restart": func(w *world, _ *datadriven.TestData) { w.start() },
	// status SERVICE..., history SERVICE, results COMMIT: print what users read.
	"status":  (*world).status,
	"history": (*world).history,
	"results": (*world).results,
	// target SERVICE: prints the version that a rollback by hand would restore.
	"target": (*world).target,
}

const grace = 15 * time.Second

// world is a control plane whose loops are run by the transcript.
type world struct {
	t   *testing.T
	now time.Time
	// step is how far the wall clock is ahead of now.
	step     time.Duration
	resolver *resolve.Resolver
	journal  *journal.Journal
	store    *statestore.Store

	out strings.Builder
	// printed holds the last line shown for each commit and history entry, so that only changes are shown.
	printed map[string]string
}

func newWorld(t *testing.T) *world {
	w := &world{t: t, now: time.Date(2026, 1, 5, 10, 0, 0, 0, time.UTC), resolver: resolve.New("default"), printed: map[string]string{}}
	var err error
	w.journal, err = journal.Open("journal", journal.Options{FS: vfs.NewMem()})
	w.must(err)
	t.Cleanup(func() { w.must(w.journal.Close()) })
	w.start()
	return w
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) start() {
	var err error
	w.store, err = statestore.OpenWith(w.journal, statestore.Clock{
		Wall:   func() time.Time { return w.now.Add(w.step) },
		Steady: func() time.Time { return w.now },
	})
	w.must(err)
	w.store.SetLive(func(live *statestore.Live) { live.Fresh, live.Watching = true, true })
	w.store.Watch(w.printChanges)
	w.must(w.store.Record()) // as the loops do, at once
}

func (w *world) key(service string) manifest.Key {
	key, err := manifest.ParseKey(service)
	w.must(err)
	return key
}

// option returns the value of an argument. That of name=(two, words) is "two words".
func option(d *datadriven.TestData, name, otherwise string) string {
	if arg, given := d.Arg(name); given {
		return strings.Join(arg.Vals, " ")
	}
	return otherwise
}

func (w *world) given(d *datadriven.TestData) {
	first := datadriven.TestData{Input: d.Input}
	for _, arg := range d.CmdArgs {
		first.Input += "\n" + arg.Key + ": image: v1"
	}
	w.commit(&first)
	for _, arg := range d.CmdArgs {
		w.report(&datadriven.TestData{CmdArgs: []datadriven.CmdArg{arg, {Key: string(state.Ready)}}})
	}
	w.out.Reset()
}

func (w *world) commit(d *datadriven.TestData) {
	var files []resolve.File
	for line := range strings.Lines(strings.TrimSpace(d.Input)) {
		path, text, _ := strings.Cut(strings.TrimSpace(line), ": ")
		removed := text == "-"
		if !strings.Contains(path, ".") {
			path, text = "projects/"+path+".yaml", fmt.Sprintf("name: %s\nservice: {%s}\n", w.key(path).Name, text)
		}
		files = append(files, resolve.File{Path: path, Removed: removed, Size: int64(len(text)), Read: func() ([]byte, error) { return []byte(text), nil }})
	}
	resolution, err := w.resolver.Apply(files)
	w.must(err)
	w.must(w.store.Update(func(tx *statestore.Tx) {
		tx.Record(state.CommitRecorded{
			Commit: state.CommitInfo{SHA: fmt.Sprint("c", tx.State.Commits+1), Author: option(d, "by", "alice"), MergedAuthors: strings.Fields(option(d, "merges", ""))},
			Report: true, Behind: d.HasArg("more"), Replaces: d.HasArg("amend"), Imported: d.HasArg("imported"),
			Plan: decide.Plan(tx.State, resolution, nil),
		})
	}))
}

func (w *world) report(d *datadriven.TestData) {
	key := w.key(d.CmdArgs[0].Key)
	report := &state.Report{UID: "uid", Lifecycle: state.Lifecycle(d.CmdArgs[1].Key), Detail: option(d, "detail", ""), Route: option(d, "route", "")}
	w.must(w.store.Update(func(tx *statestore.Tx) {
		if event, _ := decide.Observe(tx.State.Service(key), report, tx.Now); event != nil {
			tx.Record(event)
		} else {
			w.out.WriteString("not stored\n")
		}
	}))
}

func (w *world) event(d *datadriven.TestData) {
	var fields []string
	if len(d.CmdArgs) > 1 {
		key := w.key(d.CmdArgs[1].Key)
		quoted, err := json.Marshal(key)
		w.must(err)
		fields = append(fields, `"key":`+string(quoted), fmt.Sprintf(`"revision":%d`, w.store.Service(key).Revision))
	}
	if d.Input != "" {
		fields = append(fields, d.Input)
	}
	event, err := state.Decode(d.CmdArgs[0].Key, []byte("{"+strings.Join(fields, ",")+"}"))
	w.must(err)
	w.must(w.store.Record(event))
}

func (w *world) duration(d *datadriven.TestData) time.Duration {
	duration, err := time.ParseDuration(d.CmdArgs[0].Key)
	w.must(err)
	return duration
}

func (w *world) wait(d *datadriven.TestData) {
	w.now = w.now.Add(w.duration(d))
	for _, service := range w.store.Services((*state.Service).Listed) {
		w.must(w.store.Update(func(tx *statestore.Tx) {
			if event, _ := decide.Judge(tx.State.Service(service.Key), grace, tx.Now); event != nil {
				tx.Record(event)
			}
			judged := tx.State.Service(service.Key)
			events, _ := decide.Expire(judged, w.store.Obstacle(tx.State, judged), tx.Now)
			tx.Record(events...)
		}))
	}
}

func (w *world) post(*datadriven.TestData) {
	commits, err := w.store.Commits(0, 0)
	w.must(err)
	for _, commit := range slices.Backward(commits) {
		if commit.NeedsPosting() {
			fmt.Fprintf(&w.out, "posted %s on %s\n", commit.Overall(), commit.SHA)
			w.must(w.store.Record(state.StatusDelivered{Commit: commit.Number, Verdict: commit.Overall()}))
		}
	}
}

func (w *world) status(d *datadriven.TestData) {
	for _, arg := range d.CmdArgs {
		status, listed := w.store.Status(w.key(arg.Key))
		if !listed {
			fmt.Fprintf(&w.out, "%s is not listed\n", arg.Key)
			continue
		}
		fmt.Fprintf(&w.out, "%s is %s at generation %d with %s%s%s\n", arg.Key, status.Lifecycle, status.Generation, status.Image,
			when(!status.Confirmed, ", unconfirmed"), after(": ", status.Detail))
		if status.DiffersFromGit {
			fmt.Fprintf(&w.out, "  it differs from Git, whose last valid version has %s%s\n", status.AskedImage, when(status.DeletionHeld, "; held"))
		}
	}
}

func (w *world) history(d *datadriven.TestData) {
	entries, err := w.store.History(w.key(d.CmdArgs[0].Key), 0)
	w.must(err)
	for _, entry := range slices.Backward(entries) {
		fmt.Fprintf(&w.out, "%s%s%s\n", describe(entry), after("; merges ", strings.Join(entry.MergedAuthors, ", ")), after("; changes ", strings.Join(entry.Changed, ", ")))
	}
}

func (w *world) target(d *datadriven.TestData) {
	service := w.store.Service(w.key(d.CmdArgs[0].Key))
	history, err := w.store.History(service.Key, 0)
	w.must(err)
	if i, found := state.RollbackTarget(history, service.Asked.Digest); found {
		fmt.Fprintf(&w.out, "%s%s\n", history[i].Image, after(", but ", state.PastOf(history, i).Risk()))
	} else {
		fmt.Fprintln(&w.out, "none")
	}
}

func (w *world) results(d *datadriven.TestData) {
	_, results, err := w.store.CommitWithResults(d.CmdArgs[0].Key)
	w.must(err)
	for _, result := range results {
		fmt.Fprintf(&w.out, "%s %v %s %s%s\n", result.Key(), result.Kinds, result.Image, result.State, after(": ", result.Detail))
	}
}

func (w *world) printChanges(effects *state.Effects) {
	show := func(id, line string) {
		if w.printed[id] != line {
			w.printed[id] = line
			fmt.Fprintln(&w.out, line)
		}
	}
	for _, h := range effects.History {
		show(fmt.Sprint(h.Record.Sequence, "/", h.Record.Index), h.Key.String()+" "+describe(h.Record))
	}
	for _, number := range slices.Sorted(maps.Keys(effects.Commits)) {
		commit := effects.Commits[number]
		show(commit.SHA, fmt.Sprintf("%s %s: %s", commit.SHA, commit.Verdict(), commit.Reason()))
		if commit.Fetch != nil {
			show(commit.SHA+" overall", fmt.Sprintf("%s overall %s%s: %s", commit.SHA, commit.Overall(), after(" by ", commit.Culprit()), commit.OverallReason()))
		}
	}
}

func describe(entry state.HistoryEntry) string {
	return fmt.Sprintf("%s generation %d%s in %s by %s%s%s%s", entry.Kind, entry.Generation, after(" with ", entry.Image), entry.Commit, entry.Actor,
		after(": ", entry.Detail), after(" => ", string(entry.Outcome)), after(": ", entry.OutcomeDetail))
}

func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

func after(prefix, text string) string { return when(text != "", prefix+text) }
