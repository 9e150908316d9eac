package main

import (
	"errors"
	"flag"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

const allParts = "fleets,gates,operator,shared,shards"

func runs(part string) bool { return slices.Contains(strings.Split(*parts, ","), part) }

var (
	parts       = flag.String("parts", allParts, "the parts to run")
	largeRounds = flag.Int("large-rounds", 3, "the same as -rounds, from 10,000 services up")
	instances   = flag.Int("instances", 3, "how many of the 10 instances that share a repository are run")
	sizes       = flag.String("sizes", "100,1000,10000", "fleet sizes")
	samples     = flag.Int("samples", 31, "single changes behind each median")
	rounds      = flag.Int("rounds", 3, "new clusters behind each median of fleet-wide writes, at 1,000 services")
	restFor     = flag.Duration("rest", 30*time.Second, "how long to watch at rest")
	events      = flag.Uint64("events", 1_000_000, "journal events for the restart, at the largest size; 0 skips it")
	commits     = flag.Int("commits", 50_000, "commits for --since, at the largest size; 0 skips it")
	fetches     = flag.Int("fetches", 5_000, "fetches to age a clone by, at the smallest size; 0 skips it")
)

// parseFlags returns the fleet sizes, smallest first.
func parseFlags() (fleets []int, _ error) {
	flag.Parse()
	switch {
	case flag.NArg() > 0:
		return nil, fmt.Errorf("%q is not a flag: see -help", flag.Arg(0))
	case *samples < 1 || *rounds < 1 || *largeRounds < 1:
		return nil, errors.New("-samples, -rounds and -large-rounds must be at least 1")
	case slices.ContainsFunc(strings.Split(*parts, ","), func(part string) bool { return !slices.Contains(strings.Split(allParts, ","), part) }):
		return nil, fmt.Errorf("-parts takes some of %s", allParts)
	case *instances < 1 || *instances > shardCount:
		return nil, fmt.Errorf("-instances must be from 1 to %d", shardCount)
	case *restFor < time.Second:
		return nil, errors.New("-rest must be at least 1s")
	case *commits < 0:
		return nil, errors.New("-commits must be 0 or more")
	case *fetches != 0 && *fetches < *samples:
		return nil, errors.New("-fetches must be 0, or at least -samples")
	}
	for size := range strings.SplitSeq(*sizes, ",") {
		n, err := strconv.Atoi(size)
		if err != nil || n < 1 {
			return nil, fmt.Errorf("-sizes: %q is not a number of services", size)
		}
		fleets = append(fleets, n)
	}
	slices.Sort(fleets)
	return fleets, nil
}
