// Package scaffold holds the commands that start a deployment repository: from
// nothing, or from what a cluster runs. They only ever add files.
package scaffold

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sorsa-gitops/sorsa/internal/cli/term"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/repo/edit/splice"
	"github.com/sorsa-gitops/sorsa/internal/repo/plan"
	"github.com/sorsa-gitops/sorsa/internal/repo/resolve"
)

// Commands returns init and import.
func Commands() []*cobra.Command { return []*cobra.Command{initCommand(), importCommand()} }

// A draft is a folder's deployment files, and those that are to be added.
type draft struct {
	dir      string
	existing []resolve.File
	added    map[string][]byte
}

func openDraft(args []string) (*draft, error) {
	d := &draft{dir: ".", added: map[string][]byte{}}
	if len(args) > 0 {
		d.dir = args[0]
	}
	var err error
	if d.existing, err = resolve.ReadDir(d.dir); errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return d, err
}

func (d *draft) has(name string) bool { return slices.Contains(plan.Paths(d.existing), name) }

func (d *draft) files() []resolve.File {
	files := slices.Clone(d.existing)
	for name, data := range d.added {
		files = append(files, plan.Content(name, data))
	}
	return files
}

func (d *draft) locate(name string) string { return filepath.Join(d.dir, filepath.FromSlash(name)) }

// write creates the added files: all of them, or none.
func (d *draft) write() error {
	names := slices.Sorted(maps.Keys(d.added))
	for i, name := range names {
		err := create(d.locate(name), d.added[name])
		if err == nil {
			continue
		}
		for _, written := range names[:i] {
			err = errors.Join(err, os.Remove(d.locate(written)))
		}
		return fmt.Errorf("%w; nothing was written, and nothing is ever overwritten", err)
	}
	return nil
}

func create(name string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(name), 0o777); err != nil {
		return err
	}
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err = errors.Join(err, file.Close()); err != nil {
		return errors.Join(err, os.Remove(name))
	}
	return nil
}

func descriptorPath(key manifest.Key) string {
	if key.Name == "project" {
		return path.Join(resolve.ProjectsDir, key.Project, "services", "project.yaml") // project.yaml itself is not a descriptor
	}
	return path.Join(resolve.ProjectsDir, key.Project, key.Name+".yaml")
}

const (
	rootHeader        = "# Settings for the whole repository. `sorsa validate` checks every file.\n"
	environmentHeader = "# What differs in this environment, by service: exposed, paused, enabled, and overrides under service.\n"
)

// addRoot adds sorsa.yaml.
func (d *draft) addRoot(environments []string, baseDomain string) error {
	members := []string{`"version":1`}
	if baseDomain != "" {
		members = append(members, `"platform":{"baseDomain":`+splice.Text(baseDomain)+`}`)
	}
	if len(environments) > 0 {
		listed := make([]string, len(environments))
		for i, name := range environments {
			listed[i] = splice.Text(name) + ":{}"
		}
		members = append(members, `"environments":{`+strings.Join(listed, ",")+`}`)
	}
	data, err := splice.YAML("{" + strings.Join(members, ",") + "}")
	d.added[resolve.RootFile] = append([]byte(rootHeader), data...)
	return err
}

func say(cmd *cobra.Command, format string, args ...any) {
	_, _ = fmt.Fprintln(cmd.OutOrStdout(), term.Plain(fmt.Sprintf(format, args...))) // the files are written either way
}
