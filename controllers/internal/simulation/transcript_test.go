package simulation

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/resource"
	"github.com/sorsa-gitops/sorsa/journal"
)

// TestDeliveryTranscripts runs the files in testdata, which specify the gate. Each command is followed by
// what the control planes then write, and by each commit's line as it stands when they have come to rest.
// Times are in UTC. After a deliberate change, run with -rewrite and review the diff.
func TestDeliveryTranscripts(t *testing.T) {
	t.Parallel()
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		s := &story{t: t}
		defer s.end()
		datadriven.RunTest(t, path, s.runCommand)
	})
}

// runCommand returns what follows a command in a transcript.
func (s *story) runCommand(t *testing.T, d *datadriven.TestData) string {
	t.Helper()
	command, known := commands[d.Cmd]
	if !known {
		d.Fatalf(t, "unknown command; there are %v", slices.Sorted(maps.Keys(commands)))
	}
	s.out.Reset()
	command(s, d)
	s.settle()
	return s.out.String()
}

// A command that concerns one control plane takes on=NAME, unless there is only one.
var commands = map[string]func(*story, *datadriven.TestData){
	// given [SERVICE...] [at=TIME] [planes=(NAME, ...)] [loud]: begins afresh, with commit c1 deployed. Each service has the image
	// app:v1, and the input is as for commit. A plane serves the environment of its name or, with shards, that project.
	"given": (*story).given,
	// commit: each line of input is "PATH: TEXT", or "PATH: -" to remove a file. A path with no extension is a service.
	// An image whose tag starts with bad fails, as does a service with the variable BAD. One that starts with slow is never Ready.
	// CANARY stands for a release block that asks for one.
	"commit": (*story).commit,
	// wait DURATION: time passes. Nothing runs but at the times that the loops have asked for.
	"wait": (*story).wait,
	// report SERVICE LIFECYCLE [detail=TEXT]: the operator says this of the present generation from now on.
	"report": (*story).report,
	// operator stops|starts|old: while it is stopped, each resource keeps the status that it has. An old one knows nothing of canaries.
	"operator": func(s *story, d *datadriven.TestData) {
		s.operatorStopped, s.operatorOld = d.HasArg("stops"), d.HasArg("old")
	},
	// kill, start [journal=lost|old]: the process dies, and starts. The old journal is the one that back-up saw.
	"kill":    func(s *story, d *datadriven.TestData) { s.plane(d).store = nil },
	"start":   (*story).start,
	"back-up": (*story).backUp,
	// empty: the cluster loses every resource.
	"empty": func(s *story, d *datadriven.TestData) { clear(s.plane(d).cluster.resources) },
	// prometheus [rate=1000] [outage] [down] [absent]: sets the requests a second of each service, and what is wrong. See the type.
	"prometheus": (*story).setTraffic,
	// canary SERVICE: prints what the operator and the journal say of its canary.
	"canary": (*story).showCanary,
	// status SERVICE..., history SERVICE: print what users read. sequence prints how many events the journal has.
	"status":   (*story).status,
	"history":  (*story).history,
	"sequence": func(s *story, d *datadriven.TestData) { fmt.Fprintln(&s.out, s.plane(d).journal.Sequence()) },
}

// story is one repository, and the control planes that follow it.
type story struct {
	t      *testing.T
	now    time.Time
	git    git
	planes map[string]*plane

	operatorStopped, operatorOld bool
	prometheus                   prometheus
	reported                     map[*cluster]map[version]resource.Status

	out strings.Builder
	// printed holds the last line shown for each commit, so that only changes are shown.
	printed map[string]string
}

func (s *story) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func option(d *datadriven.TestData, name, otherwise string) string {
	if arg, given := d.Arg(name); given {
		return strings.Join(arg.Vals, " ")
	}
	return otherwise
}

func (s *story) plane(d *datadriven.TestData) *plane { return s.planes[option(d, "on", "default")] }

func (s *story) each(do func(*plane)) {
	for _, name := range slices.Sorted(maps.Keys(s.planes)) {
		do(s.planes[name])
	}
}

func (s *story) end() { s.each((*plane).closeJournal) }

// services returns the arguments that name one.
func services(d *datadriven.TestData) (keys []manifest.Key) {
	for _, arg := range d.CmdArgs {
		if key, err := manifest.ParseKey(arg.Key); err == nil {
			keys = append(keys, key)
		}
	}
	return keys
}

func (s *story) given(d *datadriven.TestData) {
	s.end()
	now, err := time.Parse(time.RFC3339, option(d, "at", "2027-01-04T10:00")+":00Z")
	s.must(err)
	*s = story{
		t: s.t, now: now, git: git{commits: map[string]*commit{}}, planes: map[string]*plane{},
		reported: map[*cluster]map[version]resource.Status{}, printed: map[string]string{}, prometheus: prometheus{perSecond: 1000},
	}
	shared := &cluster{resources: map[manifest.Key]*resource.AnkkaService{}}
	for _, name := range strings.Fields(option(d, "planes", "default")) {
		p := &plane{story: s, name: name, environment: name, cluster: &cluster{resources: map[manifest.Key]*resource.AnkkaService{}}}
		if d.HasArg("shards") {
			p.environment, p.cluster, p.scope = "default", shared, func(project string) bool { return project == name }
		}
		s.planes[name], s.reported[p.cluster] = p, map[version]resource.Status{}
	}
	s.each(func(p *plane) {
		p.openJournal(nil)
		p.start()
	})
	var first datadriven.TestData
	for _, key := range services(d) {
		first.Input += key.String() + ": service: {image: app:v1}\n"
	}
	first.Input += d.Input
	s.commit(&first)
	if s.settle(); !d.HasArg("loud") {
		s.out.Reset()
	}
}

