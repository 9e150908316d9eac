package render

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// namespaceVariable stands for the project's namespace in a DatabaseTemplate. Every
// project's Cluster has the same name, so their backups need it to stay apart.
const namespaceVariable = "${NAMESPACE}"

// OwnDatabaseOnly are the last rules of a Cluster's pg_hba.conf. They let a role connect
// only to the database that has its name. PostgreSQL lets any role connect to any by default.
var OwnDatabaseOnly = []string{"host samerole all all scram-sha-256", "host all all all reject"}

// DatabaseTemplate is YAML with the Cluster that each project starts with, and perhaps a
// ScheduledBackup for it. Either may be left out, as may any field.
type DatabaseTemplate []byte

// Check returns what is wrong with a template. What CloudNativePG checks is left to it.
func (t DatabaseTemplate) Check() error {
	_, err := t.objects("default")
	return err
}

// objects returns the template's objects by kind. There is always a Cluster, with its defaults set.
func (t DatabaseTemplate) objects(namespace string) (map[string]*unstructured.Unstructured, error) {
	objects := map[string]*unstructured.Unstructured{}
	documents := yaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(bytes.ReplaceAll(t, []byte(namespaceVariable), []byte(namespace)))))
	for n := 1; ; n++ {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			break
		}
		object := &unstructured.Unstructured{}
		if err := errors.Join(err, yaml.UnmarshalStrict(document, &object.Object)); err != nil {
			return nil, fmt.Errorf("document %d: %w", n, err)
		}
		switch kind := object.GetKind(); {
		case len(object.Object) == 0:
		case kind != KindCluster && kind != KindScheduledBackup || objects[kind] != nil:
			return nil, fmt.Errorf("document %d has the kind %q: write at most one Cluster and one ScheduledBackup", n, kind)
		default:
			objects[kind] = object
		}
	}
	if objects[KindCluster] == nil {
		objects[KindCluster] = &unstructured.Unstructured{Object: fields{}}
	}
	err := setClusterDefaults(objects[KindCluster].Object)
	if backup := objects[KindScheduledBackup]; backup != nil {
		err = errors.Join(err, unstructured.SetNestedField(backup.Object, DatabaseCluster, "spec", "cluster", "name"))
	}
	return objects, err
}

func setClusterDefaults(cluster fields) error {
	setDefault := func(value any, path ...string) error {
		if _, found, err := unstructured.NestedFieldNoCopy(cluster, path...); found || err != nil {
			return err
		}
		return unstructured.SetNestedField(cluster, value, path...)
	}
	instances, _, instancesErr := unstructured.NestedInt64(cluster, "spec", "instances")
	rules, _, rulesErr := unstructured.NestedStringSlice(cluster, "spec", "postgresql", "pg_hba")
	return errors.Join(instancesErr, rulesErr,
		setDefault(int64(1), "spec", "instances"),
		setDefault("1Gi", "spec", "storage", "size"),
		// The budget lets the primary go only after a switchover, which one instance can never make.
		setDefault(instances > 1, "spec", "enablePDB"),
		unstructured.SetNestedStringSlice(cluster, append(rules, OwnDatabaseOnly...), "spec", "postgresql", "pg_hba"))
}

// ClusterObjects returns the project's Cluster, and its ScheduledBackup or nil. The
// platform's template must have passed Check.
func (s Service) ClusterObjects() (cluster, backup *unstructured.Unstructured) {
	objects, _ := s.Platform.DatabaseTemplate.objects(s.Namespace)
	labels := map[string]string{resource.LabelManagedBy: resource.ManagedBy, resource.LabelProject: s.Spec.ProjectID}
	for kind, object := range objects {
		s.place(object, kind, DatabaseCluster, overlay(object.GetLabels(), labels))
	}
	return objects[KindCluster], objects[KindScheduledBackup]
}
