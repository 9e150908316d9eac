package resolve

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"reflect"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest/podpatch"
	"github.com/sorsa-gitops/sorsa/internal/core/projection"
	"github.com/sorsa-gitops/sorsa/internal/podtemplate"
)

// The API server's own validation of a pod is not in a library. The rules here are the parts
// that are, and its commonest other refusals. The operator reports any that remain.

// anyPlatform stands in for the operator's flags, which the repository does not hold.
var anyPlatform = podtemplate.Platform{SidecarImage: "sidecar", RunnerImage: "runner"}

// podService returns what the operator would render pods from.
func (d *draft) podService() podtemplate.Service {
	return podtemplate.Service{Name: d.key.Name, Spec: new(projection.SpecOf(d.key, &d.service)), Platform: anyPlatform}
}

// checkPod applies the patch as the operator will, and checks the result.
func (d *draft) checkPod() {
	if d.service.Pod == "" {
		return
	}
	for _, name := range []string{"serviceAccountName", "serviceAccount"} {
		d.require(!d.isSet("pod.spec."+name), "pod.spec."+name, "a pod runs as the service's own account: remove %s, and use service.serviceAccount to annotate that account", name)
	}
	for _, key := range slices.Sorted(maps.Keys(d.ownLabels())) {
		d.require(!d.isSet("pod.metadata.labels."+key), "pod.metadata.labels."+key, "sorsa sets the label %s, and finds the service's pods by it: remove it", key)
	}
	d.checkPatchedContainers()
	if len(d.problems) > 0 {
		return
	}
	pods, err := d.podService().Pods()
	if err != nil {
		d.require(false, "pod", "%s", shortenTo(err.Error(), 400))
		return
	}
	podChecker{d: d, pod: &pods.Main}.walk(reflect.ValueOf(pods.Main), "pod")
	err = podtemplate.CheckBaseline(&pods.Main)
	if pods.Once != nil {
		// The patch names a step that runs once among the initContainers, wherever its Job has it.
		for _, step := range slices.Concat(pods.Once.Spec.InitContainers, pods.Once.Spec.Containers) {
			podChecker{d: d, pod: pods.Once}.walk(reflect.ValueOf(step), "pod.spec.initContainers["+step.Name+"]")
		}
		err = cmp.Or(err, podtemplate.CheckBaseline(pods.Once))
	}
	if err != nil {
		d.advise(false, "pod", "the operator refuses a pod above Pod Security's baseline level unless a flag allows it, and this one has %s", shortenTo(err.Error(), 400))
	}
}

// checkPatchedContainers gives a line to two mistakes that rendering would report without one.
func (d *draft) checkPatchedContainers() {
	bare := *d
	bare.service.Pod = ""
	pods, err := bare.podService().Pods()
	if err != nil {
		return
	}
	own := pods.AllContainers()
	spec, _ := podpatch.Decode(d.service.Pod)["spec"].(podpatch.Object)
	for _, list := range []string{"containers", "initContainers"} {
		items, _ := spec[list].([]any)
		for _, item := range items {
			container, _ := item.(podpatch.Object)
			name, _ := container["name"].(string)
			at := "pod.spec." + list + "[" + name + "]"
			if slices.Contains(own, name) {
				d.require(!d.isSet(at+".image"), at+".image", "the patch cannot set the image of %s: remove it, and use the service's own fields", name)
			} else {
				d.require(container["image"] != nil || container[podpatch.Directive] != nil, at,
					"the patch adds the container %s, which needs an image: give it one, or name one of the service's own: %s", quote(name), strings.Join(own, ", "))
			}
		}
	}
}

// A podChecker visits every struct in a patched template.
type podChecker struct {
	d   *draft
	pod *corev1.PodTemplateSpec
}

