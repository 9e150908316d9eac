package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/sorsa-gitops/sorsa/controllers/operator/internal/render"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// conditionHibernation is true on a Cluster whose instances were stopped on purpose.
const conditionHibernation = "cnpg.io/hibernation"

// DatabaseParts are the live objects with the names of a service's database. One that does not exist is nil.
type DatabaseParts struct {
	Credentials             metav1.Object
	Cluster, Role, Database *unstructured.Unstructured
	// Sibling is the name of another Database in the project's Cluster. It is looked for only if there is no Cluster.
	Sibling string
}

// Missing returns the kind of the first part that does not exist, or "" if all do.
func (p DatabaseParts) Missing() string {
	switch {
	case p.Credentials == nil:
		return "Secret"
	case p.Cluster == nil:
		return render.KindCluster
	case p.Role == nil:
		return render.KindDatabaseRole
	case p.Database == nil:
		return render.KindDatabase
	default:
		return ""
	}
}

// Foreign says which part only shares its name with the service's, or returns "" if none does.
func (p DatabaseParts) Foreign(service render.Service) string {
	const refusal = "%s %s exists and is not this service's, so it is left alone: %s. Delete it, or rename the service"
	if p.Credentials != nil {
		labels := p.Credentials.GetLabels()
		if labels[resource.LabelManagedBy] != resource.ManagedBy || cmp.Or(labels[resource.LabelService], service.Name) != service.Name {
			return fmt.Sprintf(refusal, "Secret", p.Credentials.GetName(), fmt.Sprintf("it lacks the labels %s=%s and %s=%s",
				resource.LabelManagedBy, resource.ManagedBy, resource.LabelService, service.Name))
		}
	}
	role, database := service.DatabaseObjects()
	for _, pair := range [][2]*unstructured.Unstructured{{p.Role, role}, {p.Database, database}} {
		live, want := pair[0], pair[1]
		if live == nil {
			continue
		}
		for _, path := range []string{"spec.cluster.name", "spec.name", "spec.owner", "spec.passwordSecret.name"} {
			if got := textAt(live, path); got != textAt(want, path) {
				return fmt.Sprintf(refusal, live.GetKind(), live.GetName(), fmt.Sprintf("its %s is %q, not %q", path, got, textAt(want, path)))
			}
		}
	}
	return ""
}

// Lost says that the project had a Cluster and now has none, or returns "". The Cluster is
// made before every other part, so any of those is evidence that there was data.
func (p DatabaseParts) Lost() string {
	var evidence string
	switch {
	case p.Cluster != nil:
		return ""
	case p.Database != nil:
		evidence = "Database " + p.Database.GetName()
	case p.Role != nil:
		evidence = "DatabaseRole " + p.Role.GetName()
	case p.Credentials != nil:
		evidence = "Secret " + p.Credentials.GetName()
	case p.Sibling != "":
		evidence = "Database " + p.Sibling
	default:
		return ""
	}
	return fmt.Sprintf("Cluster %s is gone, and %s shows that the project had data, so no empty one is made: "+
		"restore it from a backup, or create it yourself to start empty", render.DatabaseCluster, evidence)
}

// Database says how far CloudNativePG has come with a service's database.
func Database(service render.Service, parts DatabaseParts, now time.Time) *resource.DatabaseStatus {
	status := &resource.DatabaseStatus{Name: service.DatabaseName(), Cluster: render.DatabaseCluster}
	if foreign := parts.Foreign(service); foreign != "" {
		status.Phase, status.Detail = resource.PhaseFailed, oneLine(foreign)
		return status
	}
	status.Recovered = parts.Credentials != nil && service.Inherited(parts.Credentials)
	phase, detail := databasePhase(service, parts, now)
	if phase == resource.PhaseProvisioned && status.Recovered {
		phase = resource.PhaseRecovered
	}
	status.Phase, status.Detail = phase, oneLine(detail)
	return status
}

