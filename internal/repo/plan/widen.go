package plan

import (
	"bytes"
	"slices"
	"strings"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/repo/document"
	"github.com/sorsa-gitops/sorsa/internal/repo/resolve"
)

// A plan starts from the projects that the change touches, and those that they need. Another project matters too
// if it needs a service that changes, names a deleted one in its env, or asks for a hostname that the change is about.

// A lack says which of the projects that were left out may alter a plan.
type lack struct {
	everything bool
	// words are those of which a file must hold one to matter.
	words []string
}

// maxWords bounds a search, since reading every project costs less than searching it for more.
const maxWords = 64

func (c *computation) noteLack(l *lack) {
	if len(c.part.skipped) > 0 {
		l.everything, l.words = l.everything || c.needsEveryProject(), append(l.words, c.wordsThatMatter()...)
	}
}

// paths returns the files whose projects must be loaded as well, or nothing if the part is enough.
func (l lack) paths(base Tree, part Part) ([]string, error) {
	words := slices.Compact(slices.Sorted(slices.Values(l.words)))
	if l.everything || len(words) > maxWords {
		return []string{resolve.RootFile}, nil
	}
	paths, err := search(base, words)
	return slices.DeleteFunc(paths, func(name string) bool {
		project := resolve.ProjectAt(name)
		return project != "" && !part.skipped.Has(project)
	}), err
}

func (c *computation) needsEveryProject() bool {
	// A fault that names no project can come from any of them, or be an effect of their absence.
	if slices.ContainsFunc(slices.Concat(c.base.Faults, c.head.Faults), func(fault manifest.FileFault) bool { return fault.Project == "" }) {
		return true
	}
	// A hostname under the base domain may be the own hostname of a service in any project.
	// Without a manifest on both sides, the hostnames are not all known here.
	mayCollide := func(m *manifest.Manifest) bool {
		return m == nil || slices.ContainsFunc(m.State.Hostnames, func(name string) bool { return strings.HasSuffix(name, "."+c.head.Settings.BaseDomain) })
	}
	return c.head.Settings.BaseDomain != "" && slices.ContainsFunc(c.head.Services, func(after manifest.Outcome) bool {
		return c.claimants[after.Key] && (mayCollide(after.Manifest) || mayCollide(manifestOf(c.base, after.Key)))
	})
}

// wordsThatMatter returns words of which a file in another project must hold one to alter the plan.
func (c *computation) wordsThatMatter() []string {
	isExposed := func(m *manifest.Manifest) bool { return m != nil && m.State.Exposed }
	var words []string
	for _, after := range c.head.Services {
		before := manifestOf(c.base, after.Key)
		if before != nil && after.Manifest == nil && after.Fault == nil {
			// From another project, a service is reached only by a name that has more after it.
			words = append(words, after.Key.Name+".", manifest.HostLabel(after.Key))
		}
		// Dependents hold a deletion, are told of a need that comes or goes, and decide the order of waves.
		if (before == nil) != (after.Manifest == nil) || len(c.head.Settings.Release.Waves) > 0 && len(c.head.Services) > 1 {
			words = append(words, after.Key.Project+"/")
		}
		if c.claimants[after.Key] {
			words = append(words, "hostnames")
		}
		if c.head.Settings.BaseDomain != "" && isExposed(before) != isExposed(after.Manifest) {
			words = append(words, manifest.HostLabel(after.Key))
		}
	}
	return words
}

// search returns the paths of the descriptors, environment files and layers that may hold one of the words.
// That costs far less than parsing them.
func search(tree Tree, words []string) (paths []string, err error) {
	if len(words) == 0 {
		return nil, nil
	}
	files, err := tree.Files(func(dir string) bool {
		return resolve.Descend(dir) && !strings.HasPrefix(dir+"/", resolve.FilesDir+"/")
	})
	if err != nil {
		return nil, err
	}
	// UTF-16 has zero bytes, and an escape can spell any word. Some JSON writers escape every slash.
	words = append(words, "\x00", `\u00`, `\U00`, `\x`, `\/`)
	for _, file := range files {
		if file.Kind != resolve.Regular || file.Size > document.MaxSize || !strings.Contains(file.Path, "/") {
			continue
		}
		data, err := file.Read()
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(words, func(word string) bool { return bytes.Contains(data, []byte(word)) }) {
			paths = append(paths, file.Path)
		}
	}
	return paths, nil
}
