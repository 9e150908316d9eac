package scaffold

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAnImportWritesOnlyInsideItsFolder(t *testing.T) {
	const manifests = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {template: {spec: {
  containers: [{name: web, image: "web:1", volumeMounts: [{name: v, mountPath: /etc/web}]}],
  volumes: [{name: v, configMap: {name: %[1]q, items: [{key: %[2]q, path: web.ini}]}}]}}}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: %[1]q}, data: {%[2]q: size=1}}
`
	for configMap, key := range map[string]string{"../../..": "stray", "web": "a/../../../../../stray"} {
		outer := t.TempDir()
		cmd := importCommand()
		cmd.SetArgs([]string{"--file", "-", "--project", "shop", filepath.Join(outer, "deploy")})
		cmd.SetIn(strings.NewReader(fmt.Sprintf(manifests, configMap, key)))
		cmd.SetOut(io.Discard)
		if err := cmd.Execute(); err != nil {
			t.Errorf("the key %s of %s: %v", key, configMap, err)
		}
		if entries, _ := os.ReadDir(outer); len(entries) != 1 {
			t.Errorf("the key %s of %s: the outer folder holds %v", key, configMap, entries)
		}
		if descriptor, _ := os.ReadFile(filepath.Join(outer, "deploy", "projects", "shop", "web.yaml")); !strings.Contains(string(descriptor), "size=1") {
			t.Errorf("the key %s of %s: the descriptor lacks its content:\n%s", key, configMap, descriptor)
		}
	}
}
