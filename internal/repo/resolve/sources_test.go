package resolve

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const mountsApp = "files: {/etc/app.yaml: {from: files/shop/app.yaml}}"

func TestAFileHasOneDigestHoweverItIsWritten(t *testing.T) {
	for content, inline := range map[string][]string{
		"a: ä\r\n":           {`content: "a: ä\r\n"`, "binary: YTogw6QNCg=="},
		"":                   {`content: ""`},
		"\xff\xfe\x00":       {"binary: //4A"},
		"\ufeff<<<<<<< HEAD": {`content: "\ufeff<<<<<<< HEAD"`},
	} {
		m := only(t, resolveTree(t, withContainer(mountsApp).with(tree{"files/shop/app.yaml": content})))
		checkRoundTrip(t, m)
		if data, _ := m.Service.Files["/etc/app.yaml"].Bytes(); string(data) != content {
			t.Errorf("%q arrives as %q", content, data)
		}
		for _, form := range inline {
			if only(t, resolveTree(t, withContainer("files: {/etc/app.yaml: {"+form+"}}"))).Digest != m.Digest {
				t.Errorf("%s has another digest", form)
			}
		}
	}
}

func TestEditingAFileResolvesOnlyItsUsers(t *testing.T) {
	r := New(DefaultEnvironment)
	unused := File{Path: "files/unused.bin", Size: 1, Read: func() ([]byte, error) { return nil, errors.New("it was read") }}
	files := withContainer(mountsApp).with(tree{"files/shop/app.yaml": "1", "files/.later": "x", "projects/shop/web.yaml": "name: web\nservice: {image: web:1}"})
	first, err := r.Apply(append(files.files(), unused))
	if err != nil {
		t.Fatal(err)
	}
	before := r.Stats()
	edited := apply(t, r, tree{"files/shop/app.yaml": "2"})
	if only(t, edited).Digest == first.Services[0].Manifest.Digest || !edited.Touched || r.Stats() != (Stats{before.FilesParsed + 1, before.ServicesResolved + 1}) {
		t.Errorf("got %s, with the work going from %+v to %+v", summary(edited), before, r.Stats())
	}
	if other := apply(t, r, tree{"files/README.md": "text"}); other.Touched || len(other.Services) > 0 {
		t.Errorf("a file that nothing names gives %+v", other)
	}
	if got := only(t, apply(t, r, withContainer("files: {/a: {from: files/.later}}"))).Service.Files["/a"]; got.Content == nil || *got.Content != "x" {
		t.Errorf("a file from an earlier commit reads as %+v", got)
	}
}

func TestAFileThatCannotBeUsedStopsOnlyItsUsers(t *testing.T) {
	const source = "files/shop/app.yaml"
	for want, files := range map[string]tree{
		`there is no file "files/shop/app.yaml"`:   {},
		`"files/shop/app.yaml" is a symbolic link`: {source: symlink},
		`"files/shop" is a submodule`:              {"files/shop": submodule},
		`"files" is a symbolic link`:               {"files": symlink},
		"is a Git LFS pointer":                     {source: "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n"},
		"over the limit of 512 KiB":                {source: strings.Repeat("x", maxServiceSize+1)},
		"keep it under 512 KiB":                    {source: strings.Repeat("\xff", maxServiceSize)},
	} {
		r := New(DefaultEnvironment)
		resolution := apply(t, r, withContainer(mountsApp).with(files).with(tree{"projects/shop/web.yaml": "name: web\nservice: {image: web:1}"}))
		wantProblems(t, problemsIn(resolution), cartFile+":4:11: …"+want)
		if got := summary(resolution); got != "shop/cart:fault shop/web" {
			t.Errorf("%s: got %s", want, got)
		}
		only(t, apply(t, r, tree{"files": gone, "files/shop": gone, source: "mended"}))
	}
}

func TestLayersMergeFilesByPath(t *testing.T) {
	r := New(DefaultEnvironment)
	apply(t, r, withContainer("files: {/a: {from: files/a}, /b: {content: b}}").with(tree{
		"files/a":       "a",
		projectFile:     "service: {files: {/a: {scratch: true}, /tmp: {scratch: true}}}",
		"layers/b.yaml": "precedence: 200\nremove: {files: [/b]}",
	}))
	got, _ := r.Explain(cart)
	if files := got.Manifest.Service.Files; len(files) != 2 || files["/a"].Scratch || !files["/tmp"].Scratch {
		t.Errorf("got %+v", files)
	}
	if a, b := got.Provenance["files./a"], got.Provenance["files./b"]; !strings.HasPrefix(a.Value, "<text, 1 bytes") || a.Displaced[0].Value != "<scratch>" || b.File != "layers/b.yaml" {
		t.Errorf("got %+v and %+v", a, b)
	}
}

func TestValidateReadsFilesFromAFolder(t *testing.T) {
	dir := t.TempDir()
	for name, content := range withContainer("files: {/a: {from: files/.conf/a.md}, /b: {from: files/link}}").with(tree{"files/.conf/a.md": "a"}) {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.Symlink(".conf/a.md", filepath.Join(dir, "files/link")); err != nil {
		t.Fatal(err)
	}
	files, err := ReadDir(dir)
	if err != nil {
		t.Fatal(err)
	}
	report, err := Validate(files, "")
	if err != nil || len(report.Problems) != 1 || !strings.Contains(report.Problems[0].Message, `"files/link" is a symbolic link`) {
		t.Errorf("got %+v, %v", report, err)
	}
}
