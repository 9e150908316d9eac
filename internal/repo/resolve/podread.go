package resolve

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	quantity "k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest/podpatch"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest/shape"
	"github.com/sorsa-gitops/sorsa/internal/repo/document"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// pod reads a pod patch. Each value in it also becomes a setting, so that it has provenance
// and conflicts as any other field does.
func (r *fragmentReader) pod(entry document.Entry) {
	reader := podReader{decoder: &r.decoder, places: map[string]document.Position{}}
	var patch podpatch.Object
	if !r.clean(func() { patch = reader.object(entry.Value, podpatch.Template, podSlot.path) }) {
		r.skip(podSlot.path)
		return
	}
	r.fragment.pod = patch
	for _, leaf := range podpatch.Leaves(patch) {
		at, found := reader.places[podSlot.path+"."+leaf.Path]
		if !found {
			at = entry.Position
		}
		r.set(setting{slot: podSlot, key: leaf.Path, value: podValue(manifest.ShowLeaf(leaf)), at: at})
	}
}

// podValue is one value of a pod patch, as it is shown.
type podValue string

var podSlot = slots[serviceField("pod")]

// A podReader reads nodes as Kubernetes' Go types say, and gives them as JSON values.
type podReader struct {
	*decoder
	// places holds where each path is written.
	places map[string]document.Position
}

func (r podReader) value(node *document.Node, f podpatch.Field, path string) any {
	switch kind := f.Type.Kind(); {
	case node.Kind == document.Null:
		return nil
	case kind == reflect.Slice:
		return r.list(node, f, path)
	case kind == reflect.Map, kind == reflect.Struct && !reflect.PointerTo(f.Type).Implements(reflect.TypeFor[json.Unmarshaler]()):
		return r.object(node, f, path)
	case !node.IsScalar():
		r.fail(node.Position, "%s must be a single value, and is %s", shorten(path), kindNames[node.Kind])
		return nil
	}
	value, complaint := podScalar(node, f.Type, path)
	if complaint != "" {
		r.fail(node.Position, "%s %s", shorten(path), complaint)
	}
	return value
}

func (r podReader) object(node *document.Node, f podpatch.Field, path string) podpatch.Object {
	object := podpatch.Object{}
	r.entries(node, shorten(path), func(entry document.Entry) {
		member, known := memberOf(f, entry.Key)
		isForeignMetadata := path == "pod.metadata" && !slices.Contains([]string{"labels", "annotations", podpatch.Directive}, entry.Key)
		switch {
		case !known && len(r.problems) > maxProblems:
			r.failures++
		case !known:
			r.fail(entry.Position, "%s is unknown in %s: %s", r.key(entry.Key), shorten(path), adviseOnPodKey(entry.Key, f))
		case isForeignMetadata && entry.Value.Kind == document.Null:
			// kubectl prints creationTimestamp: null.
		case isForeignMetadata:
			r.fail(entry.Position, "a pod template has only labels and annotations under metadata: remove %s", entry.Key)
		default:
			r.places[path+"."+entry.Key] = entry.Position
			object[entry.Key] = r.value(entry.Value, member, path+"."+entry.Key)
		}
	})
	return object
}

func (r podReader) list(node *document.Node, f podpatch.Field, path string) []any {
	if node.Kind != document.List {
		r.fail(node.Position, "%s must be a list, and is %s: write it as [first, second]", shorten(path), kindNames[node.Kind])
	}
	wasInVariable := r.inVariable
	r.inVariable = wasInVariable || f.Elem().Type == reflect.TypeFor[corev1.EnvVar]()
	list := []any{}
	for i, item := range node.Items {
		label := strconv.Itoa(i)
		key, keyed := item.Get(f.MergeKey)
		directive, directed := item.Get(podpatch.Directive)
		switch replacesList := directed && directive.Value.Text == "replace"; {
		case item.Kind == document.Null:
			r.fail(item.Position, "an item of %s is empty: remove it", shorten(path))
		case keyed:
			label = key.Value.Text
		case f.MergeKey != "" && item.Kind == document.Map && !replacesList:
			r.fail(item.Position, "an item of %s has no %s, by which Kubernetes merges this list: add it", shorten(path), f.MergeKey)
		}
		r.places[path+"["+label+"]"] = item.Position
		list = append(list, r.value(item, f.Elem(), path+"["+label+"]"))
	}
	r.inVariable = wasInVariable
	return list
}

// patchDirective is the type of the value of $patch.
type patchDirective string

// memberOf returns what a key holds: a member, a value of a map, or a directive of a strategic merge patch.
func memberOf(f podpatch.Field, key string) (member podpatch.Field, known bool) {
	switch directive, list, _ := strings.Cut(key, "/"); {
	case key == podpatch.Directive:
		return podpatch.Field{Type: reflect.TypeFor[patchDirective]()}, true
	case key == "$retainKeys":
		return podpatch.Field{Type: reflect.TypeFor[[]string]()}, true
	case f.Type.Kind() == reflect.Map:
		return f.Elem(), true
	case directive == "$setElementOrder" || directive == "$deleteFromPrimitiveList":
		key = list
	}
	member, known = f.Members()[key]
	return member, known
}

