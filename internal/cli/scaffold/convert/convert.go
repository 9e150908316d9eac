// Package convert turns Kubernetes manifests into services. It does no I/O.
//
// One rule keeps it from losing a setting: a step that carries a field over clears
// it in the object that it came from. What is still in a pod template afterwards
// becomes the service's pod patch, and what is still in any other object is listed
// as left behind. So a field that this package has never heard of is kept or named.
package convert

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
)

// Input is one file of manifests.
type Input struct {
	Name string
	Data []byte
}

// Result is what a set of manifests comes to.
type Result struct {
	// Workloads is in name order.
	Workloads []Workload
	// LeftBehind names each object and setting that no service carries.
	LeftBehind []string
	// Different names what is carried over, but not to the letter.
	Different []string
}

// Workload is a Deployment or a CronJob, with what belonged to it.
type Workload struct {
	Name    string
	Service manifest.Service
	Paused  bool
	// Origins gives the ConfigMap key that each of the service's files came from, by mount path.
	Origins map[string]Origin
}

// Origin is one key of a ConfigMap.
type Origin struct{ ConfigMap, Key string }

// Manifests converts every Deployment and CronJob in the inputs. Its error is a file that cannot be read.
func Manifests(inputs []Input) (*Result, error) {
	c := &conversion{sameNote: map[string][]string{}}
	for _, input := range inputs {
		if err := c.read(input); err != nil {
			return nil, err
		}
	}
	for _, w := range c.findWorkloads() {
		if err := w.convert(); err != nil {
			return nil, fmt.Errorf("%s: %w", w.source, err)
		}
		c.Workloads = append(c.Workloads, w.Workload)
	}
	slices.SortFunc(c.Workloads, func(a, b Workload) int { return cmp.Compare(a.Name, b.Name) })
	for _, text := range slices.Sorted(maps.Keys(c.sameNote)) {
		names := strings.Join(c.sameNote[text], ", ")
		if len(c.sameNote[text]) == len(c.Workloads) && len(c.Workloads) > 1 {
			names = "every service"
		}
		c.Different = append(c.Different, names+": "+text)
	}
	c.listLeftovers()
	return &c.Result, nil
}

type conversion struct {
	Result
	objects []*object
	// sameNote holds the services that each note applies to, so that it is said once.
	sameNote map[string][]string
}

// A workload is one service in the making.
type workload struct {
	Workload
	*conversion
	source *object
	// pod is what is left of the pod template, and main the container in it that is the service.
	pod  *corev1.PodTemplateSpec
	main *corev1.Container
	// podLabels are the pod's labels as they were written, which is what selectors match.
	podLabels map[string]string
	// address is the Service that gives the workload its name and ports, or nil.
	address *typed[corev1.Service]
	// listedPorts are the main container's ports as they were written.
	listedPorts []corev1.ContainerPort
	// unprobed says that the service must not get the readiness probe that its port would give it.
	unprobed bool
}

func (w *workload) convert() error {
	w.Service = manifest.DefaultContainer()
	w.source.used = true
	w.chooseMain()
	w.listedPorts = slices.Clone(w.main.Ports)
	for _, step := range []func(){
		w.inlineConfigMaps, w.noteOutsideObjects, w.numberProbePorts, w.takeMetadata, w.takeController, w.takeBudget, w.takePorts,
		w.takeAccount, w.takeInitSteps, w.takeSecurity, w.takeProcess, w.takeResources, w.takeProbes, w.takeEnv, w.takeFiles,
	} {
		step()
	}
	return w.patchWithTheRest()
}

// note records something that the service does differently from the original.
func (w *workload) note(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	if !slices.Contains(w.sameNote[text], w.Name) {
		w.sameNote[text] = append(w.sameNote[text], w.Name)
	}
}

// take returns a field's value and clears the field.
func take[T any](field *T) (value T) {
	value, *field = *field, value
	return value
}

// dropIf clears a field that holds a value which needs no saying, such as its default.
func dropIf[T comparable](field *T, value T) {
	if *field == value {
		take(field)
	}
}

// dropPointerIf is dropIf for an optional field.
func dropPointerIf[T comparable](field **T, value T) {
	if *field != nil && **field == value {
		*field = nil
	}
}
