package scaffold

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/projection"
	"github.com/sorsa-gitops/sorsa/internal/repo/edit"
	"github.com/sorsa-gitops/sorsa/internal/repo/edit/splice"
	"github.com/sorsa-gitops/sorsa/internal/repo/resolve"
)

// assumedProtocol is the one that every platform of this major version runs.
const assumedProtocol = "1.0"

// A recovery turns an inventory into files.
type recovery struct {
	*draft
	*inventory
	environment string

	unrecovered []string
	// described holds the services that the folder had before.
	described []manifest.Key
	// entries holds, by project, the environment files that are new.
	entries map[string]*splice.File
}

func resolved(files []resolve.File, environment string) (*resolve.Resolver, manifest.Resolution, error) {
	resolver := resolve.New(environment)
	resolution, err := resolver.Apply(files)
	return resolver, resolution, err
}

func (r *recovery) compose(baseDomain string) error {
	listed := r.environment != resolve.DefaultEnvironment
	if len(r.existing) == 0 {
		if err := r.addRoot(map[bool][]string{true: {r.environment}}[listed], baseDomain); err != nil {
			return err
		}
	}
	resolver, resolution, err := resolved(r.files(), r.environment)
	if err != nil {
		return err
	}
	if problems := resolution.Problems(); len(problems) > 0 {
		return fmt.Errorf("%s; nothing was written", problems[0])
	}
	r.described, r.entries = resolver.Declared(), map[string]*splice.File{}
	for _, f := range r.services {
		if err := r.addDescriptor(f); err != nil {
			return err
		}
	}
	if err := r.openEnvironmentFiles(); err != nil {
		return err
	}
	if err := r.addEntries(); err != nil {
		return err
	}
	for project, file := range r.entries {
		name := environmentPath(project, r.environment)
		if r.added[name] = file.Bytes(); file.Documents() == 0 && !listed {
			delete(r.added, name)
		}
	}
	return nil
}

func (r *recovery) wasDescribed(key manifest.Key) bool {
	_, ok := slices.BinarySearchFunc(r.described, key, manifest.Key.Compare)
	return ok
}

func (r *recovery) addDescriptor(f found) (err error) {
	if r.wasDescribed(f.key) {
		return nil
	}
	name, service := descriptorPath(f.key), projection.Recover(&f.live.Spec)
	if r.has(name) {
		return fmt.Errorf("%s describes something other than %s, and is never overwritten: move it; nothing was written", r.locate(name), f.key)
	}
	if service.Hosting == manifest.HostingProcess || service.Hosting == manifest.HostingWasm {
		service.Protocol = assumedProtocol
		r.unrecovered = append(r.unrecovered, fmt.Sprintf("%s: its protocol, which is written as %s; put the real one in %s", f.key, assumedProtocol, name))
	}
	r.added[name], err = edit.Descriptor(f.key.Name, service)
	return err
}

// openEnvironmentFiles starts a file for each project that has none for this environment.
func (r *recovery) openEnvironmentFiles() error {
	resolver, _, err := resolved(r.files(), r.environment)
	for i := 0; i < len(r.services) && err == nil; i++ {
		key := r.services[i].key
		explanation, _ := resolver.Explain(key)
		if name := explanation.EnvironmentFile; name != "" && r.entries[key.Project] == nil && !r.has(name) {
			r.added[name] = []byte(environmentHeader)
			r.entries[key.Project], err = splice.Open(name, r.added[name])
		}
	}
	return err
}

// addEntries writes what the descriptors leave unsaid, or say differently.
func (r *recovery) addEntries() error {
	resolver, _, err := resolved(r.files(), r.environment)
	if err != nil {
		return err
	}
	running := map[manifest.Key]bool{}
	for _, f := range r.services {
		running[f.key] = true
		explanation, _ := resolver.Explain(f.key)
		if file := r.entries[f.key.Project]; file != nil {
			if err := r.addEntry(file, f, explanation.Manifest); err != nil {
				return err
			}
		}
	}
	for _, key := range r.described {
		if file := r.entries[key.Project]; file != nil && !running[key] {
			if err := file.Set(0, splice.Keys("services", key.Name, "enabled"), "false"); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *recovery) addEntry(file *splice.File, f found, described *manifest.Manifest) (err error) {
	set := func(path []splice.Step, value string) {
		if err == nil {
			err = file.Set(0, append(splice.Keys("services", f.key.Name), path...), value)
		}
	}
	if f.live.Spec.Exposed {
		set(splice.Keys("exposed"), "true")
	}
	if f.paused() {
		set(splice.Keys("paused"), "true")
		r.unrecovered = append(r.unrecovered, fmt.Sprintf("%s: whether it is paused or its organization is suspended; it is written as paused", f.key))
	}
	if described == nil {
		return err
	}
	live := projection.Recover(&f.live.Spec)
	for _, difference := range manifest.Diff(&described.Service, &live) {
		// An environment file cannot take a value away. The check names what that leaves.
		if difference.New != "" && !strings.HasSuffix(difference.Path, "autoRollback") {
			set(edit.Field(difference.Path, &live))
		}
	}
	return err
}

// paused leaves out a pause that only an emergency override asks for.
func (f found) paused() bool {
	return f.live.Spec.Paused && f.live.Annotations[projection.AnnotationPausedByOverride] == ""
}
