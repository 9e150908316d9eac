package canary

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/series"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

func second(n int) time.Time { return time.Unix(int64(1000+n), 0) }

// The pod c has long been ready, and the pod w became ready at second 0.
func running() *resource.CanaryStatus {
	return &resource.CanaryStatus{
		Weight:     10,
		Pods:       []resource.PodStatus{{Name: "c", ReadySince: &metav1.Time{Time: second(-600)}}, {Name: "w", ReadySince: &metav1.Time{Time: second(0)}}},
		StablePods: []resource.PodStatus{{Name: "s"}, {Name: "t"}},
		Backends:   &resource.CanaryBackends{Stable: "cart-stable", Canary: "cart-canary", Ports: []int{80}},
	}
}

// scrape is the values of one pod's series at one second: 200 and 500 are codes, and count and bucket the histogram's.
type scrape struct {
	at     int
	pod    string
	values map[string]float64
}

func okAnd500(at int, pod string, values ...float64) scrape {
	s := scrape{at, pod, map[string]float64{}}
	for i, value := range values {
		s.values[[]string{"200", "500", "count", "bucket"}[i]] = value
	}
	return s
}

// answer plays Prometheus: every look is given all the scrapes so far.
func answer(probe *Probe, scrapes []scrape) [][]series.Series {
	answers := make([][]series.Series, len(probe.queries))
	for i, q := range probe.queries {
		for _, name := range [][]string{{"200", "500"}, {"500"}, {"count"}, {"bucket"}}[q.counter] {
			for _, pod := range []string{"c", "w", "s", "t"} {
				one := series.Series{ID: pod + name, Labels: map[string]string{"pod": pod}}
				for _, s := range scrapes {
					if value, has := s.values[name]; has && s.pod == pod {
						one.Samples = append(one.Samples, series.Sample{At: second(s.at), Value: value})
					}
				}
				answers[i] = append(answers[i], one)
			}
		}
	}
	return answers
}

func TestMeter(t *testing.T) {
	s := okAnd500
	type look struct {
		scrapes []scrape
		want    string
	}
	first := look{[]scrape{s(0, "c", 100), s(0, "s", 9000, 50)}, "taking the first reading"}
	timedFirst := look{[]scrape{s(0, "c", 0, 0, 10, 10), s(0, "s", 0, 0, 10, 9)}, "taking the first reading"}
	for name, looks := range map[string][]look{
		"no series of errors is no errors": {first, {[]scrape{s(30, "c", 130), s(30, "s", 9268, 52)}, "{{30 0 0 0} {270 2 0 0}} []"}},
		"a new series counts from 0":       {first, {[]scrape{s(30, "c", 123, 7), s(30, "s", 9270, 50)}, "{{30 7 0 0} {270 0 0 0}} []"}},
		"a new pod's past is not counted": {
			first,
			{[]scrape{s(30, "c", 130), s(30, "s", 9270, 50), s(30, "t", 5000, 500)}, "{{30 0 0 0} {270 0 0 0}} []"},
			{[]scrape{s(60, "c", 160), s(60, "t", 5099, 501)}, "{{30 0 0 0} {100 1 0 0}} []"},
		},
		"no sample is used twice, and none is lost": {
			first,
			{nil, "Prometheus has no new sample of requests{"},
			{[]scrape{s(40, "s", 9400, 50)}, "Prometheus has no new sample"},
			{[]scrape{s(60, "c", 160)}, "{{60 0 0 0} {400 0 0 0}} []"},
			{[]scrape{s(120, "c", 220)}, "Prometheus has no new sample"},
		},
		"a counter falls": {
			first,
			{[]scrape{s(20, "s", 9100, 60), s(30, "s", 4), s(30, "c", 130)}, "{{30 0 0 0} {0 0 0 0}} []"},
			{[]scrape{s(60, "s", 104), s(60, "c", 160)}, "{{30 0 0 0} {100 0 0 0}} []"},
			{[]scrape{s(90, "s", 203, 1), s(90, "c", 190)}, "{{30 0 0 0} {100 1 0 0}} []"},
		},
		"a counter falls and grows past its old value": {first, {[]scrape{s(15, "c", 1), s(30, "c", 500), s(30, "s", 9001, 50)}, "{{0 0 0 0} {1 0 0 0}} []"}},
		"a sample is not a number":                     {first, {[]scrape{s(30, "c", 130, math.NaN()), s(30, "s", 9001, math.Inf(1))}, "{{30 0 0 0} {1 0 0 0}} []"}},
		"Prometheus is empty":                          {{nil, `Prometheus has nothing from the stable for requests{namespace="shop",pod=~"c|w|s|t"}`}},
		"the canary has no series": {
			{[]scrape{s(0, "s", 1)}, "taking the first reading"},
			{[]scrape{s(30, "s", 271)}, "{{0 0 0 0} {270 0 0 0}} []"},
		},
		"a pod warms up for a minute": {
			{[]scrape{s(0, "w", 0), s(0, "s", 0)}, "taking the first reading"},
			{[]scrape{s(59, "w", 20, 10), s(59, "s", 1)}, "{{0 0 0 0} {1 0 0 0}} [{30 10 0 0}]"},
			{[]scrape{s(60, "w", 21, 10), s(60, "s", 2)}, "{{0 0 0 0} {1 0 0 0}} [{1 0 0 0}]"},
			{[]scrape{s(90, "w", 51, 10), s(90, "s", 3)}, "{{30 0 0 0} {1 0 0 0}} []"},
		},
		"latency":                   {timedFirst, {[]scrape{s(30, "c", 30, 0, 40, 20), s(30, "s", 90, 0, 100, 98)}, "{{30 0 30 20} {90 0 90 1}} []"}},
		"latency with no bucket":    {{[]scrape{s(0, "c", 0, 0, 10), s(0, "s", 0, 0, 10, 9)}, `latency.over is not one of the histogram's buckets: Prometheus has no seconds_bucket{le=~"1|1\\.0",`}},
		"latency with no histogram": {{first.scrapes, "Prometheus has nothing from the stable for seconds_count{"}},
	} {
		t.Run(name, func(t *testing.T) {
			rules := defaults()
			if strings.HasPrefix(name, "latency") {
				rules.Latency = &manifest.Latency{Histogram: "seconds", Over: 1}
			}
			probe, err := NewProbe(rules, "shop", running())
			if err != nil {
				t.Fatal(err)
			}
			meter := NewMeter(rules)
			var scrapes []scrape
			for i, look := range looks {
				scrapes = append(scrapes, look.scrapes...)
				reading := meter.Read(probe, answer(probe, scrapes))
				got := reading.Skipped
				if got == "" {
					got = fmt.Sprint(reading.Sides, reading.Warming)
				}
				if !strings.HasPrefix(got, look.want) {
					t.Fatalf("look %d: got %s, want %s", i+1, got, look.want)
				}
			}
		})
	}
}

