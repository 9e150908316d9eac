package plan

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sorsa-gitops/sorsa/internal/core/decide"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/repo/resolve"
)

// ErrNoEnvironment means that neither side of a change has the environment that was asked for.
var ErrNoEnvironment = errors.New("there is no environment")

// Options narrow a plan, and add to it.
type Options struct {
	// Environment is the one to plan. Without it, all are.
	Environment string
	// Scope limits the plan to one instance's projects.
	Scope manifest.Scope
	// Live is nil unless Environment is set, and its journal has been asked.
	Live *Live
	// Now is when the change would be merged. Without it, the plan says nothing of windows and freezes.
	Now time.Time
}

// Compute plans changes to a base as one commit, with a plan for each environment
// in order of name. It reads only the projects that the changes need.
func Compute(base Tree, changes []resolve.File, options Options) ([]*Plan, error) {
	changes, err := resolve.Parse(changes, options.Environment)
	if err != nil {
		return nil, err
	}
	paths := append(Paths(changes), projectPaths(resolve.NeededProjects(changes))...)
	listed := map[string][]state.Status{}
	for searched := false; ; searched = true {
		part, err := Load(base, paths, options.Environment)
		if err != nil {
			return nil, err
		}
		statuses, err := options.Live.statuses(part, paths, listed)
		if err != nil {
			return nil, err
		}
		plans, lacks, err := computeAll(part, changes, statuses, options)
		if err != nil {
			return nil, err
		}
		if searched {
			lacks.words = nil
		}
		more, err := lacks.paths(base, part)
		if err != nil || len(more) == 0 {
			return plans, err
		}
		paths = append(paths, more...)
	}
}

// computeAll plans from a part of the base, and says what the plans may lack for that.
func computeAll(part Part, changes []resolve.File, statuses []state.Status, options Options) (plans []*Plan, lacks lack, err error) {
	// Where sorsa.yaml is broken these are empty, and the resolver will say why.
	before, _, errBefore := resolve.Environments(part.Files)
	after, _, errAfter := resolve.Environments(Overlay(part.Files, changes))
	if err := cmp.Or(errBefore, errAfter); err != nil {
		return nil, lacks, err
	}
	names, err := chooseEnvironments(options.Environment, before, after)
	if err != nil {
		return nil, lacks, err
	}
	split, err := resolve.NewSplit(part.Files, changes, names)
	if err != nil {
		return nil, lacks, err
	}
	for _, name := range names {
		_, isListed := slices.BinarySearch(before, name)
		c := computation{Options: options, part: part, statuses: statuses, isNew: before != nil && !isListed}
		c.Environment = name
		c.part.Files, c.changes = split.For(name)
		if err := c.resolve(); err != nil {
			return nil, lacks, err
		}
		c.noteLack(&lacks)
		plan, err := c.plan()
		if err != nil {
			return nil, lacks, err
		}
		// What the split kept from this environment is a deployment file of another.
		plan.Touched = plan.Touched || len(c.changes) < split.Changes()
		plans = append(plans, plan)
	}
	for _, name := range before {
		if _, isPlanned := slices.BinarySearch(names, name); options.Environment == "" && !isPlanned {
			plans[0].warn(resolve.RootFile, "the environment %s is no longer listed: a control plane that serves it will stop all change, and delete nothing", name)
		}
	}
	return plans, lacks, nil
}

func chooseEnvironments(wanted string, before, after []string) ([]string, error) {
	switch {
	case wanted != "" && before != nil && after != nil && !slices.Contains(before, wanted) && !slices.Contains(after, wanted):
		return nil, fmt.Errorf("%w %q: choose one of %s", ErrNoEnvironment, wanted, strings.Join(after, ", "))
	case wanted == "" && after != nil:
		return after, nil
	case wanted == "" && before != nil:
		return before, nil
	default:
		return []string{cmp.Or(wanted, resolve.DefaultEnvironment)}, nil
	}
}

func (p *Plan) warn(file, format string, args ...any) {
	p.Warnings = append(p.Warnings, manifest.Problem{File: file, Line: 1, Column: 1, Message: fmt.Sprintf(format, args...)})
}

