package notifier

import (
	"maps"
	"slices"
	"time"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
)

// trouble is what must be mended for a failed commit to have recovered.
type trouble struct {
	keys     []manifest.Key
	problems []manifest.Problem
	// stuck is the index of the key that was last found not to have recovered.
	stuck int
}

// isOver is asked at every change, with the state locked. It begins where it last stopped,
// so that a commit to the whole fleet does not cost a pass over the fleet each time.
func (t *trouble) isOver(recovered func([]manifest.Key, []manifest.Problem) bool) bool {
	if !recovered(nil, t.problems) {
		return false
	}
	for range t.keys {
		if !recovered(t.keys[t.stuck:t.stuck+1], nil) {
			return false
		}
		t.stuck = (t.stuck + 1) % len(t.keys)
	}
	return true
}

// next returns the move that is due, if any. Otherwise it returns when one will be, or the zero time.
// Recoveries go first: each follows a notice that was sent, and so is older news than any that is owed.
func (n *notifier) next() (*move, time.Time, error) {
	summary := n.Store.Summary()
	receiver := summary.Receiver(n.Receiver.Name)
	if summary.Behind {
		return nil, time.Time{}, nil // the rest of the fetch may still change things
	}
	recovered, err := n.recovered(receiver)
	if err != nil {
		return nil, time.Time{}, err
	}
	if told := slices.DeleteFunc(slices.Clone(recovered), receiver.OwesFailure); len(told) > 0 {
		m, err := n.recovery(receiver, told)
		return m, time.Time{}, err
	}
	if len(receiver.Owed) == 0 {
		return nil, time.Time{}, nil
	}
	owed := receiver.Owed[0]
	// A time still to come means that the clock has stepped back, and is not waited for.
	if age := n.Store.Now().Sub(owed.Since); 0 <= age && age < gathering && n.pending(owed.Commit) {
		return nil, time.Now().Add(gathering - age), nil
	}
	m, err := n.owed(receiver, owed, slices.Contains(recovered, owed.Commit))
	return m, time.Time{}, err
}

// pending reports whether some of a commit's services have no answer yet.
func (n *notifier) pending(number uint64) (pending bool) {
	n.Store.Read(func(s *state.State) {
		for commit := range s.OpenCommits() {
			pending = pending || commit.Number == number && commit.Tally.Pending > 0
		}
	})
	return pending
}

// recovered returns those of the receiver's failed commits whose trouble is over, oldest first.
func (n *notifier) recovered(receiver state.Receiver) (numbers []uint64, err error) {
	maps.DeleteFunc(n.troubles, func(number uint64, _ *trouble) bool { return !slices.Contains(receiver.Unrecovered, number) })
	for _, number := range receiver.Unrecovered {
		if _, known := n.troubles[number]; !known {
			if n.troubles[number], err = n.troubleOf(number); err != nil {
				return nil, err
			}
		}
		n.Store.Read(func(s *state.State) {
			if !s.Behind && n.troubles[number].isOver(s.Recovered) {
				numbers = append(numbers, number)
			}
		})
	}
	return numbers, nil
}

// troubleOf includes the services that are still pending, since their failure would get no notice of its own.
func (n *notifier) troubleOf(number uint64) (*trouble, error) {
	commit, err := n.read(number)
	if err != nil {
		return nil, err
	}
	t := &trouble{problems: commit.problems}
	for _, result := range commit.having(state.Failure, state.Pending) {
		t.keys = append(t.keys, result.Key())
	}
	if len(t.problems) > 0 {
		// An amended commit takes over the problems of services for which it has no result.
		scope := n.Receiver.Scope()
		for _, service := range n.Store.Services(func(s *state.Service) bool { return scope.Has(s.Key.Project) && s.Fault.InFileOf(t.problems) }) {
			t.keys = append(t.keys, service.Key)
		}
	}
	return t, nil
}

// view is a commit, with those of its results and problems that concern the receiver.
type view struct {
	*state.Commit
	results  []state.Result
	problems []manifest.Problem
}

func (n *notifier) read(number uint64) (view, error) {
	commit, results, err := n.Store.Recording(number)
	if err != nil {
		return view{}, err
	}
	scope := n.Receiver.Scope()
	return view{
		Commit:   commit,
		results:  slices.DeleteFunc(results, func(r state.Result) bool { return !scope.Has(r.ProjectID) }),
		problems: slices.DeleteFunc(slices.Clone(commit.Problems), func(p manifest.Problem) bool { return !scope.Has(p.Project()) }),
	}, nil
}

func (v view) having(verdicts ...state.Verdict) []state.Result {
	return slices.DeleteFunc(slices.Clone(v.results), func(r state.Result) bool { return !slices.Contains(verdicts, r.State) })
}
