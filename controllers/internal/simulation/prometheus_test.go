package simulation

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/cockroachdb/datadriven"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sorsa-gitops/sorsa/controllers/internal/judge"
	"github.com/sorsa-gitops/sorsa/internal/core/series"
	"github.com/sorsa-gitops/sorsa/internal/resource"
	"github.com/sorsa-gitops/sorsa/internal/statestore"
)

// canaryBlock asks for a canary with every default.
const canaryBlock = "release: {canary: {requests: requests, errors: errors}}"

// canaryOf is the operator's report on a resource's canary, given that on its stable. Each side has one pod, named after its image.
func canaryOf(live *resource.AnkkaService, stable resource.Lifecycle, now time.Time) *resource.CanaryStatus {
	asked := live.Spec.Canary
	if asked == nil {
		return nil
	}
	status := &resource.CanaryStatus{Digest: asked.Digest, Generation: asked.Spec.Generation, State: resource.CanaryPending}
	switch fate := fate(asked.Spec); {
	case !now.Before(asked.Until.Time):
		status.Detail = "nothing has judged it"
	case stable != resource.LifecycleReady:
		status.Detail = "waiting for the stable"
	case asked.Spec.Hosting != live.Spec.Hosting:
		status.State, status.Detail = resource.CanaryImpossible, "the two versions differ in hosting"
	case fate == resource.LifecycleFailed:
		status.State, status.Detail = resource.CanaryFailed, "CrashLoopBackOff"
	case fate == resource.LifecycleReady:
		status.State, status.Weight = resource.CanaryServing, asked.Weight
		status.Pods = []resource.PodStatus{{Name: podName(asked.Spec), ReadySince: &metav1.Time{Time: now}}}
		if was := live.Status.Canary; was.Describes(asked) && was.Pods != nil {
			status.Pods = was.Pods
		}
		status.StablePods = []resource.PodStatus{{Name: podName(live.Spec)}}
	default:
		status.Detail = "0 of 1 new instances are ready"
	}
	return status
}

func podName(spec resource.Spec) string {
	_, tag, _ := strings.Cut(build(spec.Image), ":")
	return fmt.Sprint(spec.ServiceName, "-", tag, "-", spec.Generation)
}

// prometheus counts the requests of a cluster's canaries and their stables. A pod fails 0.1% of them, or 5% if its
// image's tag starts with flaky. If that starts with hung, it counts none.
type prometheus struct {
	perSecond float64
	// outage makes every pod fail 30%. With down there is no answer, and with absent no Prometheus.
	outage, down, absent bool
	pods                 map[string]*counters
}

type counters struct {
	at               time.Time
	requests, errors float64
}

// judge returns a judge that reads this Prometheus.
func (p *prometheus) judge(store *statestore.Store, c *cluster, now func() time.Time) judge.Judge {
	j := judge.Judge{Store: store, Now: now}
	if !p.absent {
		j.Samples = func(_ context.Context, query string) ([]series.Series, error) { return p.answer(c, query, now()) }
	}
	return j
}

func (p *prometheus) answer(c *cluster, query string, now time.Time) (answer []series.Series, err error) {
	if p.down {
		return nil, errors.New("connection refused")
	}
	if name, _, _ := strings.Cut(query, "{"); name != "requests" && name != "errors" {
		return nil, nil
	}
	for _, live := range c.resources {
		status := live.Status.Canary
		if status == nil || status.Pods == nil || !strings.Contains(query, live.Namespace) || !strings.Contains(query, status.Pods[0].Name) {
			continue
		}
		for pod, share := range map[string]int{status.Pods[0].Name: status.Weight, status.StablePods[0].Name: 100 - status.Weight} {
			counted := p.scrape(live.Namespace+"/"+pod, share, now)
			value := map[bool]float64{true: counted.errors, false: counted.requests}[strings.HasPrefix(query, "errors")]
			answer = append(answer, series.Series{ID: pod, Labels: map[string]string{series.Pod: pod}, Samples: []series.Sample{{At: now, Value: value}}})
		}
	}
	return answer, nil
}

func (p *prometheus) scrape(pod string, share int, now time.Time) *counters {
	if p.pods == nil {
		p.pods = map[string]*counters{}
	}
	if p.pods[pod] == nil {
		p.pods[pod] = &counters{at: now}
	}
	c, rate := p.pods[pod], 0.001
	requests := p.perSecond * now.Sub(c.at).Seconds() * float64(share) / 100
	switch {
	case strings.Contains(pod, "-hung"):
		requests = 0
	case p.outage:
		rate = 0.3
	case strings.Contains(pod, "-flaky"):
		rate = 0.05
	}
	*c = counters{now, c.requests + requests, c.errors + requests*rate}
	return c
}

func (s *story) setTraffic(d *datadriven.TestData) {
	var err error
	s.prometheus.perSecond, err = strconv.ParseFloat(option(d, "rate", "1000"), 64)
	s.must(err)
	s.prometheus.outage, s.prometheus.down, s.prometheus.absent = d.HasArg("outage"), d.HasArg("down"), d.HasArg("absent")
}

func (s *story) showCanary(d *datadriven.TestData) {
	p, key := s.plane(d), services(d)[0]
	s.operate(p.cluster, key)
	if status := p.cluster.resources[key].Status.Canary; status != nil {
		fmt.Fprintf(&s.out, "the operator says %s at %d%% %q\n", status.State, status.Weight, status.Detail)
	}
	if p.store == nil {
		return
	}
	report, err := p.store.Canary(key)
	if s.must(err); report != nil {
		fmt.Fprintf(&s.out, "generation %d is %s after %d looks: %s\n", report.Generation, report.Verdict, len(report.Looks), report.Reason)
		for _, o := range report.Outcomes {
			fmt.Fprintf(&s.out, "  step %d %s: %d of %d against %d of %d\n", o.Step, o.Verdict, o.Canary.Errors, o.Canary.Requests, o.Stable.Errors, o.Stable.Requests)
		}
	}
}
