package resolve

import (
	"slices"
	"strings"
	"time"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest/shape"
	"github.com/sorsa-gitops/sorsa/internal/core/series"
	"github.com/sorsa-gitops/sorsa/internal/repo/document"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// A service's release block is layered by the same settings as its service block, under paths that start with release.

type releaseFormat struct {
	Needs  []string          `json:"needs" check:"need" doc:"Services whose changes must have baked before this one's starts, as service or project/service."`
	Bake   resource.Duration `json:"bake" doc:"How long a new version must stay ready before it counts as good. The longer of this and the environment's holds."`
	Canary *manifest.Canary  `json:"canary" doc:"Try a new version on a share of the traffic first, and compare it with the stable one."`
}

// releaseHolder is to the slots of a release block what a Service is to the others.
type releaseHolder struct {
	Release releaseFormat `json:"release"`
}

var (
	releaseHolderShape = shape.For[releaseHolder]()
	// ReleaseShape describes the release block of a service.
	ReleaseShape = releaseHolderShape.Field("release").Shape
	// GatesShape describes that of sorsa.yaml.
	GatesShape = shape.For[manifest.Gates]()

	needsField  = ReleaseShape.Field("needs")
	canaryField = ReleaseShape.Field("canary")
	urgentField = environmentShape.Field("services").Elem.Field("urgent")
)

func need(text string) string {
	if text == "*" || caller(text) != "" {
		return "cannot be " + quote(text) + ": write service or project/service"
	}
	return ""
}

// needKey reads a need that has passed its rule.
func needKey(text, project string) manifest.Key {
	if other, name, qualified := strings.Cut(text, "/"); qualified {
		return manifest.Key{Project: other, Name: name}
	}
	return manifest.Key{Project: project, Name: text}
}

func selectorRule(parse func(string) (series.Selector, error)) textRule {
	return func(text string) string {
		if _, err := parse(text); err != nil {
			return "cannot be " + quote(text) + ": " + shortenTo(err.Error(), 300)
		}
		return ""
	}
}

func checkSteps(d *decoder, nodes []*document.Node, steps []int) {
	for i := 1; i < len(steps); i++ {
		if steps[i] <= steps[i-1] {
			d.fail(nodes[i].Position, "a canary's steps must grow, and %d follows %d: write rising percentages, such as [10, 25, 50]", steps[i], steps[i-1])
		}
	}
}

// completeRelease turns the layered block into the manifest's.
func (d *draft) completeRelease() {
	written := d.written.Release
	for _, text := range written.Needs {
		if key := needKey(text, d.key.Project); key != d.key {
			d.needs = append(d.needs, key)
		} else if from := d.winner("release.needs").from; from == &d.descriptor.fragment || d.entry != nil && from == &d.entry.fragment {
			// A shared file may name one of the services that it feeds: that is what the others need.
			d.require(false, "release.needs", "%s needs itself: remove %s from needs", d.key, text)
		}
	}
	slices.SortFunc(d.needs, manifest.Key.Compare)
	d.needs = slices.Compact(d.needs)
	d.release = manifest.Release{Needs: d.needs, Canary: d.completeCanary(written.Canary)}
	if written.Bake.Length() > 0 {
		d.release.Bake = written.Bake
	}
}

const canaryPath = "release.canary."

// completeCanary returns nil where the service is to have no canary.
func (d *draft) completeCanary(c *manifest.Canary) *manifest.Canary {
	switch {
	case c == nil:
		return nil
	case !d.isSet(canaryPath + "steps"):
		c.Steps = manifest.DefaultCanarySteps()
	case len(c.Steps) == 0:
		return nil
	}
	if d.service.Scheduled() {
		d.idleIf(true, "release.canary", "on a scheduled service, which takes no requests: remove it, or write steps: []")
		return nil
	}
	d.chooseMetrics(c)
	d.require(c.Interval.Length() >= time.Second, canaryPath+"interval", "a canary cannot be read every 0s: raise interval")
	if c.Gateway == "" {
		d.require(c.Requests != "" && c.Errors != "", "release.canary", "a canary needs metrics to be judged by: set both requests and errors, or gateway: %s", manifest.GatewayTraefik)
		d.require(c.Requests == "" || c.Requests != c.Errors, canaryPath+"errors "+canaryPath+"requests", `errors and requests are the same series, so every request would count as failed: narrow errors, as with {code=~"5.."}`)
	} else {
		// Not an error, which would stop the commit that unexposes the service.
		d.advise(d.state.Exposed, canaryPath+"gateway", "the gateway counts nothing for a service that is not exposed, so its canary cannot be proven: expose it, or set requests and errors")
	}
	if latency := c.Latency; latency != nil {
		d.require(latency.Over > 0, canaryPath+"latency", "latency has no bound: set over, such as 0.5")
		d.require(latency.Histogram != "" || c.Gateway != "", canaryPath+"latency", "latency has no histogram: name one, such as http_request_duration_seconds")
	}
	return c
}

// chooseMetrics settles a canary that has both a gateway and metrics of its own. The higher layer
// decides, so that a layer can give every service the gateway's and a descriptor can name its own.
func (d *draft) chooseMetrics(c *manifest.Canary) {
	gateway := d.winner(canaryPath + "gateway")
	if gateway == nil {
		return
	}
	own := map[string]*string{"requests": &c.Requests, "errors": &c.Errors}
	if c.Latency != nil {
		own["latency.histogram"] = &c.Latency.Histogram
	}
	highest := -1
	for name, value := range own {
		if *value != "" {
			precedence := d.winner(canaryPath + name).from.precedence
			highest = max(highest, precedence)
			d.require(precedence != gateway.from.precedence, canaryPath+name+" "+canaryPath+"gateway", "gateway takes the place of %s: remove one of them", name)
		}
	}
	if highest > gateway.from.precedence {
		own = map[string]*string{"gateway": &c.Gateway}
	}
	for name, value := range own {
		*value = ""
		d.stacks = slices.DeleteFunc(d.stacks, func(stack []contender) bool { return stack[0].slot.path == canaryPath+name })
	}
}
