package scaffold

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/sorsa-gitops/sorsa/internal/cli/scaffold/convert"
	"github.com/sorsa-gitops/sorsa/internal/cli/term"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/repo/edit"
	"github.com/sorsa-gitops/sorsa/internal/repo/plan"
	"github.com/sorsa-gitops/sorsa/internal/repo/resolve"
)

func (o *importOptions) fromManifests(cmd *cobra.Command, args []string) error {
	if len(o.projects) != 1 || len(validation.IsDNS1123Label(o.projects[0])) > 0 {
		return term.Usagef("--file needs one --project to write the services to, in lower-case letters, digits and hyphens")
	}
	moreFiles, dir, err := splitArguments(args)
	if err != nil {
		return err
	}
	inputs, err := readInputs(cmd.InOrStdin(), append(o.files, moreFiles...))
	if err != nil {
		return err
	}
	result, err := convert.Manifests(inputs)
	if err != nil {
		return fmt.Errorf("%w; nothing was written", err)
	}
	if len(result.Workloads) == 0 {
		list(cmd, "Left behind:", result.LeftBehind)
		return errors.New("the manifests have no Deployment or CronJob to import; nothing was written")
	}
	d, err := openDraft(dir)
	if err != nil {
		return err
	}
	found, err := o.addWorkloads(d, result.Workloads)
	if err != nil {
		return err
	}
	if err := d.write(); err != nil {
		return err
	}
	say(cmd, "Services found: %d. Files written to %s: %d.", len(result.Workloads), d.dir, len(d.added))
	list(cmd, "Check before you commit:", append(result.Different, found.warnings...))
	list(cmd, "Left behind:", result.LeftBehind)
	list(cmd, "These would not run as the manifests say, so mend them first:", found.changes)
	if len(result.LeftBehind)+len(found.changes) > 0 {
		return term.Failed
	}
	say(cmd, "")
	say(cmd, "Nothing was left behind. Next: read the descriptors, then commit and push.")
	return nil
}

func (o *importOptions) addWorkloads(d *draft, workloads []convert.Workload) (*findings, error) {
	c, err := compose(d, o.environment, o.baseDomain)
	if err != nil {
		return nil, err
	}
	project := o.projects[0]
	services, blocks := make([]imported, len(workloads)), map[manifest.Key]mapping{}
	for i, w := range workloads {
		key := manifest.Key{Project: project, Name: w.Name}
		services[i] = imported{key, normalized(key, w.Service), manifest.State{Paused: w.Paused}}
		if c.wasDescribed(key) {
			continue
		}
		if blocks[key], err = serviceBlock(w.Service); err != nil {
			return nil, err
		}
		c.moveContentToFiles(project, w, blocks[key])
	}
	if err := c.addShared(project, slices.Collect(maps.Values(blocks))); err != nil {
		return nil, err
	}
	for key, block := range blocks {
		descriptor, err := writeYAML(mapping{"name": key.Name, "service": block})
		if err != nil {
			return nil, err
		}
		if err := c.addDescriptor(key, descriptor); err != nil {
			return nil, err
		}
	}
	// Without a list of environments, the manifests may be just one more service of the project.
	if err := c.addEnvironmentFiles(services, c.listsEnvironments()); err != nil {
		return nil, err
	}
	return c.verify(services, func(found *findings, i int, m *manifest.Manifest) { c.compare(found, services[i], m) })
}

// normalized returns a service as the resolver would give it, so that the two can be compared.
// An invalid one comes back as it is: its problems are reported where it is written.
func normalized(key manifest.Key, service manifest.Service) manifest.Service {
	descriptor, err := edit.Descriptor(key.Name, service)
	if err != nil {
		return service
	}
	_, resolution, err := resolved([]resolve.File{plan.Content(descriptorPath(key), descriptor)}, resolve.DefaultEnvironment)
	if err != nil || len(resolution.Services) != 1 || resolution.Services[0].Manifest == nil {
		return service
	}
	return resolution.Services[0].Manifest.Service
}

// compare finds what the folder's earlier files make of an imported service: a descriptor that
// was there already, a project's defaults or a layer.
func (c *composition) compare(found *findings, s imported, m *manifest.Manifest) {
	var fields []string
	for _, difference := range manifest.Diff(&m.Service, &s.service) {
		fields = append(fields, difference.Path)
	}
	if len(fields) > 0 {
		found.change(s.key, "files that were here already, and are never overwritten, give it another %s; `sorsa explain %s` names them",
			strings.Join(fields, ", "), s.key)
	}
	if s.state.Paused && !m.State.Paused {
		found.change(s.key, "it is stopped in the manifests: give it paused: true in %s", resolve.EnvironmentFile(s.key.Project, c.environment))
	}
}

// moveContentToFiles gives each file of a service a place under files/, and has the service block cite it.
func (c *composition) moveContentToFiles(project string, w convert.Workload, block mapping) {
	files, _ := block["files"].(mapping)
	for _, at := range slices.Sorted(maps.Keys(w.Origins)) {
		origin := w.Origins[at]
		content, _ := w.Service.Files[at].Bytes()
		// The resolver ignores names that start with a dot.
		key := strings.TrimLeft(origin.Key, ".")
		if !filepath.IsLocal(origin.ConfigMap) || !filepath.IsLocal(key) {
			continue // such a name would lead out of the folder, so the content stays in the descriptor
		}
		stem := path.Join(resolve.FilesDir, project, origin.ConfigMap)
		name := path.Join(stem, key)
		for n := 2; !c.addOrShare(name, content); n++ {
			name = path.Join(fmt.Sprint(stem, "-", n), path.Base(name))
		}
		file := files[at].(mapping)
		delete(file, "content")
		delete(file, "binary")
		file["from"] = name
	}
}

// addOrShare adds a file unless one of that name exists. It reports whether the name now has that content.
func (d *draft) addOrShare(name string, content []byte) bool {
	if existing, err := os.ReadFile(d.locate(name)); err == nil {
		return bytes.Equal(existing, content)
	}
	if _, ok := d.added[name]; !ok {
		d.added[name] = content
	}
	return bytes.Equal(d.added[name], content)
}

const projectHeader = "# What every service of this project has, unless its own descriptor says otherwise.\n"

// addShared moves what all of a new project's services have in common into its project.yaml.
func (c *composition) addShared(project string, blocks []mapping) (err error) {
	folder := path.Join(resolve.ProjectsDir, project) + "/"
	inFolder := func(file resolve.File) bool { return strings.HasPrefix(file.Path, folder) }
	if len(blocks) < 2 || slices.ContainsFunc(c.existing, inFolder) {
		return nil
	}
	content, err := writeYAML(mapping{"service": takeShared("service", blocks)})
	c.added[resolve.ProjectFile(project)] = append([]byte(projectHeader), content...)
	return err
}