// require places a problem at the nearest part of the path that a patch sets.
func (c podChecker) require(holds bool, path, format string, args ...any) {
	if holds || len(c.d.problems) > maxProblems {
		return
	}
	written := path
	for written != "pod" && !c.d.isSet(written) {
		written = written[:strings.LastIndexAny(written, ".[")]
	}
	if problem, ok := c.d.place([]string{written}, shorten(path)+" "+fmt.Sprintf(format, args...)); ok {
		c.d.problems = append(c.d.problems, problem)
	}
}

func (c podChecker) follows(rule textRule, path, text string) {
	complaint := rule(text)
	c.require(complaint == "", path, "%s", complaint)
}

// readsOwnSecret keeps the patch from the Secrets that the short fields may not name. sorsa's own part of the pod reads some.
func (c podChecker) readsOwnSecret(path, name string) {
	// A list with no merge key is set as a whole.
	list, _, _ := strings.Cut(path, ".envFrom[")
	if c.d.isSet(path) || strings.Contains(path, ".projected.") || c.d.isSet(list+".envFrom") {
		c.follows(ownSecret, path, name)
	}
}

func (c podChecker) passes(path string, errs field.ErrorList) {
	for _, err := range errs {
		c.require(false, path, "is refused by Kubernetes: %s", err.ErrorBody())
	}
}

func (c podChecker) walk(v reflect.Value, path string) {
	if v = reflect.Indirect(v); v.Kind() != reflect.Struct {
		return
	}
	c.check(v.Interface(), path)
	for member, value := range v.Fields() {
		name, options, _ := strings.Cut(member.Tag.Get("json"), ",")
		switch at := strings.TrimSuffix(path+"."+name, "."); {
		case !member.IsExported() || name == "" && !member.Anonymous:
		case value.Kind() == reflect.String:
			// Kubernetes' types mark the optional texts with omitempty, but for the value of a pair.
			isRequired := name != "" && name != "value" && options == ""
			c.require(!isRequired || !value.IsZero(), path, "has no %s: add it", name)
		case value.Kind() == reflect.Slice:
			for i, item := range value.Seq2() {
				c.walk(item, fmt.Sprintf("%s[%v]", at, labelOf(item, member.Tag.Get("patchMergeKey"), i)))
			}
		default:
			c.walk(value, at)
		}
	}
}

// labelOf returns the value of an item's merge key, or else its index.
func labelOf(item reflect.Value, mergeKey string, index reflect.Value) reflect.Value {
	if mergeKey == "" || item.Kind() != reflect.Struct {
		return index
	}
	if key := item.FieldByNameFunc(func(name string) bool { return strings.EqualFold(name, mergeKey) }); key.IsValid() {
		return key
	}
	return index
}

var downwardField = regexp.MustCompile(`^(metadata\.(name|namespace|uid|(labels|annotations)(\['.+'\])?)|spec\.(nodeName|serviceAccountName)|status\.(hostIPs?|podIPs?))$`)

