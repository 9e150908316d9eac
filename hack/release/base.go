package main

import (
	"archive/zip"
	"encoding/pem"
	"fmt"
	"io/fs"
	"os/exec"
	"path/filepath"
	"strings"

	"golang.org/x/crypto/x509roots/fallback/bundle"
)

// user is the uid and gid that images without a distribution conventionally use.
const user = 65532

// baseFiles are what a Go program expects of a system. None comes from the
// building machine's own, so that every machine builds the same image.
func (r release) baseFiles() (tree, error) {
	files := tree{
		"etc/passwd":   plain(fmt.Appendf(nil, "root:x:0:0::/:/sbin/nologin\nnonroot:x:%d:%[1]d::/home/nonroot:/sbin/nologin\n", user)),
		"etc/group":    plain(fmt.Appendf(nil, "root:x:0:\nnonroot:x:%d:\n", user)),
		"home/nonroot": {dir: true, mode: 0o700, owner: user},
		"tmp":          {dir: true, mode: 0o1777},

		"etc/ssl/certs/ca-certificates.crt": plain(certificateAuthorities()),
	}
	if err := files.copy("usr/share/doc/sorsa/LICENSE", filepath.Join(r.checkout, "LICENSE"), 0o644); err != nil {
		return nil, err
	}
	if err := addTimeZones(files); err != nil {
		return nil, fmt.Errorf("read Go's time zones: %w", err)
	}
	return files, nil
}

// certificateAuthorities returns Mozilla's roots, less those that it trusts only
// on conditions, which a PEM file cannot state.
func certificateAuthorities() []byte {
	var file []byte
	for root := range bundle.Roots() {
		if root.Constraint == nil {
			file = append(file, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return file
}

func addTimeZones(files tree) error {
	goroot, err := exec.Command("go", "env", "GOROOT").Output()
	if err != nil {
		return err
	}
	zones, err := zip.OpenReader(filepath.Join(strings.TrimSpace(string(goroot)), "lib", "time", "zoneinfo.zip"))
	if err != nil {
		return err
	}
	defer zones.Close()
	for _, zone := range zones.File {
		data, err := fs.ReadFile(zones, zone.Name)
		if err != nil {
			return err
		}
		files["usr/share/zoneinfo/"+zone.Name] = plain(data)
	}
	return nil
}