func TestAScrapeBetweenTwoQueriesWaitsForTheNextLook(t *testing.T) {
	probe, _ := NewProbe(defaults(), "shop", running())
	meter := NewMeter(defaults())
	scrapes := []scrape{okAnd500(0, "c", 0), okAnd500(0, "s", 0), okAnd500(30, "s", 90), okAnd500(30, "c", 10), okAnd500(45, "c", 11, 4), okAnd500(60, "s", 180)}
	meter.Read(probe, answer(probe, scrapes[:2]))
	torn := [][]series.Series{answer(probe, scrapes[:4])[0], answer(probe, scrapes[:5])[1]}
	got := []Counts{meter.Read(probe, torn).Canary, meter.Read(probe, answer(probe, scrapes)).Canary}
	if want := []Counts{{Requests: 10}, {Requests: 5, Errors: 4}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestASelectorOfErrorsIsDoubtedForANameThatNoSeriesHas(t *testing.T) {
	all := []series.Series{{Labels: map[string]string{"namespace": "shop", "pod": "s", "code": "200"}}}
	for selector, want := range map[string]string{
		`requests{code=~"5.."}`: "",
		`requests{cod=~"5.."}`:  "errors matches no series: check the label cod",
		`request{code=~"5.."}`:  "errors matches no series: check the name request",
	} {
		rules := defaults()
		rules.Errors = selector
		probe, _ := NewProbe(rules, "shop", running())
		if got := doubt(probe, all, nil); got != want {
			t.Errorf("%s: got %q, want %q", selector, got, want)
		}
		if got := doubt(probe, all, all); got != "" {
			t.Errorf("%s, which matches: got %q", selector, got)
		}
	}
}

func TestTheGatewayNeedsARoute(t *testing.T) {
	if _, err := NewProbe(&manifest.Canary{Gateway: manifest.GatewayTraefik}, "shop", &resource.CanaryStatus{}); err == nil {
		t.Error("a canary with no route got a probe")
	}
}