// A computation is the making of one environment's plan.
type computation struct {
	Options
	part    Part
	changes []resolve.File
	// statuses are those that Live has for the part.
	statuses []state.Status
	// isNew says that the base does not list the environment.
	isNew bool

	resolver   *resolve.Resolver
	base, head manifest.Resolution
	// written holds the state that the base's files give to each service that is invalid there.
	written     map[manifest.Key]manifest.State
	oldWarnings []manifest.Problem
	// claimants holds the services that ask for hostnames, in the base or in the head.
	claimants map[manifest.Key]bool
}

func (c *computation) plan() (*Plan, error) {
	b := c.baseline()
	settings := b.state.Settings
	decided := decide.Plan(b.state, c.head, c.Scope)
	transitions := b.record(decided, c.head, c.Scope)
	rollout := c.release(b, transitions, settings.Release)
	noteCallers(transitions, b.state)

	plan := &Plan{
		Environment: c.Environment, Touched: c.head.Touched, Halted: c.head.Halted, Rollout: rollout,
		Settings: []manifest.FieldChange{}, Problems: maskProblems(decided.Problems), Warnings: maskProblems(c.warnings()),
	}
	if decided.Settings != nil {
		plan.Settings = diffSettings(settings, *decided.Settings)
	}
	c.warnOfUnreadableBase(plan)
	var err error
	plan.Services, err = c.describe(transitions)
	return plan, err
}

// resolve takes one resolver through the base and on to the head, as following the branch would.
func (c *computation) resolve() (err error) {
	c.resolver, c.written = resolve.New(c.Environment), map[manifest.Key]manifest.State{}
	if c.base, err = c.resolver.Apply(c.part.Files); err != nil {
		return err
	}
	for _, outcome := range c.base.Services {
		if outcome.Fault != nil {
			explanation, _ := c.resolver.Explain(outcome.Key)
			isSet := func(name string) bool { return explanation.Provenance["state."+name].Value == "true" }
			c.written[outcome.Key] = manifest.State{Paused: isSet("paused"), Exposed: isSet("exposed"), Suspended: isSet("suspended")}
		}
	}
	c.oldWarnings, c.claimants = c.resolver.Warnings(), c.resolver.Claimants()
	c.head, err = c.resolver.Apply(c.changes)
	maps.Copy(c.claimants, c.resolver.Claimants())
	return err
}

// warnings are those that the change brings in.
func (c *computation) warnings() []manifest.Problem {
	existed := map[[2]string]int{}
	for _, warning := range c.oldWarnings {
		existed[[2]string{warning.File, warning.Message}]++
	}
	return slices.DeleteFunc(c.resolver.Warnings(), func(warning manifest.Problem) bool {
		same := [2]string{warning.File, warning.Message}
		existed[same]--
		return existed[same] >= 0 || !c.part.isExactAbout(warning.File)
	})
}

// warnOfUnreadableBase warns that the plan may be wrong if the change mends or removes a file that
// is unreadable in the base, since the services that it deployed are unknown.
func (c *computation) warnOfUnreadableBase(plan *Plan) {
	if c.Live != nil || c.isNew || c.head.Halted {
		return
	}
	for _, fault := range c.base.Faults {
		remains := slices.ContainsFunc(c.head.Faults, func(f manifest.FileFault) bool { return f.Path == fault.Path })
		if !remains && (c.base.Halted || fault.Project != "") {
			plan.warn(fault.Path, "this file cannot be read in the base, so only the journal knows what it had deployed: "+
				"a service shown as new may exist, and a deletion may be missing; add --server")
		}
	}
}

func diffSettings(before, after manifest.Settings) []manifest.FieldChange {
	changes := slices.DeleteFunc([]manifest.FieldChange{
		{Path: "allowDelete", Old: strings.Join(before.AllowDelete, ", "), New: strings.Join(after.AllowDelete, ", ")},
		{Path: "deletionLimit", Old: strconv.Itoa(before.DeletionLimit), New: strconv.Itoa(after.DeletionLimit)},
		{Path: "platform.baseDomain", Old: before.BaseDomain, New: after.BaseDomain},
	}, func(f manifest.FieldChange) bool { return f.Old == f.New })
	return append(changes, manifest.DiffPolicy(before.Release, after.Release)...)
}
