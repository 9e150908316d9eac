// Command release builds sorsa's container image and release archives, with no
// Docker and no base image. The same source, version and Go release give the
// same bytes. It is a module of its own so that the product does not depend on
// its libraries, and it is run from its folder, by make image and make dist.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
)

// validVersion is what is safe in an image tag, a file name and a linker flag.
var validVersion = regexp.MustCompile(`^\w[\w.-]{0,127}$`)

// release is what both commands need to know.
type release struct {
	checkout  string
	version   string
	platforms []platform
}

func main() {
	if err := run(filepath.Join("..", ".."), os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "release:", err)
		os.Exit(1)
	}
}

func run(checkout string, args []string) error {
	if len(args) == 0 || args[0] != "image" && args[0] != "dist" {
		return errors.New("usage: release image|dist [flags]")
	}
	flags := flag.NewFlagSet(args[0], flag.ExitOnError)
	version := flags.String("version", "dev", "the version that the programs report")
	platforms := flags.String("platforms", "linux/"+runtime.GOARCH, "os/arch pairs, separated by commas or spaces")
	output := flags.String("output", "", "the image's tarball, or the archives' folder (required)")
	var name string
	var push bool
	if args[0] == "image" {
		flags.StringVar(&name, "name", "", "the image's registry/repository:tag (required)")
		flags.BoolVar(&push, "push", false, "also push the image, with the credentials of docker login")
	}
	_ = flags.Parse(args[1:]) // It exits on an error.

	r := release{checkout: checkout, version: *version}
	var err error
	if r.platforms, err = parsePlatforms(*platforms); err != nil {
		return err
	}
	switch {
	case !validVersion.MatchString(r.version):
		return fmt.Errorf("version %q: use only letters, digits, dots, hyphens and underscores", r.version)
	case *output == "":
		return errors.New("--output is required")
	case args[0] == "image":
		return r.image(name, *output, push)
	default:
		return r.dist(*output)
	}
}
