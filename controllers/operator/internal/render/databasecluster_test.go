package render

import (
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/yaml"
)

func TestTheDatabaseTemplateShapesANewCluster(t *testing.T) {
	const isolation = "'host samerole all all scram-sha-256', 'host all all all reject'"
	for template, want := range map[string]string{
		``: `{instances: 1, enablePDB: false, storage: {size: 1Gi}, postgresql: {pg_hba: [` + isolation + `]}}`,
		"# A comment.\n---\nkind: Cluster\nspec: {instances: 3, storage: {storageClass: fast}, postgresql: {pg_hba: [mine]}, description: in $" + "{NAMESPACE}}": `
			{instances: 3, enablePDB: true, storage: {size: 1Gi, storageClass: fast}, postgresql: {pg_hba: [mine, ` + isolation + `]}, description: in ankka-shop}`,
		`{kind: Cluster, spec: {enablePDB: true, storage: {size: 20Gi}}}`: `
			{instances: 1, enablePDB: true, storage: {size: 20Gi}, postgresql: {pg_hba: [` + isolation + `]}}`,
	} {
		s := cart(t, ``)
		s.Platform.DatabaseTemplate = DatabaseTemplate(template)
		if err := s.Platform.DatabaseTemplate.Check(); err != nil {
			t.Fatal(err)
		}
		cluster, backup := s.ClusterObjects()
		got, err := yaml.Marshal(cluster.Object["spec"])
		if err != nil {
			t.Fatal(err)
		}
		gotJSON, _ := yaml.YAMLToJSON(got)
		wantJSON, _ := yaml.YAMLToJSON([]byte(strings.TrimSpace(want)))
		expect(t, template, string(wantJSON), string(gotJSON))
		expect(t, "the backup", nil, backup)
	}
}

func TestABadDatabaseTemplateSaysWhere(t *testing.T) {
	for template, want := range map[string]string{
		`instances: 3`:                              `document 1 has the kind ""`,
		"kind: Cluster\n---\nkind: Cluster":         `document 2 has the kind "Cluster": write at most one`,
		"kind: Cluster\nspec: {a: 1, a: 2}":         "document 1",
		`{kind: Cluster, spec: {instances: three}}`: ".spec.instances",
		`{kind: Cluster, spec: {storage: 20Gi}}`:    ".spec.storage",
	} {
		if err := DatabaseTemplate(template).Check(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q in it", template, err, want)
		}
	}
}

func TestOlderPodsGetTheRotatedPasswordWhenTheyAreReplaced(t *testing.T) {
	s := cart(t, `init: [{name: migrate, command: [up]}]`)
	s.Platform.Schema = map[string]string{"a.sql": ""}
	keys := func(live *appsv1.Deployment) (keys []string) {
		pod := s.Deployment(Live{Now: noon, Deployment: live}).Spec.Template.Spec
		for _, c := range append(pod.InitContainers, pod.Containers...) {
			for _, v := range c.Env {
				if strings.HasSuffix(v.Name, "PASSWORD") {
					keys = append(keys, c.Name+" "+v.ValueFrom.SecretKeyRef.Key)
				}
			}
		}
		return keys
	}
	current := []string{"ankka-schema password", "migrate password", "cart password"}
	live := s.Deployment(Live{Now: noon})
	expect(t, "new pods", current, keys(nil))
	expect(t, "the same pods again", current, keys(live))

	live.Spec.Template.Spec.InitContainers, live.Spec.Template.Spec.Containers[0].Env = nil, nil
	expect(t, "older pods", []string{"ankka-schema ANKKA_DB_PASSWORD"}, keys(live))
	s.Spec.Restarts++
	expect(t, "older pods, restarted", current, keys(live))
}
