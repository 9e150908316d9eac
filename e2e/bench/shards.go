package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
)

// shardCount is how many instances the large repository is split between.
const shardCount = 10

// instanceCost is what one control plane takes for its services.
type instanceCost struct {
	change time.Duration
	memory int
}

// shards compares instances that each serve a tenth of a repository with one that has such a tenth to itself.
func shards(size, running int) {
	var alone instanceCost
	within(func(t testbed.T) {
		b := newBench(t, size)
		b.firstSync()
		alone = b.cost()
	})
	within(func(t testbed.T) {
		first := newBench(t, size)
		first.branch.show(first.branch.prepare(fleet(shardCount*size, 0))[0])
		instances, peers := make([]*bench, running), []string{}
		for i := range instances {
			b := *first
			b.plane, b.subject, instances[i] = first.plane.Twin(), i*size+size/2, &b
			var own []string
			for service := i * size; service < (i+1)*size; service += projectSize {
				own = append(own, keyAt(service).Project)
			}
			b.server.timeWrites(size+projects(size), func() { b.plane.Launch("--projects", strings.Join(own, ",")) })
			peers = append(peers, fmt.Sprintf("--peer=shard-%d=%s", i, b.plane.URL()))
		}
		var worst instanceCost
		for _, b := range instances {
			b.branch = first.branch
			cost := b.cost()
			first.branch, worst = b.branch, instanceCost{max(worst.change, cost.change), max(worst.memory, cost.memory)}
		}
		of := fmt.Sprintf("The worst of %d instances in a repository of %d services: ", running, shardCount*size)
		first.ratio(of+"one change, against one alone", worst.change, alone.change, 1.5)
		ratio := float64(worst.memory) / float64(alone.memory)
		first.row(of+"peak memory, against one alone", fmt.Sprintf("%d MiB / %d MiB = %.2f ×", worst.memory, alone.memory, ratio), "≤ 1.5 ×", ratio <= 1.5)
		first.listFleet(peers, running*size)
	})
}

func (b *bench) cost() instanceCost {
	next, stop := b.server.watch(b.plane.Object(b.service()))
	defer stop()
	var times []time.Duration
	for _, s := range b.prepareSteps(*samples) {
		times = append(times, b.take(s, next))
		time.Sleep(20 * time.Millisecond)
	}
	return instanceCost{median(times), b.mebibytes(testbed.PeakResident)}
}

// listFleet starts an instance that serves no project, and reads every service through it.
func (b *bench) listFleet(peers []string, want int) {
	b.plane.Start(append(peers, "--projects=none")...)
	listed := 0
	until(b.t, time.Second, func() bool {
		grid, err := b.plane.API.Grid(b.t.Context(), "")
		testbed.Must(b.t, err)
		listed = len(grid.Services)
		return listed >= want
	})
	b.count("Services that `--peer` lists", listed, want)
}

// sharedValue gives every service a large value from one layer, and changes it twice.
func sharedValue(size int) {
	const valueSize = 100 << 10
	within(func(t testbed.T) {
		b := newBench(t, size)
		b.firstSync()
		for version := range 3 {
			value := strings.Repeat(fmt.Sprint(version), valueSize)
			b.branch.show(b.branch.prepare(edit{"layers/large.yaml": "precedence: 20\nservice: {env: [{name: LARGE, value: v" + value + "}]}\n"})[0])
			b.server.timeWrites(size, b.sync)
		}
		const with = "With a 100 KiB value in a layer, changed twice: "
		b.row(with+"the journal", fmt.Sprintf("%.0f MiB", float64(b.journalSize())/(1<<20)), "", true)
		b.row(with+"peak resident memory", fmt.Sprintf("%d MiB", b.mebibytes(testbed.PeakResident)), "", true)
	})
}

func (b *bench) journalSize() (size int64) {
	files, err := os.ReadDir(filepath.Join(b.plane.DataDir, "journal"))
	testbed.Must(b.t, err)
	for _, file := range files {
		if info, err := file.Info(); err == nil { // a compaction may have removed it
			size += info.Size()
		}
	}
	return size
}
