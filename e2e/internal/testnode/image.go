package testnode

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing/fstest"

	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
)

// Busybox is an image that is always loaded. It sleeps, unless a pod gives it a
// command such as [/bin/busybox, sh, -c, ...]. It is also every pod's sandbox.
const Busybox = "registry.example.com/busybox:1"

// Image is a container image of one program. It has no shell and no libraries, unless they are among its files.
type Image struct {
	// Name is a full reference. Its tag must not be latest, which is always pulled.
	Name string
	// Program is the path of a binary. The image has it in /bin, as its entrypoint.
	Program string
	// Files are what else the image holds.
	Files Files
	// Args are its default arguments, and Env its NAME=value defaults.
	Args, Env []string
	// User is a uid. The default is root.
	User string
}

// Files are files of an image, by their paths without the first slash.
type Files fstest.MapFS

// add copies one of this machine's files to a path in the image.
func (f Files) add(t testbed.T, path, source string) {
	content, err := os.ReadFile(source)
	testbed.Must(t, err)
	f[strings.TrimPrefix(path, "/")] = &fstest.MapFile{Data: content, Mode: 0o755}
}

var libraryPath = regexp.MustCompile(`(/\S+) \(0x`)

// addProgram copies one of this machine's programs, and the shared libraries that it needs.
func (f Files) addProgram(t testbed.T, path, source string) {
	f.add(t, path, source)
	// ldd fails on a static program, which needs no library.
	needed, _ := exec.Command("ldd", source).Output()
	for _, library := range libraryPath.FindAllStringSubmatch(string(needed), -1) {
		if f[library[1][1:]] == nil {
			f.add(t, library[1], library[1])
		}
	}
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

// StartRegistry runs an image registry from which the node can pull, and returns its host and port.
func (n *Node) StartRegistry(t testbed.T) (address string) {
	t.Helper()
	program := filepath.Join(t.TempDir(), "registry")
	run(t, exec.CommandContext(t.Context(), "go", "-C", testbed.Path("hack/release"), "build", "-o", program,
		"github.com/google/go-containerregistry/cmd/registry"))
	address = testbed.FreeAddress(t)
	_, port, _ := strings.Cut(address, ":")
	testbed.Start(t, program, "-port", port).AwaitOutput(t, "serving on port")
	return address
}

// Tag gives a loaded image a second name.
func (n *Node) Tag(t testbed.T, image, name string) {
	t.Helper()
	run(t, ctr("images", "tag", image, name))
}

// LoadArchive loads an OCI or Docker tarball, under the name that it carries.
func (n *Node) LoadArchive(t testbed.T, path string) {
	t.Helper()
	run(t, ctr("images", "import", path))
}

// Load makes an image and loads it.
func (n *Node) Load(t testbed.T, image Image) {
	t.Helper()
	entrypoint := "bin/" + filepath.Base(image.Program)
	files := Files{"tmp": {Mode: fs.ModeDir | fs.ModeSticky | 0o777}}
	maps.Copy(files, image.Files)
	files.add(t, entrypoint, image.Program)
	layer := tarOf(t, fstest.MapFS(files))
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
