package resolve

import (
	"reflect"
	"strconv"
	"strings"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest/shape"
	"github.com/sorsa-gitops/sorsa/internal/repo/document"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// A listRule judges a list whose items are each well formed. A layer replaces such
// a list whole, so it can be judged in its own file, where its items have positions.
type listRule func(d *decoder, node *document.Node, list reflect.Value)

var listRules = map[*shape.Field]listRule{
	serviceField("mounts"):          typed(checkMounts),
	serviceField("buckets"):         typed(checkBuckets),
	serviceField("init"):            typed(checkInit),
	serviceField("ports"):           typed(checkPorts),
	serviceField("envFrom"):         typed(checkEnvFrom),
	serviceField("callers"):         typed(unique("caller", func(name string) string { return name })),
	serviceField("scaling.metrics"): typed(unique("metric", func(m resource.Metric) string { return m.Name })),
	serviceField("scaling.queues"):  typed(unique("queue", func(q resource.Queue) string { return q.Name })),
	canaryField.Field("steps"):      typed(checkSteps),
	GatesShape.Field("waves"):       checkWaves,
	GatesShape.Field("freezes"):     checkFreezes,
}

func typed[T any](rule func(*decoder, []*document.Node, []T)) listRule {
	return func(d *decoder, node *document.Node, list reflect.Value) { rule(d, node.Items, list.Interface().([]T)) }
}

func unique[T any](noun string, nameOf func(T) string) func(*decoder, []*document.Node, []T) {
	return func(d *decoder, nodes []*document.Node, items []T) {
		lines := map[string]int32{}
		for i, item := range items {
			d.once(lines, noun, nameOf(item), nodes[i].Position)
		}
	}
}

// once reports a name that lines already holds, and otherwise adds it.
func (d *decoder) once(lines map[string]int32, noun, name string, at document.Position) bool {
	first, again := lines[name]
	if again {
		d.fail(at, "the %s %s is on line %d and again on line %d: keep one", noun, quote(name), first, at.Line)
	} else {
		lines[name] = at.Line
	}
	return !again
}

func checkMounts(d *decoder, nodes []*document.Node, mounts []manifest.Mount) {
	lines := map[string]int32{}
	for i, mount := range mounts {
		d.once(lines, "mount", mount.Path, nodes[i].Position)
	}
	for i, mount := range mounts {
		for outer := mount.Path; outer != ""; {
			outer = outer[:strings.LastIndexByte(outer, '/')]
			if line, nested := lines[outer]; nested {
				d.fail(nodes[i].Position, "the mount %s is inside %s on line %d: keep one of them", shorten(mount.Path), shorten(outer), line)
			}
		}
	}
}

func checkBuckets(d *decoder, nodes []*document.Node, buckets []manifest.Bucket) {
	lines := map[string]int32{}
	for i, bucket := range buckets {
		at := nodes[i].Position
		d.once(lines, "bucket", bucket.Name, at)
		if len(bucket.Origins) > 0 && bucket.Exposure != "signed" {
			d.fail(at, "the bucket %s has origins, which only a signed one uses: set exposure: signed, or remove them", bucket.Name)
		}
		if bucket.Supplied != nil && bucket.Exposure != "private" {
			d.fail(at, "the bucket %s is supplied, so the platform cannot expose it: remove exposure", bucket.Name)
		}
	}
}

func checkInit(d *decoder, nodes []*document.Node, steps []manifest.InitStep) {
	lines := map[string]int32{}
	for i, step := range steps {
		d.once(lines, "init step", step.Name, nodes[i].Position)
		if step.Timeout.Length() == 0 {
			steps[i].Timeout = "" // 0s means no limit, and must have the same digest
		}
		if len(step.Command) == 0 || step.Command[0] == "" {
			d.fail(nodes[i].Position, "the init step %s has no program: write command: [program, argument]", step.Name)
		}
	}
}

func checkPorts(d *decoder, nodes []*document.Node, ports []resource.Port) {
	names, numbers := map[string]int32{}, map[string]int32{}
	for i, port := range ports {
		clearIf(&ports[i].TargetPort, port.Port)
		number := strconv.Itoa(port.Port)
		if port.Protocol == resource.ProtocolUDP {
			number += "/udp"
		}
		if d.once(names, "port", port.Name, nodes[i].Position) {
			d.once(numbers, "port", number, nodes[i].Position)
		}
	}
}

func checkEnvFrom(d *decoder, nodes []*document.Node, sources []resource.EnvSource) {
	for i, from := range sources {
		if (from.Secret == "") == (from.ConfigMap == "") {
			d.fail(nodes[i].Position, "an item of envFrom takes exactly one of secret and configMap, such as {secret: shop}")
		}
	}
}
