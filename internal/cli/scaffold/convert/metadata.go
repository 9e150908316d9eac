package convert

import (
	"maps"
	"regexp"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// bookkeeping matches the labels and annotations in which Helm, kubectl and Kubernetes keep their own records.
var bookkeeping = regexp.MustCompile(`^((meta\.)?helm\.sh/|checksum/|deployment\.kubernetes\.io/revision$|` +
	`kubectl\.kubernetes\.io/(last-applied-configuration|restartedAt)$|app\.kubernetes\.io/managed-by$)`)

// takeMetadata gathers the labels and annotations. A service has one set of each, for all its objects.
func (w *workload) takeMetadata() {
	metas := []*metav1.ObjectMeta{&w.pod.ObjectMeta, metaOf(w.source)}
	if cron, ok := w.source.content.(*batchv1.CronJob); ok {
		metas = append(metas, &cron.Spec.JobTemplate.ObjectMeta)
	}
	w.pod.Name = "" // Kubernetes ignores it
	if name, ok := w.pod.Annotations[defaultContainerAnnotation]; ok && name == w.main.Name {
		w.pod.Annotations[defaultContainerAnnotation] = w.Name
	}
	for _, meta := range metas {
		w.takeLabels(meta)
		w.takeEntries(&w.Service.Annotations, meta.Annotations)
	}
	if w.address != nil {
		w.takeLabels(&w.address.value.ObjectMeta)
	}
	if old, ok := w.podLabels[resource.LabelName]; ok && old != w.Name {
		w.note("the label %s is now the service's name, and was %s: change what selects pods by it, such as a NetworkPolicy", resource.LabelName, old)
		w.renameInSelectors(old)
	}
}

func (w *workload) takeLabels(meta *metav1.ObjectMeta) {
	delete(meta.Labels, resource.LabelName)
	w.takeEntries(&w.Service.Labels, meta.Labels)
}

// takeEntries moves entries between maps. One that is there already with another value stays behind.
func (w *workload) takeEntries(to *map[string]string, from map[string]string) {
	maps.DeleteFunc(from, func(key, value string) bool {
		if bookkeeping.MatchString(key) {
			w.note("the labels and annotations in which Helm and kubectl keep their own records, such as helm.sh/chart and checksum/config, are left out")
			return true
		}
		if existing, ok := (*to)[key]; ok {
			return existing == value
		}
		if *to == nil {
			*to = map[string]string{}
		}
		(*to)[key] = value
		return true
	})
}

// renameInSelectors keeps the rules by which the pods spread or gather pointed at those same pods.
func (w *workload) renameInSelectors(old string) {
	for _, selector := range placementSelectors(&w.pod.Spec) {
		if selector == nil || !w.isSelectedBy(selector) {
			continue
		}
		if selector.MatchLabels[resource.LabelName] == old {
			selector.MatchLabels[resource.LabelName] = w.Name
		}
		for _, rule := range selector.MatchExpressions {
			if i := slices.Index(rule.Values, old); rule.Key == resource.LabelName && i >= 0 {
				rule.Values[i] = w.Name
			}
		}
	}
}

func placementSelectors(pod *corev1.PodSpec) (selectors []*metav1.LabelSelector) {
	for _, constraint := range pod.TopologySpreadConstraints {
		selectors = append(selectors, constraint.LabelSelector)
	}
	if pod.Affinity == nil {
		return selectors
	}
	for _, rules := range []*corev1.PodAffinity{pod.Affinity.PodAffinity, (*corev1.PodAffinity)(pod.Affinity.PodAntiAffinity)} {
		if rules == nil {
			continue
		}
		for _, term := range rules.RequiredDuringSchedulingIgnoredDuringExecution {
			selectors = append(selectors, term.LabelSelector)
		}
		for _, weighted := range rules.PreferredDuringSchedulingIgnoredDuringExecution {
			selectors = append(selectors, weighted.PodAffinityTerm.LabelSelector)
		}
	}
	return selectors
}

// takeAccount carries the pod's ServiceAccount over to the one that sorsa makes, which has the service's name.
func (w *workload) takeAccount() {
	pod := &w.pod.Spec
	name := take(&pod.ServiceAccountName)
	if old := take(&pod.DeprecatedServiceAccount); name == "" {
		name = old
	}
	switch account := named[corev1.ServiceAccount](w, name); {
	case account != nil:
		account.used = true
		w.copyAccount(account.value)
		if name != w.Name {
			w.note("runs under an account with the service's name, not %s: give it that one's rights", name)
		}
	case name != "" && name != "default":
		w.source.lose("serviceAccountName: %s; the service runs under a new account named %s, so give that the same rights", name, w.Name)
	}
	if secrets := pod.ImagePullSecrets; len(secrets) == 1 {
		w.Service.ImagePullSecret = take(&pod.ImagePullSecrets)[0].Name
	}
}

// copyAccount clears nothing, since several workloads can share an account. dropShared does that at the end.
func (w *workload) copyAccount(account *corev1.ServiceAccount) {
	var annotations map[string]string
	if w.takeEntries(&annotations, maps.Clone(account.Annotations)); annotations != nil {
		w.Service.ServiceAccount = &resource.ServiceAccount{Annotations: annotations}
	}
	pod := &w.pod.Spec
	if pod.AutomountServiceAccountToken == nil {
		pod.AutomountServiceAccountToken = account.AutomountServiceAccountToken
	}
	if len(pod.ImagePullSecrets) == 0 {
		pod.ImagePullSecrets = account.ImagePullSecrets
	}
}

func metaOf(o *object) *metav1.ObjectMeta {
	return o.content.(metav1.ObjectMetaAccessor).GetObjectMeta().(*metav1.ObjectMeta)
}
