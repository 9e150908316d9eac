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
	files, err := Parse(files, environment)
	if err != nil {
		return Report{}, err
	}
	report := Report{Environments: []string{environment}}
	problems, warnings := findings{}, findings{}
	var all []*parsed
	declared := map[manifest.Key]bool{}
	for _, file := range files {
		if file.parsed == nil {
			continue
		}
		all = append(all, file.parsed)
		problems.add(tidy(file.parsed.problems), "")
		for _, f := range file.parsed.fragments() {
			problems.add(tidy(f.problems), "")
			warnings.add(f.appendWarnings(nil), "")
		}
		for _, d := range file.parsed.descriptors {
			declared[manifest.Key{Project: file.parsed.project, Name: d.name}] = true
		}
	}
	if environment == "" {
		names, rootProblems := environmentsOf(all)
		report.Environments = append([]string{}, names...)
		problems.add(rootProblems, "")
	}
	split, err := NewSplit(files, nil, report.Environments)
	if err != nil {
		return Report{}, err
	}
	for _, name := range report.Environments {
		r := New(name)
		r.skipDigests = true
		share, _ := split.For(name)
		resolution, err := r.Apply(share)
		if err != nil {
			return Report{}, err
		}
		problems.add(resolution.Problems(), name)
		problems.add(r.refusals(resolution.Services), name)
		warnings.add(r.Warnings(), name)
		report.Services = len(declared)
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
		// Environments are added one after another, so a repeat can only be of the last.
		if where := f[problem]; len(where) == 0 || where[len(where)-1] != environment {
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