func (s *story) commit(d *datadriven.TestData) {
	next := &commit{sha: fmt.Sprint("c", len(s.git.commits)+1), parent: s.git.tip, written: map[string]string{}}
	maps.Copy(next.written, s.git.tip.files())
	for line := range strings.Lines(strings.TrimSpace(d.Input)) {
		path, text, _ := strings.Cut(strings.TrimSpace(line), ": ")
		removed := text == "-"
		text = strings.ReplaceAll(text, "CANARY", canaryBlock)
		if key, err := manifest.ParseKey(path); err == nil && !strings.Contains(path, ".") {
			path, text = "projects/"+path+".yaml", "name: "+key.Name+", "+text
		}
		if next.written[path] = "{" + text + "}\n"; removed {
			delete(next.written, path)
		}
	}
	s.git.commits[next.sha], s.git.tip = next, next
}

func (s *story) wait(d *datadriven.TestData) {
	duration, err := time.ParseDuration(d.CmdArgs[0].Key)
	s.must(err)
	for end := s.now.Add(duration); s.now.Before(end); s.settle() {
		next := end
		s.each(func(p *plane) {
			for _, at := range append(p.timers, p.gate.again) {
				if p.store != nil && at.After(s.now) && at.Before(next) {
					next = at
				}
			}
		})
		s.now = next
	}
}

func (s *story) report(d *datadriven.TestData) {
	c := s.plane(d).cluster
	s.reported[c][versionOf(c.resources[services(d)[0]].Spec)] = resource.Status{Lifecycle: resource.Lifecycle(d.CmdArgs[1].Key), Detail: option(d, "detail", "")}
}

// operate is the operator's look at one resource.
func (s *story) operate(c *cluster, key manifest.Key) {
	if !s.operatorStopped {
		c.edit(key, func(live *resource.AnkkaService) {
			status := s.reported[c][versionOf(live.Spec)]
			status.Generation, status.ObservedGeneration = live.Spec.Generation, live.Generation
			if status.Lifecycle == "" || live.Spec.Paused {
				status.Lifecycle = fate(live.Spec)
			}
			if !s.operatorOld {
				status.Canary = canaryOf(live, status.Lifecycle, s.now)
			}
			live.Status = status
		})
	}
}

func (s *story) start(d *datadriven.TestData) {
	p := s.plane(d)
	switch option(d, "journal", "") {
	case "lost":
		p.openJournal(nil)
	case "old":
		p.openJournal(p.backup)
	}
	p.start()
}

func (s *story) backUp(d *datadriven.TestData) {
	var backup bytes.Buffer
	p := s.plane(d)
	s.must(p.journal.Read(func(snapshot *journal.Snapshot) error { return snapshot.Backup(&backup) }))
	p.backup = backup.Bytes()
}

// settle runs the control planes until they rest, and shows the commits' lines that have changed.
func (s *story) settle() {
	for turns, moved := 0, true; moved; turns++ {
		if moved = false; turns == 200 {
			s.t.Fatalf("the loops do not come to rest:\n%s", s.out.String())
		}
		s.each(func(p *plane) { moved = p.turn() || moved })
	}
	s.each(func(p *plane) {
		if p.store == nil {
			return
		}
		commits, err := p.store.Commits(0, 0)
		s.must(err)
		for _, commit := range slices.Backward(commits) {
			line := fmt.Sprintf("%s %s: %s", commit.SHA, commit.Overall(), cmp.Or(p.store.Line(commit).Text, commit.OverallReason()))
			if s.printed[p.name+commit.SHA] != line {
				s.printed[p.name+commit.SHA] = line
				p.say("%s", line)
			}
		}
	})
}

func (s *story) status(d *datadriven.TestData) {
	for _, key := range services(d) {
		status, _ := s.plane(d).store.Status(key)
		fmt.Fprintf(&s.out, "%s is %s at generation %d with %s; waitingFor=%q; %q\n", key, status.Lifecycle, status.Generation, status.Image, status.WaitingFor, status.Detail)
	}
}

func (s *story) history(d *datadriven.TestData) {
	entries, err := s.plane(d).store.History(services(d)[0], 0)
	s.must(err)
	for _, e := range slices.Backward(entries) {
		fmt.Fprintf(&s.out, "%s generation %d with %s in %s %q => %s\n", e.Kind, e.Generation, e.Image, e.Commit, e.Detail, cmp.Or(e.Outcome, state.Outcome("-")))
	}
}