func databasePhase(service render.Service, parts DatabaseParts, now time.Time) (phase resource.Phase, detail string) {
	if lost := parts.Lost(); lost != "" {
		return resource.PhaseFailed, lost
	}
	if kind := parts.Missing(); kind != "" {
		return resource.PhaseWaiting, "its " + kind + " has not been created"
	}
	// A role and a database stay applied whatever happens to their Cluster later.
	if trouble := clusterTrouble(parts.Cluster); trouble != "" {
		return resource.PhaseWaiting, "Cluster " + render.DatabaseCluster + " " + trouble
	}
	for _, part := range []*unstructured.Unstructured{parts.Role, parts.Database} {
		name := part.GetKind() + " " + part.GetName()
		applied, tried, _ := unstructured.NestedBool(part.Object, "status", "applied")
		// A refusal is normal at first, as when the database is tried before its owner exists.
		began := latest(part.GetCreationTimestamp().Time, parts.Cluster.GetCreationTimestamp().Time)
		switch waiting := joined("CloudNativePG has not applied "+name, textAt(part, "status.message")); {
		case textAt(part, "spec.ensure") == "absent":
			return resource.PhaseFailed, name + " says ensure: absent, which drops it: set that to present"
		case !applied && tried && now.Sub(began) >= service.Deadline():
			return resource.PhaseFailed, waiting
		case !applied:
			return resource.PhaseWaiting, waiting
		}
	}
	return resource.PhaseProvisioned, clusterAdvice(parts.Cluster)
}

// clusterStatus is the part of a Cluster's status that says whether it serves.
type clusterStatus struct {
	Phase       string             `json:"phase"`
	PhaseReason string             `json:"phaseReason"`
	Conditions  []metav1.Condition `json:"conditions"`
}

func clusterTrouble(cluster *unstructured.Unstructured) string {
	var status clusterStatus
	content, _ := cluster.Object["status"].(map[string]any)
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(content, &status); err != nil {
		return "has a status that cannot be read: " + err.Error()
	}
	switch ready := meta.FindStatusCondition(status.Conditions, resource.ConditionReady); {
	case cluster.GetDeletionTimestamp() != nil:
		return "is being deleted"
	case meta.IsStatusConditionTrue(status.Conditions, conditionHibernation):
		return "is hibernating"
	case ready != nil && ready.Status != metav1.ConditionTrue:
		return joined("is not ready", cmp.Or(status.Phase, joined(ready.Reason, ready.Message)), status.PhaseReason)
	default:
		return ""
	}
}

// clusterAdvice names what a Cluster lacks that the operator would have given it. The operator
// has no right to change one, so this is how the owner of an older or a hand-made Cluster finds out.
func clusterAdvice(cluster *unstructured.Unstructured) string {
	var advice []string
	instances, _, _ := unstructured.NestedInt64(cluster.Object, "spec", "instances")
	if budget, _, _ := unstructured.NestedBool(cluster.Object, "spec", "enablePDB"); budget && instances == 1 {
		advice = append(advice, "blocks the draining of its node: set enablePDB to false, or add an instance")
	}
	rules, _, _ := unstructured.NestedStringSlice(cluster.Object, "spec", "postgresql", "pg_hba")
	if !slices.ContainsFunc(rules, func(rule string) bool { return strings.HasSuffix(rule, "reject") }) {
		advice = append(advice, fmt.Sprintf("lets each service connect to the others' databases: end postgresql.pg_hba with %q", render.OwnDatabaseOnly))
	}
	if len(advice) == 0 {
		return ""
	}
	return "Cluster " + render.DatabaseCluster + " " + strings.Join(advice, "; and it ")
}

// textAt returns the string at a path such as spec.name, or "".
func textAt(object *unstructured.Unstructured, path string) string {
	text, _, _ := unstructured.NestedString(object.Object, strings.Split(path, ".")...)
	return text
}

// DatabaseReady tells whether a provisioned database can be used.
func DatabaseReady(database *resource.DatabaseStatus) bool {
	return database.Phase == resource.PhaseProvisioned || database.Phase == resource.PhaseRecovered
}
