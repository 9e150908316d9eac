package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/validate"
)

// smallCheckout has the real version package, and programs that only print the
// version: the real ones take minutes to compile, and the node tests run them.
func smallCheckout(t *testing.T) string {
	const module = "github.com/sorsa-gitops/sorsa"
	program := &fstest.MapFile{Data: []byte(`package main; import "` + module + `/internal/version"; func main() { print(version.String()) }`)}
	dir := t.TempDir()
	check(t, os.CopyFS(dir, fstest.MapFS{
		"go.mod":                     {Data: []byte("module " + module + "\ngo 1.26.0\n")},
		"LICENSE":                    {Data: []byte("the licence")},
		"cmd/sorsa/main.go":          program,
		"cmd/sorsa-operator/main.go": program,
	}))
	check(t, os.CopyFS(filepath.Join(dir, "internal/version"), os.DirFS("../../internal/version")))
	return dir
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path ...string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	check(t, err)
	return data
}

func untar(t *testing.T, archive io.Reader) tree {
	t.Helper()
	files := tree{}
	for r := tar.NewReader(archive); ; {
		header, err := r.Next()
		if errors.Is(err, io.EOF) {
			return files
		}
		check(t, err)
		data, err := io.ReadAll(r)
		check(t, err)
		files[strings.TrimSuffix(header.Name, "/")] = entry{data: data, mode: header.Mode}
	}
}

func TestDistHasStampedProgramsAndChecksums(t *testing.T) {
	dir := t.TempDir()
	check(t, run(smallCheckout(t), []string{"dist", "--version=v1.2.3", "--output", dir, "--platforms", runtime.GOOS + "/" + runtime.GOARCH}))
	file := fmt.Sprintf("sorsa_v1.2.3_%s_%s.tar.gz", runtime.GOOS, runtime.GOARCH)
	archive := read(t, dir, file)
	if got, want := string(read(t, dir, "checksums.txt")), fmt.Sprintf("%x  %s\n", sha256.Sum256(archive), file); got != want {
		t.Errorf("got checksums %q, want %q", got, want)
	}

	unzipped, err := gzip.NewReader(bytes.NewReader(archive))
	check(t, err)
	files := untar(t, unzipped)
	if got := slices.Sorted(maps.Keys(files)); !slices.Equal(got, []string{"LICENSE", "sorsa", "sorsa-operator"}) {
		t.Errorf("the archive holds %v", got)
	}
	program := filepath.Join(dir, "sorsa")
	check(t, os.WriteFile(program, files["sorsa"].data, os.FileMode(files["sorsa"].mode)))
	if got, err := exec.Command(program).CombinedOutput(); string(got) != "v1.2.3" {
		t.Errorf("the program printed %q (%v), want its version", got, err)
	}
}

func TestImageIsReproducibleAndPushedAsWritten(t *testing.T) {
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	tag, err := name.NewTag(server.Listener.Addr().String() + "/sorsa:1")
	check(t, err)
	first, second := filepath.Join(t.TempDir(), "image.tar"), filepath.Join(t.TempDir(), "image.tar")

	check(t, run(smallCheckout(t), []string{"image", "--name", tag.Name(), "--output", first}))
	if _, err := remote.Head(tag); err == nil {
		t.Error("the image was pushed without --push")
	}
	check(t, run(smallCheckout(t), []string{"image", "--name", tag.Name(), "--output", second, "--push"}))
	if !bytes.Equal(read(t, first), read(t, second)) {
		t.Error("two checkouts gave different images")
	}

	pushed, err := remote.Image(tag, remote.WithPlatform(v1.Platform{OS: "linux", Architecture: runtime.GOARCH}))
	check(t, err)
	check(t, validate.Image(pushed))
	written, err := tarball.ImageFromPath(first, &tag)
	check(t, err)
	pushedID, err := pushed.ConfigName()
	check(t, err)
	if writtenID, err := written.ConfigName(); writtenID != pushedID {
		t.Errorf("wrote %s (%v) but pushed %s", writtenID, err, pushedID)
	}
	checkContent(t, pushed)
}

func checkContent(t *testing.T, image v1.Image) {
	config, err := image.ConfigFile()
	check(t, err)
	if config.Config.User != "65532:65532" {
		t.Errorf("the user is %q", config.Config.User)
	}
	files := untar(t, mutate.Extract(image))
	for path, want := range map[string]int64{config.Config.Entrypoint[0]: 0o755, "/usr/local/bin/sorsa-operator": 0o755, "/tmp": 0o1777} {
		if got := files[path[1:]].mode; got != want {
			t.Errorf("%s has mode %o, want %o", path, got, want)
		}
	}
	if !x509.NewCertPool().AppendCertsFromPEM(files["etc/ssl/certs/ca-certificates.crt"].data) {
		t.Error("there are no certificate authorities")
	}
	if _, err := time.LoadLocationFromTZData("", files["usr/share/zoneinfo/Europe/Helsinki"].data); err != nil {
		t.Errorf("Europe/Helsinki: %v", err)
	}
}

func TestBadArgumentsAreRefusedBeforeBuilding(t *testing.T) {
	for args, want := range map[string]string{
		"dist --platforms=linux":                               "want os/arch",
		"dist --platforms=,":                                   "at least one",
		"dist --version=1/2":                                   "use only letters",
		"image --name=sorsa:1":                                 "want registry/repository:tag",
		"image --name=registry.example.com/sorsa":              "want registry/repository:tag",
		"image --name=localhost/a1:1 --platforms=darwin/arm64": "images are for linux",
	} {
		err := run(t.TempDir(), append(strings.Fields(args), "--output", t.TempDir()))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", args, err, want)
		}
	}
}
