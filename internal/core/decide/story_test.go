package decide_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/sorsa-gitops/sorsa/internal/core/decide"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/repo/resolve"
)

const grace = 15 * time.Second

// story runs commits and reports through the resolver, the planner and the fold.
type story struct {
	t        *testing.T
	resolver *resolve.Resolver
	state    *state.State
	effects  state.Effects
	stamp    state.Stamp
}

// files maps a path to its new text. A path without an extension is a descriptor, and its text is the service block.
type files map[string]string

// gone removes a file.
const gone = "\x00"

func begin(t *testing.T, first files) *story {
	s := &story{t: t, resolver: resolve.New("default"), state: state.New(), stamp: state.Stamp{Time: time.Unix(0, 0)}}
	s.commit(first)
	return s
}

// ready begins with services whose first generation is Ready.
func ready(t *testing.T, services ...string) *story {
	first := files{}
	for _, service := range services {
		first[service] = "image: v1"
	}
	s := begin(t, first)
	for _, service := range services {
		s.report(service, state.Ready)
	}
	return s
}

func (s *story) record(events ...state.Event) {
	for _, event := range events {
		if event != nil {
			s.stamp.Sequence++
			s.state.Apply(s.stamp, event, &s.effects)
		}
	}
}

// commit records a commit, and returns its number.
func (s *story) commit(changed files) uint64 {
	s.t.Helper()
	var list []resolve.File
	for path, text := range changed {
		removed := text == gone
		if !strings.Contains(path, ".") {
			path, text = "projects/"+path+".yaml", fmt.Sprintf("name: %s\nservice: {%s}\n", s.key(path).Name, text)
		}
		list = append(list, resolve.File{Path: path, Removed: removed, Size: int64(len(text)), Read: func() ([]byte, error) { return []byte(text), nil }})
	}
	resolution, err := s.resolver.Apply(list)
	if err != nil {
		s.t.Fatal(err)
	}
	s.record(state.CommitRecorded{Commit: state.CommitInfo{SHA: fmt.Sprint("c", s.state.Commits+1)}, Plan: decide.Plan(s.state, resolution, nil)})
	return s.state.Commits
}

func (s *story) key(service string) manifest.Key {
	key, err := manifest.ParseKey(service)
	if err != nil {
		s.t.Fatal(err)
	}
	return key
}

func (s *story) service(service string) *state.Service { return s.state.Service(s.key(service)) }

// report offers a report to the observer's rules, and returns whether it was stored.
func (s *story) report(service string, lifecycle state.Lifecycle) bool {
	event, _ := decide.Observe(s.service(service), &state.Report{UID: "u", Lifecycle: lifecycle}, s.stamp.Time)
	s.record(event)
	return event != nil
}

// wait lets time pass, and records what that leads to.
func (s *story) wait(d time.Duration) {
	s.stamp.Time = s.stamp.Time.Add(d)
	for service := range s.state.Services() {
		event, _ := decide.Judge(service, grace, s.stamp.Time)
		s.record(event)
		events, _ := decide.Expire(s.state.Service(service.Key), "", s.stamp.Time)
		s.record(events...)
	}
}

// says checks that a commit's "verdict: reason" starts with want.
func (s *story) says(number uint64, want string) {
	s.t.Helper()
	commit := s.effects.Commits[number]
	if got := fmt.Sprintf("%s: %s", commit.Verdict(), commit.Reason()); !strings.HasPrefix(got, want) {
		s.t.Errorf("commit %d says %q, want %q", number, got, want)
	}
}

func (s *story) is(service string, want state.Presence) {
	s.t.Helper()
	if got := s.service(service).Presence; got != want {
		s.t.Errorf("%s is %q, want %q", service, got, want)
	}
}

// runs checks a service's generation and image.
func (s *story) runs(service string, generation int64, image string) {
	s.t.Helper()
	status := s.service(service).Status(state.Circumstances{})
	if diff := cmp.Diff(fmt.Sprint(generation, " ", image), fmt.Sprint(status.Generation, " ", status.Image)); diff != "" {
		s.t.Errorf("%s (-want +got):\n%s", service, diff)
	}
}
