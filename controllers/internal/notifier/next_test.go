package notifier

import (
	"slices"
	"strconv"
	"testing"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
)

func TestWatchingAFleetRecoverCostsAFewLooksForEachService(t *testing.T) {
	const size = 1000
	var broke trouble
	mended, looks := map[manifest.Key]bool{}, 0
	for i := range size {
		broke.keys = append(broke.keys, manifest.Key{Project: "shop", Name: strconv.Itoa(i)})
	}
	recovered := func(keys []manifest.Key, _ []manifest.Problem) bool {
		return !slices.ContainsFunc(keys, func(key manifest.Key) bool { looks++; return !mended[key] })
	}
	for i, key := range broke.keys {
		if mended[key] = true; i == size/2 {
			mended[broke.keys[0]] = false // it fails again, behind the search
		}
		if broke.isOver(recovered) {
			t.Fatalf("it is over after %d services", i+1)
		}
	}
	if mended[broke.keys[0]] = true; !broke.isOver(recovered) || looks > 4*size {
		t.Errorf("it is not over, or took too many looks: %d", looks)
	}
}