func adviseOnPodKey(key string, f podpatch.Field) string {
	names := slices.Sorted(maps.Keys(f.Members()))
	spec := podpatch.Template.Members()["spec"]
	_, ofSpec := spec.Members()[key]
	_, ofContainer := spec.Members()["containers"].Elem().Members()[key]
	switch {
	case f == podpatch.Template && ofSpec:
		return "move it under spec"
	case f == spec && ofContainer:
		return "move it into an item of containers, whose name is the service's"
	case len(names) > 12 && nearest(key, names) == "":
		return "Kubernetes' " + f.Type.Name() + " has no such field; remove it, or check its indentation"
	}
	return suggest(key, names)
}

var octalMode = regexp.MustCompile(`^0o?([0-7]{3})$`)

func podScalar(node *document.Node, t reflect.Type, path string) (value any, complaint string) {
	isMode := strings.HasSuffix(path, ".mode") || strings.HasSuffix(path, ".defaultMode")
	isNumberedPort := t == reflect.TypeFor[intstr.IntOrString]() && node.Kind == document.Bare && decimal.MatchString(node.Text)
	switch octal := octalMode.FindStringSubmatch(node.Text); {
	case t == reflect.TypeFor[quantity.Quantity]():
		amount, err := quantityShape.Parse(node.Text)
		if err != nil {
			return nil, fmt.Sprintf("cannot be %s: %v", quote(node.Text), err)
		}
		return amount.String(), ""
	case t.Kind() == reflect.Bool:
		text, complaint := readBool(node)
		return text == "true", complaint
	case t.Kind() == reflect.Int32 && isMode && octal != nil:
		mode, _ := strconv.ParseInt(octal[1], 8, 32) // the pattern has only octal digits
		return json.Number(strconv.FormatInt(mode, 10)), ""
	case t.Kind() == reflect.Int32 && isMode:
		return podNumber(node, 0, 0o777)
	case isNumberedPort, t.Kind() == reflect.Int32 && (strings.HasSuffix(path, ".containerPort") || strings.HasSuffix(path, ".port")):
		return podNumber(node, 1, math.MaxUint16)
	case path == "pod.spec.priority" || strings.HasSuffix(path, ".tolerationSeconds"):
		return podNumber(node, math.MinInt32, math.MaxInt32)
	case t.Kind() == reflect.Int32 || t.Kind() == reflect.Int64:
		return podNumber(node, 0, math.MaxInt32)
	case node.Text == "" && t != reflect.TypeFor[patchDirective]():
		return "", "" // Kubernetes takes an empty word for an absent one
	}
	return node.Text, checkString(node.Text, &shape.Field{Shape: &shape.Shape{Kind: shape.String}, Enum: podEnums[t]})
}

var quantityShape = shape.For[resource.Quantity]()

func podNumber(node *document.Node, least, most int) (json.Number, string) {
	text, complaint := readNumber(node, &shape.Field{Shape: &shape.Shape{Kind: shape.Int}, Min: least, Max: most})
	return json.Number(text), complaint
}

// podEnums holds the words that each of these types may be. Go's types do not say.
var podEnums = func() map[reflect.Type][]string {
	enums := map[reflect.Type][]string{}
	for _, word := range []any{
		patchDirective("delete"), patchDirective("replace"),
		corev1.ProtocolTCP, corev1.ProtocolUDP, corev1.ProtocolSCTP,
		corev1.PullAlways, corev1.PullIfNotPresent, corev1.PullNever,
		corev1.RestartPolicyAlways, corev1.RestartPolicyOnFailure, corev1.RestartPolicyNever,
		corev1.ContainerRestartPolicyAlways, corev1.ContainerRestartPolicyOnFailure, corev1.ContainerRestartPolicyNever,
		corev1.DNSClusterFirst, corev1.DNSClusterFirstWithHostNet, corev1.DNSDefault, corev1.DNSNone,
		corev1.TolerationOpEqual, corev1.TolerationOpExists, corev1.TolerationOpLt, corev1.TolerationOpGt,
		corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute,
		corev1.NodeSelectorOpIn, corev1.NodeSelectorOpNotIn, corev1.NodeSelectorOpExists, corev1.NodeSelectorOpDoesNotExist, corev1.NodeSelectorOpGt, corev1.NodeSelectorOpLt,
		metav1.LabelSelectorOpIn, metav1.LabelSelectorOpNotIn, metav1.LabelSelectorOpExists, metav1.LabelSelectorOpDoesNotExist,
		corev1.DoNotSchedule, corev1.ScheduleAnyway,
		corev1.NodeInclusionPolicyHonor, corev1.NodeInclusionPolicyIgnore,
		corev1.URISchemeHTTP, corev1.URISchemeHTTPS,
		corev1.TerminationMessageReadFile, corev1.TerminationMessageFallbackToLogsOnError,
		corev1.SeccompProfileTypeRuntimeDefault, corev1.SeccompProfileTypeLocalhost, corev1.SeccompProfileTypeUnconfined,
		corev1.AppArmorProfileTypeRuntimeDefault, corev1.AppArmorProfileTypeLocalhost, corev1.AppArmorProfileTypeUnconfined,
		corev1.MountPropagationNone, corev1.MountPropagationHostToContainer, corev1.MountPropagationBidirectional,
		corev1.FSGroupChangeAlways, corev1.FSGroupChangeOnRootMismatch,
		corev1.PreemptLowerPriority, corev1.PreemptNever,
		corev1.DefaultProcMount, corev1.UnmaskedProcMount,
		corev1.Linux, corev1.Windows,
	} {
		enums[reflect.TypeOf(word)] = append(enums[reflect.TypeOf(word)], fmt.Sprint(word))
	}
	return enums
}()
