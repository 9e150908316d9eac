package forgetest

import (
	"slices"

	"github.com/sorsa-gitops/sorsa/internal/forge"
)

// WouldMerge reports whether the forge would let a pull request merge. On GitHub the branch
// requires the named check. On GitLab, which has no such setting, pipelines must succeed.
func (s *Server) WouldMerge(number int, required string) bool {
	state := s.State()
	pull, open := state.pull(number)
	if !open {
		return false
	} else if s.kind == forge.GitHub {
		return state.passes(pull, required)
	}
	pipeline, current := state.headPipeline(pull)
	return current && state.PipelineState(pipeline.ID) == "success"
}

// passes applies GitHub's rules. The check must have passed on the head, on the commit that the
// merge queue made of it, and on each pull request below it in its stack, which would merge with it.
func (s State) passes(pull Pull, required string) bool {
	green := func(sha string) bool {
		states := s.States(sha, required)
		return len(states) > 0 && states[len(states)-1] == "success"
	}
	if !green(pull.Head) || pull.Queued != "" && !green(pull.Queued) {
		return false
	}
	below := slices.IndexFunc(s.Pulls, func(p Pull) bool { return !p.Fork && p.Branch == pull.Base })
	return below < 0 || s.passes(s.Pulls[below], required)
}
