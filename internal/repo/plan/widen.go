package plan

import (
	"bytes"
	"slices"
	"strings"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/repo/document"
	"github.com/sorsa-gitops/sorsa/internal/repo/resolve"
)

// A plan starts from the projects that the change touches. Another project matters too if it
// names a deleted service in its env, or asks for a hostname that the change is about.

// morePaths returns the files whose projects must be loaded as well, or nothing if the part is enough.
func (c *computation) morePaths(base Tree) ([]string, error) {
	switch {
	case len(c.part.skipped) == 0:
		return nil, nil
	case c.needsEveryProject():
		return []string{resolve.RootFile}, nil
	case c.searched:
		return nil, nil
	}
	c.searched = true
	return search(base, c.wordsThatMatter())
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
		if c.claimants[after.Key] {
			words = append(words, "hostnames")
		}
		if c.head.Settings.BaseDomain != "" && isExposed(before) != isExposed(after.Manifest) {
			words = append(words, manifest.HostLabel(after.Key))
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(words)))
}

// search returns the paths of the descriptors, environment files and layers that may hold one of the words.
// That costs far less than parsing them.
func search(tree Tree, words []string) (paths []string, err error) {
	if len(words) == 0 {
		return nil, nil
	}
	files, err := tree.Files(func(dir string) bool { return resolve.Descend(dir) && !strings.HasPrefix(dir+"/", filesDir+"/") })
	if err != nil {
		return nil, err
	}
	// UTF-16 has zero bytes, and an escape can spell any word.
	words = append(words, "\x00", `\u00`, `\x`)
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
