package canary

import (
	"maps"
	"math"
	"slices"
	"time"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/series"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// Meter subtracts each reading of the counters from the next, so that every request counts once.
type Meter struct {
	rules *manifest.Canary
	marks map[origin]mark
	// readyAt is when each of the canary's pods was first ready. Turning ready again earns no second warm-up.
	readyAt map[string]time.Time
}

// mark is how far an origin has been read: the time of a scrape, and each series' value then.
type mark struct {
	at     time.Time
	values map[seriesKey]float64
}

// One series may be in two answers, as the errors are among the requests.
type seriesKey struct {
	counter counter
	id      string
}

// scrapes is one origin's part of the answers.
type scrapes struct {
	samples map[seriesKey][]series.Sample
	// latest is the time of its newest count of requests, and zero if it has none.
	latest time.Time
	has    [quick + 1]bool
}

// NewMeter returns a meter that has read nothing.
func NewMeter(rules *manifest.Canary) *Meter {
	return &Meter{rules: rules, marks: map[origin]mark{}, readyAt: map[string]time.Time{}}
}

// Read returns the counts since the last reading, given an answer to each of a probe's queries.
// A reading that is skipped uses nothing up: its requests are in the next one.
func (m *Meter) Read(probe *Probe, answers [][]series.Series) Reading {
	for _, pod := range probe.status.Pods {
		if _, known := m.readyAt[pod.Name]; !known && pod.ReadySince != nil {
			m.readyAt[pod.Name] = pod.ReadySince.Time
		}
	}
	origins := probe.group(answers)
	if problem := m.unusable(probe, origins); problem != "" {
		return Reading{Skipped: problem}
	}
	reading := Reading{Share: probe.status.Weight, Skipped: "taking the first reading"}
	for o, scraped := range origins {
		before, known := m.marks[o]
		counts, after, fell := before.advance(scraped)
		m.marks[o] = after
		if known && !o.canary {
			reading.Skipped = ""
		}
		switch {
		case !known || fell: // there is nothing to subtract from
		case !o.canary:
			reading.Stable = reading.Stable.Plus(counts)
		case m.warming(probe.behind(o), before.at):
			reading.Warming = append(reading.Warming, counts)
		default:
			reading.Canary = reading.Canary.Plus(counts)
		}
	}
	if reading.Skipped != "" {
		return Reading{Skipped: reading.Skipped}
	}
	if m.rules.Gateway == "" {
		reading.Doubt = doubt(probe, answers[requests], answers[failures])
	}
	return reading
}

// doubt names what may be mistyped in a selector of errors that matches nothing, or returns "". It is no
// reason to fail: some clients export a metric or a label only with the first error.
func doubt(probe *Probe, all, failed []series.Series) string {
	selector := probe.selector(failures)
	if len(failed) > 0 {
		return ""
	} else if selector.Name() != probe.selector(requests).Name() {
		return "errors matches no series: check the name " + selector.Name()
	}
	for _, label := range selector.Labels() {
		if !slices.ContainsFunc(all, func(s series.Series) bool { return s.Labels[label] != "" }) {
			return "errors matches no series: check the label " + label
		}
	}
	return ""
}

// group sorts the answers by origin, and leaves out any origin that does not count requests.
func (p *Probe) group(answers [][]series.Series) map[origin]*scrapes {
	origins := map[origin]*scrapes{}
	for i, answer := range answers {
		c := p.queries[i].counter
		for _, one := range answer {
			o := p.originOf(one.Labels)
			if origins[o] == nil {
				origins[o] = &scrapes{samples: map[seriesKey][]series.Sample{}}
			}
			s := origins[o]
			for _, sample := range one.Samples {
				if math.IsNaN(sample.Value) || math.IsInf(sample.Value, 0) {
					continue
				}
				key := seriesKey{c, one.ID}
				s.samples[key], s.has[c] = append(s.samples[key], sample), true
				if c == requests && sample.At.After(s.latest) {
					s.latest = sample.At
				}
			}
		}
	}
	maps.DeleteFunc(origins, func(_ origin, s *scrapes) bool { return !s.has[requests] })
	return origins
}

// unusable says why the answers allow no comparison, or returns "". A canary with no series is no such
// reason, since a counter appears only with its first request. No series of errors means no errors.
func (m *Meter) unusable(probe *Probe, origins map[origin]*scrapes) string {
	var stable, stableIsNew, stableIsTimed, canary, canaryIsNew bool
	for o, s := range origins {
		isNew := s.latest.After(m.marks[o].at)
		switch {
		case s.has[timed] && !s.has[quick]:
			return "latency.over is not one of the histogram's buckets: Prometheus has no " + probe.selector(quick).String()
		case o.canary:
			canary, canaryIsNew = true, canaryIsNew || isNew
		default:
			stable, stableIsNew, stableIsTimed = true, stableIsNew || isNew, stableIsTimed || s.has[timed]
		}
	}
	switch {
	case !stable:
		return "Prometheus has nothing from the stable for " + probe.selector(requests).String()
	case m.rules.Latency != nil && !stableIsTimed:
		return "Prometheus has nothing from the stable for " + probe.selector(timed).String()
	case !stableIsNew || canary && !canaryIsNew:
		return "Prometheus has no new sample of " + probe.selector(requests).String()
	default:
		return ""
	}
}

// advance reads the samples after the mark, up to the origin's latest scrape. A series that is new has counted
// from 0, as that of a pod's first error does. Fell says that a counter went back, as at a restart.
func (m mark) advance(scraped *scrapes) (counts Counts, next mark, fell bool) {
	if !scraped.latest.After(m.at) {
		return Counts{}, m, false
	}
	next = mark{scraped.latest, map[seriesKey]float64{}}
	maps.Copy(next.values, m.values)
	var gained [quick + 1]float64
	var fellAt time.Time
	seenAt := map[seriesKey]time.Time{}
	for key, samples := range scraped.samples {
		for _, sample := range samples {
			if !sample.At.After(m.at) || sample.At.After(next.at) {
				continue
			}
			if sample.Value < next.values[key] && sample.At.After(fellAt) {
				fellAt = sample.At
			}
			next.values[key], seenAt[key] = sample.Value, sample.At
		}
		// Rounding each value, and not the gain, loses nothing over many readings.
		gained[key.counter] += math.Round(next.values[key]) - math.Round(m.values[key])
	}
	if !fellAt.IsZero() {
		// What the new process has yet to count will start from 0.
		maps.DeleteFunc(next.values, func(key seriesKey, _ float64) bool { return seenAt[key].Before(fellAt) })
		return Counts{}, next, true
	}
	return Counts{
		Requests: uint64(max(gained[requests], gained[failures])), Errors: uint64(gained[failures]),
		Timed: uint64(gained[timed]), Slow: uint64(max(gained[timed]-gained[quick], 0)),
	}, next, false
}

// warming reports whether any of some pods was within its warm-up at a time.
func (m *Meter) warming(pods []resource.PodStatus, at time.Time) bool {
	return slices.ContainsFunc(pods, func(pod resource.PodStatus) bool {
		readyAt, wasReady := m.readyAt[pod.Name]
		return !wasReady || at.Before(readyAt.Add(m.rules.Warmup.Length()))
	})
}
