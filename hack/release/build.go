package main

import (
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

const versionVariable = "github.com/sorsa-gitops/sorsa/internal/version.stamped"

var programs = []string{"sorsa", "sorsa-operator"}

type platform struct{ os, arch string }

func (p platform) String() string { return p.os + "/" + p.arch }

func parsePlatforms(list string) ([]platform, error) {
	var platforms []platform
	for _, pair := range strings.Fields(strings.ReplaceAll(list, ",", " ")) {
		parts := strings.Split(pair, "/")
		if len(parts) != 2 || slices.Contains(parts, "") {
			return nil, fmt.Errorf("platform %q: want os/arch, such as linux/arm64", pair)
		}
		if p := (platform{parts[0], parts[1]}); !slices.Contains(platforms, p) {
			platforms = append(platforms, p)
		}
	}
	if len(platforms) == 0 {
		return nil, fmt.Errorf("platforms %q: name at least one, such as linux/arm64", list)
	}
	return platforms, nil
}

// build compiles both programs, statically, and returns them as files in dir.
func (r release) build(p platform, dir string) (tree, error) {
	fmt.Fprintf(os.Stderr, "building %s for %s\n", r.version, p)
	scratch, err := os.MkdirTemp("", "sorsa-release-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)

	cmd := exec.Command("go", "build", "-trimpath", "-buildvcs=false", "-o", scratch,
		"-ldflags=-s -w -X "+versionVariable+"="+r.version)
	for _, program := range programs {
		cmd.Args = append(cmd.Args, "./cmd/"+program)
	}
	cmd.Dir, cmd.Stderr = r.checkout, os.Stderr
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+p.os, "GOARCH="+p.arch)
	if err := cmd.Run(); err != nil {
		return nil, fmt.Errorf("go build for %s: %w", p, err)
	}
	files := tree{}
	for _, program := range programs {
		if err := files.copy(path.Join(dir, program), filepath.Join(scratch, program), 0o755); err != nil {
			return nil, err
		}
	}
	return files, nil
}
