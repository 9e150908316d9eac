// Package rig runs the built control plane against the test bed, and waits on what it says.
package rig

import (
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
	"github.com/sorsa-gitops/sorsa/internal/api"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// operatedPrefix starts the namespaces that the operator of StartOperator serves.
const operatedPrefix = "run"

// StartCluster starts a cluster with sorsa's shipped RBAC, and its CRD unless others are named.
func StartCluster(t testbed.T, options testbed.ClusterOptions, crds ...string) *testbed.Cluster {
	t.Helper()
	options.Schemes = []func(*runtime.Scheme) error{resource.AddToScheme}
	cluster := testbed.StartCluster(t, options)
	if len(crds) == 0 {
		crds = []string{testbed.Path("manifests/crd")}
	}
	cluster.Install(t, append(crds,
		testbed.Path("manifests/control-plane/namespace.yaml"),
		testbed.Path("manifests/control-plane/rbac.yaml"),
		testbed.Path("manifests/operator/rbac.yaml"))...)
	return cluster
}

// StartOperator runs the built operator under its shipped RBAC. It serves each
// plane made by New, and none made by NewUnoperated.
func StartOperator(t testbed.T, cluster *testbed.Cluster, flags ...string) *testbed.Process {
	t.Helper()
	identity := cluster.ServiceAccount(t, "sorsa-system", "sorsa-operator")
	args := append([]string{"--kubeconfig", identity.Kubeconfig, "--namespace-prefix", operatedPrefix}, flags...)
	return testbed.Start(t, testbed.Binary(t, "sorsa-operator"), args...)
}

// Plane is a control plane with a repository, a Git server and namespaces of its
// own, so that many can share a cluster. Its fields may be changed before Start.
type Plane struct {
	Cluster *testbed.Cluster
	Repo    *testbed.Repo
	Git     *testbed.GitServer
	// Identity has the shipped ClusterRole, and no other right.
	Identity testbed.Identity
	Prefix   string
	DataDir  string
	Address  string
	// Flags follow the usual ones, and so win over them.
	Flags []string

	API     *api.Client
	Process *testbed.Process

	t testbed.T
}

var planes atomic.Int32

// New returns a plane that is not yet started, and whose repository has no commits.
func New(t testbed.T, cluster *testbed.Cluster) *Plane { return newPlane(t, cluster, operatedPrefix) }

// NewUnoperated is New, but no operator reports on its resources unless the test does.
func NewUnoperated(t testbed.T, cluster *testbed.Cluster) *Plane { return newPlane(t, cluster, "idle") }

func newPlane(t testbed.T, cluster *testbed.Cluster, prefix string) *Plane {
	t.Helper()
	repo := testbed.NewRepo(t)
	p := Plane{t: t, Cluster: cluster, Repo: repo, Git: repo.Serve(testbed.GitServerOptions{}), Prefix: fmt.Sprintf("%s-%d", prefix, planes.Add(1))}
	return p.Twin()
}

// Twin returns another instance for the same repository and namespaces, with a journal of its own.
func (p *Plane) Twin() *Plane {
	twin := *p
	twin.Identity, twin.Flags, twin.Process = p.Cluster.NewUser(p.t, "sorsa"), slices.Clone(p.Flags), nil
	twin.DataDir = filepath.Join(p.t.TempDir(), "data")
	twin.ListenOn(testbed.FreeAddress(p.t))
	return &twin
}

// ListenOn sets the host:port at which the plane will serve.
func (p *Plane) ListenOn(address string) {
	var err error
	p.Address = address
	p.API, err = api.NewClient(p.URL(), "")
	testbed.Must(p.t, err)
}

// URL is where the plane serves.
func (p *Plane) URL() string { return "http://" + p.Address }

// Launch starts sorsa run, with any flags for this run only, and does not wait for it.
func (p *Plane) Launch(flags ...string) *testbed.Process {
	p.t.Helper()
	usual := []string{
		"run", "--repo", p.Git.URL, "--data-dir", p.DataDir, "--kubeconfig", p.Identity.Kubeconfig, "--listen", p.Address,
		"--namespace-prefix", p.Prefix, "--interval", "1s", "--failure-grace", "1s",
	}
	p.Process = testbed.Start(p.t, testbed.Binary(p.t, "sorsa"), slices.Concat(usual, p.Flags, flags)...)
	return p.Process
}

// Start launches the plane and waits until it serves.
func (p *Plane) Start(flags ...string) *Plane {
	p.t.Helper()
	p.Launch(flags...).Await(p.t, "sorsa serves", func() error {
		response, err := http.Get(p.URL() + "/healthz")
		if err != nil {
			return err
		}
		return response.Body.Close()
	})
	return p
}

// Push commits and pushes the working copy, prompts a fetch if the plane runs, and returns the commit's SHA.
func (p *Plane) Push(message string) string {
	p.t.Helper()
	sha := p.Repo.CommitAndPush(message)
	if p.Process != nil && p.Process.Running() {
		testbed.Must(p.t, p.API.Sync(p.t.Context()))
	}
	return sha
}

// Deploy writes the descriptor of "project/name", with no database and any more lines of its service block.
func (p *Plane) Deploy(service, image string, more ...string) {
	p.t.Helper()
	p.Repo.Write(File(service), Descriptor(p.key(service).Name, image, more...))
}

// File is where Deploy puts the descriptor of "project/name".
func File(service string) string { return "projects/" + service + ".yaml" }

// Descriptor returns the text of a descriptor that needs no database.
func Descriptor(name, image string, more ...string) string {
	lines := append([]string{"name: " + name + "\nservice:", "image: " + image, "database: none"}, more...)
	return strings.Join(lines, "\n  ") + "\n"
}

// Command runs the built sorsa in the working copy, against this plane, and returns its output and exit code.
func (p *Plane) Command(args ...string) (output string, code int) {
	p.t.Helper()
	cmd := exec.CommandContext(p.t.Context(), testbed.Binary(p.t, "sorsa"), args...)
	cmd.Dir, cmd.Env = p.Repo.Dir, append(testbed.GitEnv(), "SORSA_SERVER="+p.URL())
	out, err := cmd.CombinedOutput()
	if _, exited := errors.AsType[*exec.ExitError](err); !exited {
		testbed.Must(p.t, err)
	}
	return string(out), cmd.ProcessState.ExitCode()
}

// MustCommand is Command for one that should succeed.
func (p *Plane) MustCommand(args ...string) string {
	p.t.Helper()
	output, code := p.Command(args...)
	if code != 0 {
		p.t.Fatalf("sorsa %s exited with %d:\n%s", strings.Join(args, " "), code, output)
	}
	return output
}
