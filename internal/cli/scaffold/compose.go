package scaffold

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/repo/edit"
	"github.com/sorsa-gitops/sorsa/internal/repo/edit/splice"
	"github.com/sorsa-gitops/sorsa/internal/repo/resolve"
)

// An imported is a service as an import found it.
type imported struct {
	key     manifest.Key
	service manifest.Service
	state   manifest.State
}

// A composition adds one environment's services to a draft.
type composition struct {
	*draft
	environment string
	// described holds the services that the folder had before, in key order.
	described []manifest.Key
}

func resolved(files []resolve.File, environment string) (*resolve.Resolver, manifest.Resolution, error) {
	resolver := resolve.New(environment)
	resolution, err := resolver.Apply(files)
	return resolver, resolution, err
}

// compose gives an empty folder its sorsa.yaml, and refuses a folder that has problems already.
func compose(d *draft, environment, baseDomain string) (*composition, error) {
	c := &composition{draft: d, environment: environment}
	if len(d.existing) == 0 {
		var environments []string
		if c.listsEnvironments() {
			environments = []string{environment}
		}
		if err := d.addRoot(environments, baseDomain); err != nil {
			return nil, err
		}
	}
	resolver, resolution, err := resolved(d.files(), environment)
	if err != nil {
		return nil, err
	}
	if problems := resolution.Problems(); len(problems) > 0 {
		return nil, fmt.Errorf("%s; nothing was written", problems[0])
	}
	c.described = resolver.Declared()
	return c, nil
}

func (c *composition) listsEnvironments() bool { return c.environment != resolve.DefaultEnvironment }

func (c *composition) wasDescribed(key manifest.Key) bool {
	_, ok := slices.BinarySearchFunc(c.described, key, manifest.Key.Compare)
	return ok
}

// addDescriptor adds the descriptor of a service that the folder does not describe.
func (c *composition) addDescriptor(key manifest.Key, content []byte) error {
	name := descriptorPath(key)
	if c.has(name) {
		return fmt.Errorf("%s describes something other than %s, and is never overwritten: move it; nothing was written", c.locate(name), key)
	}
	c.added[name] = content
	return nil
}

// addEnvironmentFiles writes the services' state, for each project that has no file for this environment.
// If the services are all that run there, the files also say how they differ from their descriptors,
// and disable the others.
func (c *composition) addEnvironmentFiles(services []imported, all bool) error {
	files, err := c.openEnvironmentFiles(services)
	if err != nil {
		return err
	}
	resolver, _, err := resolved(c.files(), c.environment)
	if err != nil {
		return err
	}
	set := func(key manifest.Key, path []splice.Step, value string) {
		if file := files[key.Project]; file != nil && err == nil {
			err = file.Set(0, append(splice.Keys("services", key.Name), path...), value)
		}
	}
	running := map[manifest.Key]bool{}
	for _, s := range services {
		running[s.key] = true
		if s.state.Exposed {
			set(s.key, splice.Keys("exposed"), "true")
		}
		if s.state.Paused {
			set(s.key, splice.Keys("paused"), "true")
		}
		if len(s.state.Hostnames) > 0 {
			hostnames, _ := json.Marshal(s.state.Hostnames) // a list of strings always encodes
			set(s.key, splice.Keys("hostnames"), string(hostnames))
		}
		explanation, _ := resolver.Explain(s.key)
		if !all || explanation.Manifest == nil || !c.wasDescribed(s.key) {
			continue
		}
		for _, difference := range manifest.Diff(&explanation.Manifest.Service, &s.service) {
			// An environment file cannot take a value away. The import's last check names what that leaves.
			if difference.New != "" && !strings.HasSuffix(difference.Path, "autoRollback") {
				path, value := edit.Field(difference.Path, &s.service)
				set(s.key, path, value)
			}
		}
	}
	for _, key := range c.described {
		if all && !running[key] {
			set(key, splice.Keys("enabled"), "false")
		}
	}
	for project, file := range files {
		name := resolve.EnvironmentFile(project, c.environment)
		if c.added[name] = file.Bytes(); file.Documents() == 0 && !c.listsEnvironments() {
			delete(c.added, name)
		}
	}
	return err
}

// openEnvironmentFiles starts a file for each project that has none for this environment.
func (c *composition) openEnvironmentFiles(services []imported) (map[string]*splice.File, error) {
	files := map[string]*splice.File{}
	resolver, _, err := resolved(c.files(), c.environment)
	for i := 0; i < len(services) && err == nil; i++ {
		key := services[i].key
		explanation, _ := resolver.Explain(key)
		if name := explanation.EnvironmentFile; name != "" && files[key.Project] == nil && !c.has(name) {
			c.added[name] = []byte(environmentHeader)
			files[key.Project], err = splice.Open(name, c.added[name])
		}
	}
	return files, err
}
