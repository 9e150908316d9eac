package servertest

import (
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/server"
	"github.com/sorsa-gitops/sorsa/internal/statestore"
)

// RunScripts runs the scripts in testdata. Each has a plane of its own, with its journal under $WORK/data:
//
//	serve [TOKEN]                        start it, and point SORSA_SERVER at it
//	shutdown                             stop it, and release the journal
//	push SHA SUBJECT EDIT...             see Plane.Push
//	earlier SHA SUBJECT EDIT...          the same, for a commit that is not the last of its fetch
//	report SERVICE LIFECYCLE [DETAIL]    see Plane.Report
//	removed SERVICE                      a deleted service's resource is gone
//	outage REASON                        neither Git nor the cluster answers
//	prune                                every event so far is pruned
//	tamper                               see Plane.Tamper
func RunScripts(t *testing.T) {
	type slot struct{}
	type command = func(*testscript.TestScript, bool, []string)
	on := func(act func(*Plane, []string)) command {
		return func(ts *testscript.TestScript, _ bool, args []string) { act(ts.Value(slot{}).(*holder).plane, args) }
	}
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata",
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Values[slot{}] = &holder{}
			env.Setenv("TZ", "UTC")
			env.Setenv("SORSA_SERVER", "unset until serve") // never the default, where a real one may run
			return nil
		},
		Cmds: map[string]command{
			"serve":    func(ts *testscript.TestScript, _ bool, args []string) { ts.Value(slot{}).(*holder).serve(ts, args) },
			"shutdown": on(func(p *Plane, _ []string) { p.Close() }),
			"push":     on(func(p *Plane, args []string) { p.Push(args[0], unescape(args[1]), args[2:]...) }),
			"earlier": on(func(p *Plane, args []string) {
				p.MidFetch = true
				p.Push(args[0], args[1], args[2:]...)
				p.MidFetch = false
			}),
			"report": on(func(p *Plane, args []string) {
				p.Report(args[0], state.Lifecycle(args[1]), unescape(strings.Join(args[2:], " ")))
			}),
			"removed": on(func(p *Plane, args []string) { p.Record(state.Removed{Key: Key(args[0])}) }),
			"outage": on(func(p *Plane, args []string) {
				p.SetLive(func(live *statestore.Live) {
					live.Watching, live.ClusterProblem, live.GitProblem = false, args[0], args[0]
				})
			}),
			"prune":  on(func(p *Plane, _ []string) { p.Prune() }),
			"tamper": on(func(p *Plane, _ []string) { p.Tamper() }),
		},
	})
}

// unescape lets a script write an escape character as <ESC>.
func unescape(text string) string { return strings.ReplaceAll(text, "<ESC>", "\x1b") }

// holder holds a script's latest plane.
type holder struct{ plane *Plane }

func (h *holder) serve(ts *testscript.TestScript, args []string) {
	var config server.Config
	if len(args) > 0 {
		config.Token = func() (string, error) { return args[0], nil }
	}
	h.plane = Open(ts.MkAbs("data"), ts.Check)
	ts.Defer(h.plane.Close)
	h.plane.Serve(config)
	ts.Setenv("SORSA_SERVER", h.plane.URL)
}
