package forgetest

import (
	"cmp"
	"fmt"
	"slices"
)

// What starts a GitLab pipeline.
const (
	FromPush         = "push"
	FromMergeRequest = "merge_request_event"
	// FromStatus is a pipeline that GitLab made to hold a commit status.
	FromStatus = "external"
)

// Pipeline is a GitLab pipeline.
type Pipeline struct {
	ID               int64
	Source, SHA, Ref string
	// Pull and Head are the merge request and its commit, for a pipeline FromMergeRequest.
	Pull int
	Head string
	// InFork says that it belongs to the fork, and not to the project.
	InFork bool
	// CI is the state of its own jobs, or "" if it has none.
	CI string
}

// Run adds a pipeline, and returns its ID.
func (s *State) Run(pipeline Pipeline) int64 {
	pipeline.ID = int64(len(s.Pipelines) + 1)
	s.Pipelines = append(s.Pipelines, pipeline)
	return pipeline.ID
}

// RunFor adds a pipeline for a merge request, whose own jobs have passed. With a merged commit,
// it is a merged results pipeline, which runs on that commit and not on the request's head.
func (s *State) RunFor(number int, merged string) int64 {
	pull, _ := s.pull(number)
	ref := fmt.Sprintf("refs/merge-requests/%d/head", number)
	if merged != "" {
		ref = fmt.Sprintf("refs/merge-requests/%d/merge", number)
	}
	return s.Run(Pipeline{
		Source: FromMergeRequest, SHA: cmp.Or(merged, pull.Head), Ref: ref, Pull: number, Head: pull.Head, InFork: pull.Fork, CI: "success",
	})
}

// pipelineFor finds the pipeline that a commit status joins: the newest that matches all that is given.
func (s State) pipelineFor(sha, ref string, id int64, inFork bool) (Pipeline, bool) {
	for _, p := range slices.Backward(s.Pipelines) {
		if p.SHA == sha && p.InFork == inFork && (ref == "" || p.Ref == ref) && (id == 0 || p.ID == id) {
			return p, true
		}
	}
	return Pipeline{}, false
}

// headPipeline returns the pipeline that a merge request shows. Its own pipelines come before its
// branch's, and newer before older. Until its head has one, it shows an earlier commit's, which is not current.
func (s State) headPipeline(pull Pull) (head Pipeline, current bool) {
	var own, onBranch []Pipeline
	for _, p := range slices.Backward(s.Pipelines) {
		if p.Pull == pull.Number {
			own = append(own, p)
		} else if p.Ref == pull.Branch && p.InFork == pull.Fork {
			onBranch = append(onBranch, p)
		}
	}
	all := slices.Concat(own, onBranch)
	if i := slices.IndexFunc(all, func(p Pipeline) bool { return p.SHA == pull.Head || p.Head == pull.Head }); i >= 0 {
		return all[i], true
	} else if len(all) > 0 {
		return all[0], false
	}
	return Pipeline{}, false
}

// jobs returns the state of each commit status in a pipeline, by name.
func (s State) jobs(pipeline int64) map[string]string {
	jobs := map[string]string{}
	for _, status := range s.Statuses {
		if status.Pipeline == pipeline {
			jobs[status.Name] = status.State
		}
	}
	return jobs
}

// PipelineState combines a pipeline's own jobs and its commit statuses. A skipped job counts only if all are.
func (s State) PipelineState(id int64) string {
	present := map[string]bool{s.Pipelines[id-1].CI: true}
	for _, state := range s.jobs(id) {
		present[state] = true
	}
	for _, state := range []string{"running", "pending", "failed", "canceled", "success"} {
		if present[state] {
			return state
		}
	}
	return "skipped"
}
