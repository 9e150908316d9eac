package main

import (
	"archive/tar"
	"bytes"
	"maps"
	"os"
	"path"
	"slices"
	"time"
)

// epoch is the time of everything in a release, so that a rebuild is identical.
var epoch = time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)

// tree is the content of an archive, by slash-separated path.
type tree map[string]entry

type entry struct {
	data  []byte
	mode  int64
	dir   bool
	owner int
}

func plain(data []byte) entry { return entry{data: data, mode: 0o644} }

func (t tree) copy(name, source string, mode int64) error {
	data, err := os.ReadFile(source)
	t[name] = entry{data: data, mode: mode}
	return err
}

// tar archives the tree in order of name, with the folders that it implies.
func (t tree) tar() ([]byte, error) {
	all := tree{}
	for name := range t {
		for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
			all[dir] = entry{dir: true, mode: 0o755}
		}
	}
	maps.Copy(all, t)

	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		e := all[name]
		header := &tar.Header{Name: name, Size: int64(len(e.data)), Mode: e.mode, Uid: e.owner, Gid: e.owner, ModTime: epoch}
		if e.dir {
			header.Name, header.Typeflag = name+"/", tar.TypeDir
		}
		if err := w.WriteHeader(header); err != nil {
			return nil, err
		}
		if _, err := w.Write(e.data); err != nil {
			return nil, err
		}
	}
	err := w.Close()
	return archive.Bytes(), err
}

// writeFile writes a result, and its folder if need be.
func writeFile(name string, data []byte) error {
	if err := os.MkdirAll(path.Dir(name), 0o755); err != nil {
		return err
	}
	return os.WriteFile(name, data, 0o644)
}
