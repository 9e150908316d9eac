package render

import (
	"os"
	"path/filepath"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

// The files in testdata/released were rendered by release 7db6b42, and are never rewritten.
// A difference means that upgrading the operator would replace the pods of such a service.
func TestAnUpgradeKeepsEveryPodTemplate(t *testing.T) {
	const (
		env   = `env: [{name: A, value: ""}, {name: B, secretName: s, secretKey: k}, {name: ANTHROPIC_API_KEY, secretName: s, secretKey: a}], `
		steps = `init: [{name: migrate, command: [db, --run], timeout: 30s, retries: 3}, {name: cart, command: [seed]}], `
	)
	for name, fields := range map[string]string{
		"bare": ``,
		"embedded": env + `port: 9000, grpcPort: 9090, cpuMillis: 1000, memoryMiB: 1024, restarts: 2, imagePullSecret: registry,
			autoscaling: {minInstances: 3}, labels: {team: a}, annotations: {note: b}, scaling: {cpuPercent: 60}`,
		"process":       env + steps + `hosting: process, port: 9000, processCpuMillis: 250, processMemoryMiB: 256`,
		"web":           steps + `hosting: web, port: 80, processPort: 3000`,
		"web-probed":    `hosting: web, port: 80, readiness: {path: /up}`,
		"plain-image":   `port: 7626, readiness: {path: /, port: 81}, provisionDatabase: false`,
		"grpc-only":     `grpcPort: 9090, readiness: {}, database: none`,
		"with-a-schema": env + steps + `port: 9000, database: platform`,
	} {
		s := cart(t, fields)
		if name == "with-a-schema" {
			s.Platform.Schema, s.Platform.SchemaImage = map[string]string{"b.sql": "", "a.sql": ""}, "postgres:17"
		}
		file := filepath.Join("testdata", "released", name+".yaml")
		data, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		var want corev1.PodTemplateSpec
		if err := yaml.UnmarshalStrict(data, &want); err != nil {
			t.Fatal(err)
		}
		live := &appsv1.Deployment{Spec: appsv1.DeploymentSpec{Template: *want.DeepCopy()}}
		expect(t, name, want, s.Deployment(Live{Now: noon, Deployment: live}).Spec.Template)
	}
}
