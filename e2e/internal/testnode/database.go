package testnode

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
	"github.com/sorsa-gitops/sorsa/internal/testenv"
)

const cloudNativePGVersion = "1.30.2"

// The image is the same for CloudNativePG's operator and for the databases that it starts.
const cloudNativePGConfig = `
apiVersion: v1
kind: Namespace
metadata: {name: cnpg-system}
---
apiVersion: v1
kind: ConfigMap
metadata: {namespace: cnpg-system, name: cnpg-controller-manager-config}
data: {POSTGRES_IMAGE_NAME: "$IMAGE"}
`

// A new Cluster that is only tried out shows whether the webhooks answer.
const trialCluster = `
apiVersion: postgresql.cnpg.io/v1
kind: Cluster
metadata: {namespace: cnpg-system, name: trial}
spec: {instances: 1, storage: {size: 1Gi}}
`

// InstallCloudNativePG installs CloudNativePG from its own release manifest, and
// returns when it takes Clusters. It stays for as long as the node does.
func (n *Node) InstallCloudNativePG(t *testing.T) {
	t.Helper()
	image := n.loadPostgreSQL(t)
	release, err := os.ReadFile(filepath.Join(testbed.CloudNativePGSource(t), "releases", "cnpg-"+cloudNativePGVersion+".yaml"))
	testbed.Must(t, err)
	n.Apply(t, strings.NewReplacer(
		"$IMAGE", image,
		"ghcr.io/cloudnative-pg/cloudnative-pg:"+cloudNativePGVersion, image,
		"imagePullPolicy: Always", "imagePullPolicy: IfNotPresent",
		// With a tenth of a core it is slow to make each Cluster's keys.
		"limits:\n            cpu: 100m\n", "limits:\n",
	).Replace(cloudNativePGConfig+"---\n"+string(release)))
	n.Kubectl(t, "--namespace=cnpg-system", "rollout", "status", "deployment", "--timeout="+testbed.Patience.String())
	testbed.Eventually(t, "CloudNativePG's webhooks", func() error {
		trial := n.kubectl("create", "--dry-run=server", "--filename=-")
		trial.Stdin = strings.NewReader(trialCluster)
		return trial.Run()
	})
}

// PSQL returns what an image needs to run /bin/psql.
func PSQL(t *testing.T) Files {
	t.Helper()
	files := Files{}
	files.addProgram(t, "bin/psql", filepath.Join(needPostgreSQL(t), "psql"))
	return files
}

// loadPostgreSQL makes an image of this machine's PostgreSQL and CloudNativePG's
// manager, each at the paths that CloudNativePG's own images have.
func (n *Node) loadPostgreSQL(t *testing.T) (name string) {
	programs := needPostgreSQL(t)
	major := filepath.Base(filepath.Dir(programs))
	manager := "operator/manager_" + runtime.GOARCH
	link := func(target string) *fstest.MapFile {
		return &fstest.MapFile{Data: []byte(target), Mode: fs.ModeSymlink | 0o777}
	}
	files := Files{
		"manager":    link(manager),
		"bin/sh":     link("busybox"),
		"etc/passwd": {Data: []byte("postgres:x:26:26::/var/lib/postgresql:/bin/sh\n"), Mode: 0o644},
	}
	files.addProgram(t, manager, cloudNativePGManager(t))
	for _, program := range []string{
		"initdb", "postgres", "pg_ctl", "pg_controldata", "pg_isready", "pg_dump", "pg_restore", "psql",
	} {
		path := filepath.Join(programs, program)
		files.addProgram(t, path, path)
	}
	for _, pattern := range []string{
		programs + "/../lib/*.so", "/usr/share/postgresql/" + major + "/*", "/usr/share/postgresql/" + major + "/*/*",
		"/usr/share/zoneinfo/UTC", "/usr/share/zoneinfo/Etc/UTC",
	} {
		paths, err := filepath.Glob(filepath.Clean(pattern))
		testbed.Must(t, err)
		for _, path := range paths {
			if info, err := os.Stat(path); err == nil && !info.IsDir() {
				files.add(t, path, path)
			}
		}
	}
	busybox, err := exec.LookPath("busybox")
	testbed.Must(t, err)
	// CloudNativePG reads PostgreSQL's version from the tag.
	name = "registry.example.com/postgresql:" + major
	n.Load(t, Image{Name: name, Program: busybox, Files: files, Env: []string{"PATH=/bin:" + programs}})
	return name
}

func needPostgreSQL(t *testing.T) (programs string) {
	t.Helper()
	if programs = postgreSQLPrograms(); programs == "" {
		testenv.Missing(t, "Debian's postgresql package")
	}
	return programs
}

// postgreSQLPrograms returns the folder in which Debian keeps the server's programs, or "".
func postgreSQLPrograms() string {
	servers, _ := filepath.Glob("/usr/lib/postgresql/*/bin/postgres")
	if len(servers) == 0 {
		return ""
	}
	return filepath.Dir(servers[len(servers)-1])
}

func cloudNativePGManager(t testbed.T) string {
	return testbed.ModuleBinary(t, "cloudnativepg", "github.com/cloudnative-pg/cloudnative-pg/cmd/manager",
		"CloudNativePG (the first build takes a few minutes)")
}