func (c podChecker) check(value any, at string) {
	switch v := value.(type) {
	case metav1.ObjectMeta:
		c.passes(at+".labels", metavalidation.ValidateLabels(v.Labels, nil))
		c.passes(at+".annotations", apivalidation.ValidateAnnotations(v.Annotations, nil))
		for _, key := range slices.Sorted(maps.Keys(v.Annotations)) {
			at := at + ".annotations." + key
			c.require(!isPlatformKey(key) || !c.d.isSet(at), at, "is the platform's, or has its prefix: remove or rename it")
		}
	case corev1.SecretKeySelector, corev1.SecretEnvSource, corev1.SecretProjection:
		c.readsOwnSecret(at+".name", reflect.ValueOf(v).FieldByName("Name").String())
	case metav1.LabelSelector:
		c.passes(at, metavalidation.ValidateLabelSelector(&v, metavalidation.LabelSelectorValidationOptions{}, nil))
	case corev1.PodSpec:
		c.checkSpec(&v, at)
	case corev1.Container:
		c.checkContainer(&v, at)
	case corev1.Volume:
		c.follows(textRules["dnsLabel"], at+".name", v.Name)
	case corev1.VolumeSource, corev1.ProbeHandler, corev1.LifecycleHandler, corev1.EnvVarSource, corev1.EnvFromSource:
		chosen := setPointers(reflect.ValueOf(v))
		c.require(len(chosen) < 2, at, "has %s, and may have one: remove the others, or set them to null", strings.Join(chosen, " and "))
		_, isVolume := v.(corev1.VolumeSource) // one with no source is an emptyDir
		c.require(len(chosen) > 0 || isVolume, at, "does not say what it does or where it comes from: complete it")
	case corev1.SecretVolumeSource:
		c.readsOwnSecret(at+".secretName", v.SecretName)
	case corev1.EnvVar:
		c.require(v.Value == "" || v.ValueFrom == nil, at, "has both value and valueFrom: keep one")
	case corev1.ObjectFieldSelector:
		c.require(downwardField.MatchString(v.FieldPath), at+".fieldPath", "cannot be %s: write a field such as metadata.name or status.podIP", quote(v.FieldPath))
	case corev1.VolumeMount:
		c.require(slices.ContainsFunc(c.pod.Spec.Volumes, func(volume corev1.Volume) bool { return volume.Name == v.Name }),
			at+".name", "is %s, and the pod has no such volume: add it under pod.spec.volumes", quote(v.Name))
		c.require(!path.IsAbs(v.SubPath) && !slices.Contains(strings.Split(v.SubPath, "/"), ".."), at+".subPath", "must stay inside the volume: write a relative path with no ..")
	case corev1.ResourceRequirements:
		for name, complaint := range judgeResources(v) {
			c.require(false, at, "has %s, which %s", name, complaint)
		}
	case corev1.Toleration:
		c.require(v.Key != "" || v.Operator == corev1.TolerationOpExists, at, "has no key: add one, or write operator: Exists")
		c.require(v.Value == "" || v.Operator != corev1.TolerationOpExists, at, "has a value, which the operator Exists does not take: remove one of them")
		c.require(v.TolerationSeconds == nil || v.Effect == corev1.TaintEffectNoExecute, at, "has tolerationSeconds: write effect: NoExecute, or remove it")
	case corev1.NodeSelectorRequirement:
		takesValues := v.Operator != corev1.NodeSelectorOpExists && v.Operator != corev1.NodeSelectorOpDoesNotExist
		c.require(takesValues == (len(v.Values) > 0), at, "has the operator %s and %d values: only Exists and DoesNotExist take none", v.Operator, len(v.Values))
	case corev1.PreferredSchedulingTerm:
		c.require(v.Weight >= 1 && v.Weight <= 100, at, "needs a weight from 1 to 100")
	case corev1.WeightedPodAffinityTerm:
		c.require(v.Weight >= 1 && v.Weight <= 100, at, "needs a weight from 1 to 100")
	case corev1.TopologySpreadConstraint:
		c.require(v.MaxSkew > 0, at, "needs a maxSkew of 1 or more")
	case intstr.IntOrString:
		isPort := v.Type == intstr.Int && v.IntVal > 0 || len(validation.IsValidPortName(v.StrVal)) == 0
		c.require(isPort, at, "must be a number without quotes, or the name of one of the container's ports")
	}
}

// setPointers names the members of a struct that are pointers and not nil.
func setPointers(v reflect.Value) (names []string) {
	for member, value := range v.Fields() {
		if value.Kind() == reflect.Pointer && !value.IsNil() {
			name, _, _ := strings.Cut(member.Tag.Get("json"), ",")
			names = append(names, name)
		}
	}
	return names
}

