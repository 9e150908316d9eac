package projector

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
)

// projectWrites is how many of the Workers may write to one project. Admission
// that hangs for one namespace therefore leaves some for all the others. The
// projects that are stuck share that many between them, but each has at least one.
const projectWrites = 12

// task is a service's place in the queue.
type task struct {
	key      manifest.Key
	priority int
}

// lanes limits the writes in flight to each project. A write over the limit is
// parked, where it holds no worker, and goes back to the queue when there is room.
type lanes struct {
	requeue func(task)

	mu       sync.Mutex
	projects map[string]*lane
	// stuck holds the projects in which a write has been overdue, and none has been answered in time since.
	stuck map[string]bool
}

func newLanes(requeue func(task)) *lanes {
	return &lanes{requeue: requeue, projects: map[string]*lane{}, stuck: map[string]bool{}}
}

type lane struct {
	// writing holds the services with a write in flight, and whether it is overdue.
	writing map[string]bool
	// parked is in the order of the queue, and isParked holds the same names.
	parked   []task
	isParked map[string]bool
}

// limit is how many writes to a project may be in flight.
func (l *lanes) limit(project string) int {
	if l.stuck[project] {
		return max(1, projectWrites/len(l.stuck))
	}
	return projectWrites
}

// enter lets a write begin, or else parks it and reports whether its project is stuck.
func (l *lanes) enter(t task) (entered, stuck bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	project := l.projects[t.key.Project]
	if project == nil {
		project = &lane{writing: map[string]bool{}, isParked: map[string]bool{}}
		l.projects[t.key.Project] = project
	}
	if len(project.writing) < l.limit(t.key.Project) {
		project.writing[t.key.Name] = false
		return true, false
	}
	if project.isParked[t.key.Name] {
		i := slices.IndexFunc(project.parked, func(parked task) bool { return parked.key == t.key })
		t.priority = max(t.priority, project.parked[i].priority)
		project.parked = slices.Delete(project.parked, i, i+1)
	}
	// It goes after all those of its own priority.
	i, _ := slices.BinarySearchFunc(project.parked, t, func(parked, t task) int { return cmp.Or(cmp.Compare(t.priority, parked.priority), -1) })
	project.parked, project.isParked[t.key.Name] = slices.Insert(project.parked, i, t), true
	return false, l.stuck[t.key.Project]
}

// overdue marks a write in flight that has had no answer. The first in a project
// wakes the parked ones, so that they can say what they wait for.
func (l *lanes) overdue(key manifest.Key) {
	l.mu.Lock()
	defer l.mu.Unlock()
	project := l.projects[key.Project]
	if !l.stuck[key.Project] {
		l.unpark(project, len(project.parked))
	}
	project.writing[key.Name], l.stuck[key.Project] = true, true
}

// leave ends a write, and gives its place to the next. That one may turn out to need
// no write, and so wake no other; the project's last write therefore wakes all that are left.
func (l *lanes) leave(key manifest.Key) {
	l.mu.Lock()
	defer l.mu.Unlock()
	project := l.projects[key.Project]
	// A prompt answer shows little while another write to the project still hangs.
	if !slices.Contains(slices.Collect(maps.Values(project.writing)), true) {
		delete(l.stuck, key.Project)
	}
	delete(project.writing, key.Name)
	if len(project.writing) > 0 {
		l.unpark(project, min(1, len(project.parked)))
		return
	}
	l.unpark(project, len(project.parked))
	delete(l.projects, key.Project)
}

func (l *lanes) unpark(project *lane, n int) {
	for _, t := range project.parked[:n] {
		delete(project.isParked, t.key.Name)
		l.requeue(t)
	}
	project.parked = project.parked[n:]
}

// waiting counts the parked writes.
func (l *lanes) waiting() (n int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, project := range l.projects {
		n += len(project.parked)
	}
	return n
}
