package main

import (
	"fmt"
	"time"

	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
	"github.com/sorsa-gitops/sorsa/internal/core/projection"
)

// bulkTimes holds, for each round, how long writing a whole fleet took.
type bulkTimes struct {
	firstSync, fleetChange           []time.Duration
	create, updateUnreported, update []time.Duration
}

// extraRounds repeats the writes that have a target.
func extraRounds(size int) int {
	if size < 1_000 {
		return 0
	}
	if size >= 10_000 {
		return *largeRounds - 1
	}
	return *rounds - 1
}

// round times the floor and then sorsa, each in a new cluster, and hands on the running plane.
func (times *bulkTimes) round(size int, then func(*bench)) {
	within(func(t testbed.T) { times.floor(t, size) })
	within(func(t testbed.T) {
		b := newBench(t, size)
		times.firstSync = append(times.firstSync, b.firstSync())
		b.reportAll()
		times.fleetChange = append(times.fleetChange, b.fleetChange())
		then(b)
	})
}

func (times *bulkTimes) report(b *bench) {
	target := 1.3
	if b.size < 1000 {
		target = 0 // starting a process is most of it
	}
	b.ratio("First sync, against its floor", median(times.firstSync), median(times.create), target)
	b.ratio("A change to every service, against its floor", median(times.fleetChange), median(times.update), target)
	b.ratio("The same, against applies to objects with no status", median(times.fleetChange), median(times.updateUnreported), 0)
}

// firstSync times from the start of the process, with no clone and no journal, to the last write.
func (b *bench) firstSync() time.Duration {
	b.branch.show(b.branch.prepare(fleet(b.size, 0))[0])
	return b.server.timeFleet(b.size+projects(b.size), func() { b.plane.Launch() })
}

func (b *bench) fleetChange() time.Duration {
	b.branch.show(b.prepareLayer())
	return b.server.timeFleet(b.size, b.sync)
}

func projects(size int) int { return (size + projectSize - 1) / projectSize }

// floor times bare applies of the same objects.
func (times *bulkTimes) floor(t testbed.T, size int) {
	a := startAPIServer(t)
	applyAll := func(layerVersion, namespaces int) time.Duration {
		objects := intents(t, "floor", fleet(size, layerVersion))
		bodies := make([][]byte, size)
		for i, object := range objects {
			var err error
			bodies[i], err = projection.ApplyBody(object)
			testbed.Must(t, err)
		}
		done := make(chan struct{})
		defer func() { <-done }()
		return a.timeFleet(size+namespaces, func() {
			go func() {
				defer close(done)
				each(t, namespaces, func(i int) error { return a.makeNamespace(fmt.Sprint("floor-", keyAt(i*projectSize).Project)) })
				each(t, size, func(i int) error { return a.apply(objects[i], bodies[i]) })
			}()
		})
	}
	times.create = append(times.create, applyAll(0, projects(size)))
	times.updateUnreported = append(times.updateUnreported, applyAll(1, 0))
	a.reportAll() // the objects that sorsa changes have a status, which the API server must carry over
	times.update = append(times.update, applyAll(2, 0))
}
