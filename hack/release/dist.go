package main

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
)

// dist writes an archive for each platform, and checksums for sha256sum -c.
func (r release) dist(dir string) error {
	var checksums []byte
	for _, p := range r.platforms {
		archive, err := r.archive(p)
		if err != nil {
			return err
		}
		name := fmt.Sprintf("sorsa_%s_%s_%s.tar.gz", r.version, p.os, p.arch)
		if err := writeFile(filepath.Join(dir, name), archive); err != nil {
			return err
		}
		checksums = fmt.Appendf(checksums, "%x  %s\n", sha256.Sum256(archive), name)
		fmt.Println(filepath.Join(dir, name))
	}
	return writeFile(filepath.Join(dir, "checksums.txt"), checksums)
}

func (r release) archive(p platform) ([]byte, error) {
	files, err := r.build(p, ".")
	if err != nil {
		return nil, err
	}
	if err := files.copy("LICENSE", filepath.Join(r.checkout, "LICENSE"), 0o644); err != nil {
		return nil, err
	}
	archive, err := files.tar()
	if err != nil {
		return nil, err
	}
	var compressed bytes.Buffer
	w := gzip.NewWriter(&compressed)
	_, err = w.Write(archive)
	err = errors.Join(err, w.Close())
	return compressed.Bytes(), err
}
