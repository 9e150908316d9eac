package canary

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/series"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// counter is one of the four things that are counted.
type counter int

const (
	requests counter = iota
	failures
	// timed is all requests in the latency histogram, and quick those within the bound.
	timed
	quick
)

// query is a selector, and what it counts.
type query struct {
	counter  counter
	selector series.Selector
}

// Probe is what to ask Prometheus at one look, and how to tell whose each series is.
type Probe struct {
	queries []query
	// window is how far back to read. A series with no sample in it has ended.
	window time.Duration
	status *resource.CanaryStatus
	// backends holds the gateway's names for each side, where the gateway counts. True is the canary.
	backends map[string]bool
}

// Traefik's series have the label service. Prometheus renames that where its scrape sets one too.
var serviceLabels = []string{"service", "exported_service"}

// hyphens matches what Traefik writes as one hyphen in a name.
var hyphens = regexp.MustCompile(`--+`)

// NewProbe returns the probe for a canary as its operator last described it.
func NewProbe(rules *manifest.Canary, namespace string, status *resource.CanaryStatus) (*Probe, error) {
	p := &Probe{window: max(2*rules.Interval.Length(), 2*time.Minute), status: status}
	if rules.Gateway == "" {
		return p, p.askPods(rules, namespace)
	}
	return p, p.askTraefik(rules, namespace)
}

func (p *Probe) askPods(rules *manifest.Canary, namespace string) error {
	var pods []string
	for _, pod := range slices.Concat(p.status.Pods, p.status.StablePods) {
		pods = append(pods, pod.Name)
	}
	all, allErr := series.Parse(rules.Requests)
	failed, failedErr := series.Parse(rules.Errors)
	var histogram series.Selector
	var histogramErr error
	if rules.Latency != nil {
		histogram, histogramErr = series.ParseHistogram(rules.Latency.Histogram)
	}
	p.ask(rules, all, failed, histogram, func(s series.Selector) series.Selector {
		return s.Where(series.Namespace, series.Equal, namespace).Among(series.Pod, pods)
	})
	return errors.Join(allErr, failedErr, histogramErr)
}

func (p *Probe) askTraefik(rules *manifest.Canary, namespace string) error {
	backends := p.status.Backends
	if backends == nil {
		return errors.New("no route splits the service's requests, so the gateway has no counts")
	}
	p.backends = map[string]bool{}
	var names []string
	for _, port := range backends.Ports {
		for _, backend := range []string{backends.Canary, backends.Stable} {
			name := hyphens.ReplaceAllString(fmt.Sprintf("%s-%s-http-%d@kubernetesgateway", namespace, backend, port), "-")
			names, p.backends[name] = append(names, name), backend == backends.Canary
		}
	}
	all := series.Metric("traefik_service_requests_total")
	// 499 is a caller that gave up, which is all that a gateway sees of a pod that hangs.
	failed := all.Where("code", series.Match, "5..|499")
	for _, label := range serviceLabels {
		p.ask(rules, all, failed, series.Metric("traefik_service_request_duration_seconds"), func(s series.Selector) series.Selector {
			return s.Among(label, names)
		})
	}
	return nil
}

// ask adds the queries for one set of series. That for all requests comes first: the
// later ones then cannot lack a scrape that it has.
func (p *Probe) ask(rules *manifest.Canary, all, failed, histogram series.Selector, narrow func(series.Selector) series.Selector) {
	p.queries = append(p.queries, query{requests, narrow(all)}, query{failures, narrow(failed)})
	if rules.Latency != nil {
		bucket := histogram.Suffixed("_bucket").Among("le", spellings(rules.Latency.Over))
		p.queries = append(p.queries, query{timed, narrow(histogram.Suffixed("_count"))}, query{quick, narrow(bucket)})
	}
}

// spellings lists the ways in which clients and Prometheus write a bucket's bound: 1 may be 1.0.
func spellings(bound float64) []string {
	plain := strconv.FormatFloat(bound, 'f', -1, 64)
	forms := []string{strconv.FormatFloat(bound, 'g', -1, 64), plain}
	if !strings.Contains(plain, ".") {
		forms = append(forms, plain+".0")
	}
	return slices.Compact(forms)
}

// Queries returns what to ask, in order. Each asks for raw samples, since rate and increase extrapolate.
func (p *Probe) Queries() []string {
	queries := make([]string, len(p.queries))
	for i, q := range p.queries {
		queries[i] = fmt.Sprintf("%s[%ds]", q.selector, int(p.window.Seconds()))
	}
	return queries
}

// selector returns the first selector of a counter, for a message.
func (p *Probe) selector(c counter) series.Selector {
	return p.queries[slices.IndexFunc(p.queries, func(q query) bool { return q.counter == c })].selector
}

// origin is one process's counts of one side: a pod's own, or those of one of a gateway's instances.
type origin struct {
	name   string
	canary bool
}

func (p *Probe) originOf(labels map[string]string) origin {
	if p.backends == nil {
		pod := labels[series.Pod]
		return origin{pod, slices.ContainsFunc(p.status.Pods, func(c resource.PodStatus) bool { return c.Name == pod })}
	}
	canary := slices.ContainsFunc(serviceLabels, func(label string) bool { return p.backends[labels[label]] })
	return origin{labels["instance"] + " " + labels[series.Pod], canary}
}

// behind returns the canary's pods whose requests an origin counts.
func (p *Probe) behind(o origin) []resource.PodStatus {
	return slices.DeleteFunc(slices.Clone(p.status.Pods), func(pod resource.PodStatus) bool {
		return !o.canary || p.backends == nil && pod.Name != o.name
	})
}
