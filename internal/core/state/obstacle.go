package state

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
)

// Obstructed says what keeps a revision from the cluster or, with no reason, that nothing does any more.
// The results that wait for the service fail, and still succeed if it later reaches their goal.
// (After a WriteBlocked, they stay failed.)
type Obstructed struct {
	Key      manifest.Key `json:"key"`
	Revision uint64       `json:"revision"`
	Reason   string       `json:"reason"`
}

// Admitted says that admission changed a revision as it was written. The changed
// resource counts as that revision, and is judged in its place.
type Admitted struct {
	Key      manifest.Key `json:"key"`
	Revision uint64       `json:"revision"`
	// Admission is nil once the resource is as it was written again.
	Admission *Admission `json:"admission"`
}

// Admission is what the cluster made of a write.
type Admission struct {
	// Fingerprint identifies the stored spec. The spec itself is not kept, as admission may add secrets.
	Fingerprint string `json:"fingerprint"`
	// Fields names those that admission changed, and Image is the stored image if that is one of them.
	Fields string `json:"fields"`
	Image  string `json:"image,omitempty"`
}

const obstacleGone = "not yet confirmed, after an obstacle that has gone: "

func (e Obstructed) fold(f *fold) {
	if f.state.Service(e.Key).Revision != e.Revision {
		return
	}
	f.edit(e.Key, func(service *Service) {
		if service.Blocked = e.Reason; e.Reason == "" {
			f.unobstruct(service, released)
		} else {
			f.obstructAll(service, released, e.Reason)
		}
	})
}

// obstructAll fails the results that match, for an obstacle.
func (f *fold) obstructAll(service *Service, matches func(Awaited) bool, reason string) {
	for i := range service.Awaited {
		if awaited := &service.Awaited[i]; matches(*awaited) {
			f.obstruct(awaited, reason)
		}
	}
}

// unobstruct makes the results that match, and that failed for an obstacle, say that it has gone.
func (f *fold) unobstruct(service *Service, matches func(Awaited) bool) {
	for i := range service.Awaited {
		if awaited := &service.Awaited[i]; awaited.Obstructed && matches(*awaited) {
			f.obstruct(awaited, obstacleGone+strings.TrimPrefix(awaited.Detail, obstacleGone))
		}
	}
}

// obstruct fails a result for an obstacle. Obstacles come and go, so unlike other
// reasons, this one gives way to the next: another obstacle, or the version's own failure.
func (f *fold) obstruct(awaited *Awaited, reason string) {
	if awaited.State == Pending || awaited.Obstructed {
		f.setBack(awaited, reason)
		awaited.Obstructed = true
	}
}

func (e Admitted) fold(f *fold) {
	if f.state.Service(e.Key).Revision == e.Revision {
		f.edit(e.Key, func(service *Service) { service.Admission = e.Admission })
	}
}

// Obstacle is what stands between Git and the service's running pods, or "" if nothing is known to.
func (s *Service) Obstacle(c Circumstances) string {
	return cmp.Or(s.obstacles(c)...)
}

// obstacles lists all that are known, the most urgent first. Some entries are empty.
func (s *Service) obstacles(c Circumstances) []string {
	obstacles := []string{s.Unwritable()}
	if c.Trouble != s.Unwritable() {
		obstacles = append(obstacles, c.Trouble)
	}
	if c.ClusterProblem != "" {
		obstacles = append(obstacles, "could not reach the cluster: "+c.ClusterProblem)
	} else {
		obstacles = append(obstacles, c.OperatorProblem)
	}
	return append(obstacles, s.wrongRoute(c))
}

// wrongRoute says that the route has another hostname than Git asks for, or is "".
func (s *Service) wrongRoute(c Circumstances) string {
	if report := s.lastReport(c); s.Current && report.WrongHostname {
		return "route " + report.Route
	}
	return ""
}

// Undecided reports whether some commit has yet to learn how the service's version fares.
// An obstacle fails a result, but says nothing of that.
func (s *Service) Undecided() bool {
	return s.Pending() || s.Outcome() == "" && slices.ContainsFunc(s.Awaited, func(a Awaited) bool { return a.Obstructed && released(a) })
}

// awaitRoutes makes a commit that changes the base domain wait for the routes. It leaves out
// the services whose operator does not report hostnames, as nothing could confirm those.
func (f *fold) awaitRoutes(commit *Commit) {
	f.editEach(func(s *Service) bool {
		serving := s.InGit() && s.State.Exposed && !s.Stopped()
		return serving && s.Report != nil && s.Report.Hostname != ""
	}, func(service *Service) {
		f.finish(service, func(a Awaited) bool { return a.Goal.Routed && a.Commit != commit.Number }, Superseded, "superseded by "+Short(commit.SHA))
		if !f.awaited[service.Key] {
			f.await(service, Change{}, commit, service)
		}
		service.awaitRoute(commit.Number)
	})
}
