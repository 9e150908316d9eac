package operate_test

import (
	"strings"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/repo/plan"
	"github.com/sorsa-gitops/sorsa/internal/repo/resolve"
	"github.com/sorsa-gitops/sorsa/internal/server"
	"github.com/sorsa-gitops/sorsa/internal/server/servertest"
)

// plane is a script's control plane: the real resolver, journal and server, with the script as its operator.
type plane struct {
	*servertest.Plane
	resolver *resolve.Resolver
	// removals takes away every file that was recorded last.
	removals []resolve.File
}

type planeSlot struct{}

func planeOf(ts *testscript.TestScript) *plane { return ts.Value(planeSlot{}).(*plane) }

func (p *plane) serve(ts *testscript.TestScript, environment string) {
	p.Plane, p.resolver = servertest.Open(ts.Getenv("WORK")+"/data", ts.Check), resolve.New(environment)
	ts.Defer(p.Close)
	p.Record(state.Followed{Source: state.Source{Repository: "remote.git", Branch: "main", Path: ".", Environment: environment}})
	p.Serve(server.Config{})
	ts.Setenv("SORSA_SERVER", p.URL)
}

func (p *plane) record(ts *testscript.TestScript) {
	files, err := resolve.ReadDir(ts.MkAbs("."))
	ts.Check(err)
	resolution, err := p.resolver.Apply(plan.Overlay(p.removals, files))
	ts.Check(err)
	p.removals = nil
	for _, file := range files {
		p.removals = append(p.removals, resolve.File{Path: file.Path, Removed: true})
	}
	ts.Check(ts.Exec("git", "rev-parse", "HEAD"))
	p.Resolved(strings.TrimSpace(ts.ReadFile("stdout")), "Change", resolution)
}
