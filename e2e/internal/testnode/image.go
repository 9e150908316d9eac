package testnode

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing/fstest"

	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
)

// Busybox is an image that is always loaded. It sleeps, unless a pod gives it a
// command such as [/bin/busybox, sh, -c, ...]. It is also every pod's sandbox.
const Busybox = "registry.example.com/busybox:1"

// Image is a container image of one program, with no shell and no libraries.
type Image struct {
	// Name is a full reference. Its tag must not be latest, which is always pulled.
	Name string
	// Program is the path of a static binary. The image has it in /bin, as its entrypoint.
	Program string
	// Args are its default arguments, and Env its NAME=value defaults.
	Args, Env []string
	// User is a uid. The default is root.
	User string
}

// BuildStatic builds the Go program in a folder for use in an Image.
func BuildStatic(t testbed.T, dir string) (program string) {
	t.Helper()
	program = filepath.Join(t.TempDir(), filepath.Base(dir))
	cmd := exec.CommandContext(t.Context(), "go", "build", "-trimpath", "-o", program)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "CGO_ENABLED=0")
	run(t, cmd)
	return program
}

// LoadProduct builds sorsa's own image, as make image does, and loads it under a name.
func (n *Node) LoadProduct(t testbed.T, name string) {
	t.Helper()
	archive := filepath.Join(t.TempDir(), "image.tar")
	run(t, exec.CommandContext(t.Context(), "go", "-C", testbed.Path("hack/release"), "run", ".",
		"image", "--name="+name, "--output="+archive))
	n.LoadArchive(t, archive)
}

// LoadArchive loads an OCI or Docker tarball, under the name that it carries.
func (n *Node) LoadArchive(t testbed.T, path string) {
	t.Helper()
	run(t, ctr("images", "import", path))
}

// Load makes an image and loads it.
func (n *Node) Load(t testbed.T, image Image) {
	t.Helper()
	program, err := os.ReadFile(image.Program)
	testbed.Must(t, err)
	entrypoint := "bin/" + filepath.Base(image.Program)
	layer := tarOf(t, fstest.MapFS{entrypoint: {Data: program, Mode: 0o755}, "tmp": {Mode: fs.ModeDir | fs.ModeSticky | 0o777}})
	settings, err := json.Marshal(struct {
		Entrypoint, Cmd, Env []string
		User                 string
	}{[]string{"/" + entrypoint}, image.Args, append([]string{"PATH=/bin"}, image.Env...), image.User})
	testbed.Must(t, err)

	cmd := ctr("images", "import", "-")
	cmd.Stdin = bytes.NewReader(tarOf(t, fstest.MapFS{
		"layer.tar":     {Data: layer},
		"manifest.json": {Data: fmt.Appendf(nil, `[{"Config": "config.json", "Layers": ["layer.tar"], "RepoTags": [%q]}]`, image.Name)},
		"config.json": {Data: fmt.Appendf(nil,
			`{"os": "linux", "architecture": %q, "config": %s, "rootfs": {"type": "layers", "diff_ids": ["sha256:%x"]}}`,
			runtime.GOARCH, settings, sha256.Sum256(layer))},
	}))
	run(t, cmd)
}

func (n *Node) loadBusybox(t testbed.T) {
	program, err := exec.LookPath("busybox")
	testbed.Must(t, err)
	n.Load(t, Image{Name: Busybox, Program: program, Args: []string{"sleep", "2147483647"}})
}

func tarOf(t testbed.T, files fs.FS) []byte {
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	testbed.Must(t, w.AddFS(files))
	testbed.Must(t, w.Close())
	return archive.Bytes()
}
