package projector

import (
	"fmt"
	"slices"
	"testing"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
)

func TestAFullProjectParksItsWritesInOrderAndHoldsUpNoOther(t *testing.T) {
	var woken []string
	l := newLanes(func(t task) { woken = append(woken, t.key.Name) })
	shop := func(name any) manifest.Key { return manifest.Key{Project: "shop", Name: fmt.Sprint(name)} }
	enter := func(key manifest.Key, priority int, wantEntered, wantStuck bool) {
		t.Helper()
		if entered, stuck := l.enter(task{key, priority}); entered != wantEntered || stuck != wantStuck {
			t.Fatalf("%s: entered %t, stuck %t", key, entered, stuck)
		}
	}
	wakes := func(want ...string) {
		t.Helper()
		if !slices.Equal(woken, want) {
			t.Fatalf("woke %v, want %v", woken, want)
		}
		woken = nil
	}
	for i := range projectWrites {
		enter(shop(i), 1, true, false)
	}
	for _, name := range []string{"a", "b", "c", "d"} {
		enter(shop(name), 1, false, false)
	}
	enter(shop("c"), 2, false, false)
	enter(manifest.Key{Project: "blog", Name: "web"}, 1, true, false)

	l.leave(shop(0))
	wakes("c")
	enter(shop("c"), 2, true, false)
	l.overdue(shop(1))
	wakes("a", "b", "d")
	enter(shop("a"), 1, false, true)
	l.overdue(shop(2))
	wakes()
}

func TestNoParkedWriteIsForgotten(t *testing.T) {
	woken := 0
	l := newLanes(func(task) { woken++ })
	key := func(i int) manifest.Key { return manifest.Key{Project: "shop", Name: fmt.Sprint(i)} }
	for i := range 100 {
		l.enter(task{key: key(i)})
	}
	for i := range projectWrites {
		l.leave(key(i)) // and none of those that it wakes needs a write any more
	}
	if woken != 100-projectWrites || l.waiting() != 0 || len(l.projects) != 0 {
		t.Errorf("woke %d, and %d still wait", woken, l.waiting())
	}
}

func TestStuckProjectsShareTheWritesOfOne(t *testing.T) {
	l := newLanes(func(task) {})
	key := func(project, i int) manifest.Key {
		return manifest.Key{Project: fmt.Sprint(project), Name: fmt.Sprint(i)}
	}
	fill := func(project int) (entered int) {
		for i := range 40 {
			if ok, _ := l.enter(task{key: key(project, i)}); ok {
				entered++
			}
		}
		return entered
	}
	const stuck = 10
	for project := range stuck {
		l.enter(task{key: key(project, 0)})
		l.overdue(key(project, 0))
		l.leave(key(project, 0))
	}
	for project := range stuck {
		if n := fill(project); n != 1 {
			t.Errorf("one of %d stuck projects began %d writes", stuck, n)
		}
	}
	if n := fill(stuck); n != projectWrites {
		t.Errorf("a project that is not stuck began %d writes", n)
	}
	l.leave(key(0, 0))
	if n := fill(0); n != projectWrites {
		t.Errorf("after an answer in time, a project began %d writes", n)
	}
}
