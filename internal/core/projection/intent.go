package projection

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// Intent returns the resource that a deployed service should have, given the live
// one if there is any, and lists the fields that the installed CRD lacks for it.
// It shares memory with the service's content, and must not be modified.
func (t Target) Intent(service *state.Service, live *resource.AnkkaService) (intent *resource.AnkkaService, lacking []string) {
	if service.CanaryRuns() {
		return t.besideStable(service, live)
	}
	content := service.Content()
	spec, lacking := t.specOf(service)
	intent = &resource.AnkkaService{
		TypeMeta: metav1.TypeMeta{APIVersion: resource.GroupVersion.String(), Kind: resource.Kind},
		ObjectMeta: metav1.ObjectMeta{
			Name: service.Key.Name, Namespace: t.Namespace(service.Key.Project),
			Labels: map[string]string{
				LabelOwner: t.Owner, resource.LabelProject: service.Key.Project, resource.LabelService: service.Key.Name,
			},
			Annotations: map[string]string{AnnotationDigest: content.Digest},
		},
		Spec: spec,
	}
	annotate := func(name, value string) {
		if value != "" {
			intent.Annotations[name] = value
		}
	}
	annotate(AnnotationCommit, service.Commit)
	annotate(AnnotationRestartedAt, service.RestartedAt)
	if service.Rollback != nil {
		annotate(AnnotationRejectedDigest, service.Asked.Digest)
	}
	for name, value := range releaseMarks(service) {
		annotate(name, value)
	}
	if live != nil {
		// The write then fails, rather than land on a resource that has replaced this one.
		intent.UID = live.UID
		if equivalentEnv(spec.Env, live.Spec.Env) {
			intent.Spec.Env = live.Spec.Env // a new order would roll the pods
		}
	}
	return intent, lacking
}

// specOf returns the spec of a service's generation, and the fields that the installed CRD lacks for it.
func (t Target) specOf(service *state.Service) (spec resource.Spec, lacking []string) {
	spec = SpecOf(service.Key, &service.Content().Service)
	spec.Generation, spec.Restarts = service.Generation, int(service.Restarts)
	spec.Paused, spec.Exposed = service.Stopped(), service.State.Exposed
	spec.CustomHostnames = service.State.Hostnames
	lacking = t.Schema.fit(&spec)
	return spec, lacking
}

// Records reports whether a history entry describes the generation that a resource has.
func Records(entry state.HistoryEntry, live *resource.AnkkaService) bool {
	rolledBack := live.Annotations[AnnotationRejectedDigest] != ""
	return entry.Generation == live.Spec.Generation && entry.Digest == live.Annotations[AnnotationDigest] &&
		(!rolledBack || entry.Kind == state.KindRolledBack || entry.Kind == state.KindAdopted)
}

// equivalentEnv reports whether live has the same variables as want, each after those that it cites.
func equivalentEnv(want, live []resource.EnvVar) bool {
	same := func(a, b resource.EnvVar) bool {
		return a.Name == b.Name && a.SecretName == b.SecretName && a.SecretKey == b.SecretKey && a.Sealed == b.Sealed &&
			ptr.Deref(a.Value, "") == ptr.Deref(b.Value, "")
	}
	if slices.EqualFunc(want, live, same) {
		return true
	}
	byName := func(a, b resource.EnvVar) int { return cmp.Compare(a.Name, b.Name) }
	if !slices.EqualFunc(slices.SortedFunc(slices.Values(want), byName), slices.SortedFunc(slices.Values(live), byName), same) {
		return false
	}
	for i, variable := range live {
		for _, name := range manifest.Citations(ptr.Deref(variable.Value, "")) {
			if slices.ContainsFunc(live[i+1:], func(later resource.EnvVar) bool { return later.Name == name }) {
				return false
			}
		}
	}
	return true
}

// Matches reports whether a live resource is all that the intent asks. Others' labels and annotations do not count.
func Matches(intent, live *resource.AnkkaService) bool {
	return live != nil && sameMarks(intent, live) && (reflect.DeepEqual(&intent.Spec, &live.Spec) || sameSpec(intent.Spec, live.Spec))
}

func sameMarks(intent, live *resource.AnkkaService) bool {
	for name, value := range intent.Labels {
		if live.Labels[name] != value {
			return false
		}
	}
	return !slices.ContainsFunc(StampAnnotations, func(name string) bool { return intent.Annotations[name] != live.Annotations[name] })
}

func sameSpec(a, b resource.Spec) bool {
	return equality.Semantic.DeepEqual(normal(a), normal(b))
}

// normal fills in the defaults, so that an absent field equals its default.
func normal(spec resource.Spec) resource.Spec {
	spec.Hosting = cmp.Or(spec.Hosting, resource.HostingEmbedded)
	for _, field := range []**bool{&spec.ProvisionDatabase, &spec.ProvisionBroker, &spec.ObjectStorageCredential} {
		*field = new(ptr.Deref(*field, true))
	}
	return spec
}

// Differences names the fields of spec in which two resources differ. It gives no values: they may be secret.
func Differences(intent, live *resource.AnkkaService) []string {
	a, b := reflect.ValueOf(normal(intent.Spec)), reflect.ValueOf(normal(live.Spec))
	var names []string
	for _, field := range reflect.VisibleFields(a.Type()) {
		if !field.Anonymous && !equality.Semantic.DeepEqual(a.FieldByIndex(field.Index).Interface(), b.FieldByIndex(field.Index).Interface()) {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			names = append(names, "spec."+name)
		}
	}
	slices.Sort(names)
	return names
}

// WholeSpec is a spec as it is written: false and 0 are spelt out where readers look for them.
type WholeSpec struct {
	resource.Spec
	Paused   bool `json:"paused"`
	Exposed  bool `json:"exposed"`
	Restarts int  `json:"restarts"`
}

// Whole returns the form in which a spec is written.
func Whole(spec resource.Spec) WholeSpec {
	return WholeSpec{Spec: spec, Paused: spec.Paused, Exposed: spec.Exposed, Restarts: spec.Restarts}
}

// notInYAML matches what JSON may hold as it is, and YAML only as an escape. The API server reads an apply as YAML.
var notInYAML = regexp.MustCompile(`[\x{7f}-\x{9f}\x{feff}\x{fffe}\x{ffff}]`)

// ApplyBody returns the body of a server-side apply of an intent.
func ApplyBody(intent *resource.AnkkaService) ([]byte, error) {
	body, err := json.Marshal(struct {
		metav1.TypeMeta
		Metadata metav1.ObjectMeta `json:"metadata"`
		Spec     WholeSpec         `json:"spec"`
	}{intent.TypeMeta, intent.ObjectMeta, Whole(intent.Spec)})
	return notInYAML.ReplaceAllFunc(body, func(character []byte) []byte {
		return fmt.Appendf(nil, `\u%04x`, bytes.Runes(character)[0])
	}), err
}
