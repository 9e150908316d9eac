package resolve

import (
	"maps"
	"slices"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
)

// Report is all that is wrong with a repository.
type Report struct {
	// Environments are those that were checked. It is empty if sorsa.yaml is broken.
	Environments []string `json:"environments"`
	// Services counts those that have a descriptor.
	Services int       `json:"services"`
	Problems []Finding `json:"problems"`
	Warnings []Finding `json:"warnings"`
}

// Finding is a problem, with where it arises.
type Finding struct {
	manifest.Problem
	// Environments is empty for what is wrong with a file in itself, or in every environment.
	Environments []string `json:"environments,omitempty"`
}

// Validate checks a whole repository in one environment or, if that is "", in all.
// It reads each file once. Unlike Apply it also reports the mistakes in files that
// no service uses yet, and in every file during a halt.
func Validate(files []File, environment string) (Report, error) {
	all, _, err := parseAll(files, func(at place) bool { return environment == "" || at.concerns(environment) })
	if err != nil {
		return Report{}, err
	}
	report := Report{Environments: []string{environment}}
	problems, warnings := findings{}, findings{}
	if environment == "" {
		names, rootProblems := environmentsOf(all)
		report.Environments = append([]string{}, names...)
		problems.add(rootProblems, "")
	}
	for _, file := range all {
		problems.add(tidy(file.problems), "")
		for _, f := range file.fragments() {
			problems.add(tidy(f.problems), "")
		}
	}
	for _, name := range report.Environments {
		r := New(name)
		r.skipDigests = true
		for _, file := range all {
			r.add(file)
		}
		if _, err := r.sources.load(); err != nil {
			return Report{}, err
		}
		resolution := r.resolve()
		problems.add(resolution.Problems(), name)
		problems.add(r.refusals(resolution.Services), name)
		warnings.add(r.Warnings(), name)
		report.Services = len(r.Declared())
	}
	report.Problems, report.Warnings = problems.list(len(report.Environments)), warnings.list(len(report.Environments))
	return report, nil
}

// refusals places each refusal in a file. It counts as a problem, since a commit that brings one fails.
func (r *Resolver) refusals(outcomes []manifest.Outcome) []manifest.Problem {
	var problems []manifest.Problem
	for _, outcome := range outcomes {
		if outcome.Manifest == nil || outcome.Manifest.Refusal == "" {
			continue
		}
		d, field := r.draft(outcome.Key), "protocol"
		if r.context.refusal(&manifest.Service{Runtime: d.service.Runtime}) != "" {
			field = "runtime"
		}
		d.require(false, field, "%s: rebuild the image, or set platform in %s", outcome.Manifest.Refusal, RootFile)
		problems = append(problems, d.problems...)
	}
	return problems
}

// findings holds the environments in which each problem arises; "" means every one.
type findings map[manifest.Problem][]string

func (f findings) add(problems []manifest.Problem, environment string) {
	for _, problem := range problems {
		if !slices.Contains(f[problem], environment) {
			f[problem] = append(f[problem], environment)
		}
	}
}

func (f findings) list(environments int) []Finding {
	list := []Finding{}
	for _, problem := range manifest.SortProblems(slices.Collect(maps.Keys(f))) {
		finding := Finding{Problem: problem}
		if where := f[problem]; len(where) < environments && where[0] != "" {
			finding.Environments = where
		}
		list = append(list, finding)
	}
	return list
}