func (c podChecker) checkSpec(spec *corev1.PodSpec, at string) {
	c.passes(at+".nodeSelector", metavalidation.ValidateLabels(spec.NodeSelector, nil))
	scheduled := c.d.service.Scheduled()
	c.require(scheduled || spec.RestartPolicy == corev1.RestartPolicyAlways, at+".restartPolicy", "must be Always for a service with no schedule: remove it")
	c.require(!scheduled || spec.RestartPolicy != corev1.RestartPolicyAlways, at+".restartPolicy", "cannot be Always for a service with a schedule: write Never or OnFailure")
	c.require(scheduled || spec.ActiveDeadlineSeconds == nil, at+".activeDeadlineSeconds", "is only for a service with a schedule: remove it")
	c.require(len(spec.EphemeralContainers) == 0, at+".ephemeralContainers", "cannot be in a template: remove it")
	c.require(spec.DNSPolicy != corev1.DNSNone || spec.DNSConfig != nil && len(spec.DNSConfig.Nameservers) > 0, at+".dnsPolicy", "is None: add dnsConfig.nameservers")
	for _, step := range spec.InitContainers {
		at := at + ".initContainers[" + step.Name + "]"
		c.require(!slices.ContainsFunc(spec.Containers, func(other corev1.Container) bool { return other.Name == step.Name }), at, "has the name of a container: choose another")
		isSidecar := ptr.Deref(step.RestartPolicy, "") == corev1.ContainerRestartPolicyAlways
		isWatched := step.ReadinessProbe != nil || step.LivenessProbe != nil || step.StartupProbe != nil || step.Lifecycle != nil
		c.require(isSidecar || !isWatched, at, "has a probe or a lifecycle, as only a sidecar may: remove it, or write restartPolicy: Always")
	}
}

func (c podChecker) checkContainer(container *corev1.Container, at string) {
	c.follows(textRules["dnsLabel"], at+".name", container.Name)
	c.follows(image, at+".image", container.Image)
	names := map[string]bool{}
	for _, port := range container.Ports {
		at := fmt.Sprintf("%s.ports[%d].name", at, port.ContainerPort)
		c.require(port.Name == "" || len(validation.IsValidPortName(port.Name)) == 0, at, "cannot be %s: use up to 15 lower-case letters, digits and -", quote(port.Name))
		c.require(port.Name == "" || !names[port.Name], at, "is that of another port: choose another")
		names[port.Name] = true
	}
	for name, probe := range map[string]*corev1.Probe{"livenessProbe": container.LivenessProbe, "startupProbe": container.StartupProbe} {
		c.require(probe == nil || probe.SuccessThreshold <= 1, at+"."+name+".successThreshold", "must be 1: remove it")
	}
	if hooks := container.Lifecycle; hooks != nil && hooks.PreStop != nil && hooks.PreStop.Sleep != nil {
		grace := c.pod.Spec.TerminationGracePeriodSeconds
		c.require(grace == nil || hooks.PreStop.Sleep.Seconds <= *grace, at+".lifecycle.preStop", "sleeps for longer than the pod has to stop: raise service.stopTimeout")
	}
	if s := container.SecurityContext; s != nil && ptr.Deref(s.Privileged, false) {
		c.require(ptr.Deref(s.AllowPrivilegeEscalation, true), at+".securityContext", "is privileged, and forbids privilege escalation: keep one")
	}
}

// judgeResources returns what Kubernetes would refuse, by the resource's name.
func judgeResources(r corev1.ResourceRequirements) map[string]string {
	complaints := map[string]string{}
	for _, list := range []corev1.ResourceList{r.Limits, r.Requests} {
		for name, amount := range list {
			request, requested := r.Requests[name]
			limit, limited := r.Limits[name]
			isDevice := strings.Contains(string(name), "/") && !strings.Contains(string(name), corev1.ResourceDefaultNamespacePrefix)
			isExclusive := isDevice || strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix)
			switch {
			case resourceName(string(name)) != "":
				complaints[string(name)] = "is no resource: " + resourceAdvice
			case limited && request.Cmp(limit) > 0:
				complaints[string(name)] = fmt.Sprintf("has a request of %s, above its limit of %s: raise the limit", &request, &limit)
			case isExclusive && requested && (!limited || request.Cmp(limit) != 0):
				complaints[string(name)] = "cannot be shared: give it a limit that equals its request"
			case isDevice && amount.MilliValue()%1000 != 0:
				complaints[string(name)] = "cannot be split: write a whole number"
			}
		}
	}
	return complaints
}
