package api

import "github.com/sorsa-gitops/sorsa/internal/core/state"

// Wave counts those of a commit's services that are in one wave of a rollout, by how far each came.
type Wave struct {
	// Number counts from 1, and is what each of those results has as its wave.
	Number   int `json:"number"`
	Services int `json:"services"`
	// Untouched services were not released, whether they still wait or never will be.
	Untouched int `json:"untouched"`
	// The others were. Underway ones have no verdict yet.
	Underway   int `json:"underway"`
	Succeeded  int `json:"succeeded"`
	Failed     int `json:"failed"`
	Superseded int `json:"superseded"`
}

// WavesOf sums up results by their waves, in order. It returns none unless there are several.
func WavesOf(results []Result) []Wave {
	waves := []Wave{}
	for _, result := range results {
		for len(waves) < result.Wave {
			waves = append(waves, Wave{Number: len(waves) + 1})
		}
		if result.Wave > 0 {
			waves[result.Wave-1].count(result)
		}
	}
	if len(waves) == 1 {
		return waves[:0]
	}
	return waves
}

func (w *Wave) count(result Result) {
	switch w.Services++; {
	case result.Waiting:
		w.Untouched++
	case result.State == state.Pending:
		w.Underway++
	case result.State == state.Succeeded:
		w.Succeeded++
	case result.State == state.Failure:
		w.Failed++
	default:
		w.Superseded++
	}
}
