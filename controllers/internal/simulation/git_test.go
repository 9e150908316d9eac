package simulation

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sorsa-gitops/sorsa/gitsource"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
)

// damage is what is wrong with a descriptor.
type damage int

const (
	sound damage = iota
	invalid
	unparseable
)

// described is what the author of a commit means by a service.
type described struct {
	image       string
	paused      bool
	restartedAt string
	damage      damage
	folder      string
	needs       manifest.Key
	urgent      string
}

// commit is a whole repository as its author means it. The invariants read this, never the files.
type commit struct {
	sha      string
	parent   *commit
	services map[manifest.Key]described
	consent  string
	halted   bool
	rules    rules
	canaries bool
	// written, if set, is the repository as a transcript gives it.
	written map[string]string
}

const deletionLimit = 1

func (c *commit) files() map[string]string {
	if c == nil {
		return nil
	} else if c.written != nil {
		return maps.Clone(c.written)
	}
	files := map[string]string{"sorsa.yaml": fmt.Sprintf("deletionLimit: %d\nallowDelete: [%s]\n", deletionLimit, c.consent) + c.rules.text()}
	if c.canaries {
		files["layers/canary.yaml"] = canaryLayer
	}
	if c.halted {
		files["sorsa.yaml"] = "deletionLimit: ["
	}
	for _, key := range slices.SortedFunc(maps.Keys(c.services), manifest.Key.Compare) {
		service := c.services[key]
		text := fmt.Sprintf("name: %s\nservice: {image: %q}\n", key.Name, service.image)
		if service.needs != (manifest.Key{}) && service.needs != key {
			text += fmt.Sprintf("release: {needs: [%s]}\n", service.needs)
		}
		switch service.damage {
		case invalid:
			text = strings.Replace(text, "}", ", port: 0}", 1)
		case unparseable:
			text = "{" + text
		}
		files["projects/"+key.Project+"/"+service.folder+key.Name+".yaml"] = text

		environment := "projects/" + key.Project + "/environments/default.yaml"
		if files[environment] == "" {
			files[environment] = "services:\n"
		}
		files[environment] += fmt.Sprintf("  %s: {paused: %t, restartedAt: %q, urgent: %q}\n", key.Name, service.paused, service.restartedAt, service.urgent)
		files["projects/"+key.Project+"/environments/staging.yaml"] = "services: {}\n"
	}
	return files
}

// usable reports whether a commit gives a service a valid descriptor: one that is sound, and whose need is declared and does not lead back to it.
func (c *commit) usable(key manifest.Key) bool {
	service, exists := c.services[key]
	if need := service.needs; need != (manifest.Key{}) && need != key {
		if _, declared := c.services[need]; !declared && !c.unreadableIn(need.Project) {
			return false
		}
		for range keys {
			if c.services[need].damage == unparseable {
				break
			} else if need = c.services[need].needs; need == key {
				return false
			}
		}
	}
	return exists && service.damage == sound && !c.halted
}

// unreadableIn reports whether a project has a file too broken to show which service it describes.
func (c *commit) unreadableIn(project string) bool {
	for key, service := range c.services {
		if key.Project == project && service.damage == unparseable {
			return true
		}
	}
	return c.halted
}

// git is a branch, behind the interface that the recorder uses.
type git struct {
	commits map[string]*commit
	tip     *commit
	down    bool
	// hide makes a file look absent to the recorder.
	hide func(content string) bool
}

func (g *git) Fetch(context.Context) (string, error) {
	if g.down {
		return "", errors.New("down")
	}
	return g.tip.sha, nil
}

func (g *git) Locate(_ context.Context, rev string) (string, error) { return rev, nil }

func (g *git) MergeBase(string, string) (string, error) { return "", gitsource.ErrUnrelated }

func (g *git) Verify(string) (string, error) { return "", gitsource.ErrUnverified }

func (g *git) Commit(sha string) (gitsource.Commit, error) {
	if g.commits[sha] == nil {
		return gitsource.Commit{}, gitsource.ErrUnknownCommit
	}
	return gitsource.Commit{SHA: sha}, nil
}

func (g *git) Between(_ context.Context, from, tip string) ([]string, bool, error) {
	var shas []string
	for c := g.commits[tip]; c != nil; c = c.parent {
		if c.sha == from {
			slices.Reverse(shas)
			return shas, false, nil
		}
		shas = append(shas, c.sha)
	}
	return []string{tip}, true, nil
}

// Changes puts each file's content where its hash would be.
func (g *git) Changes(from, to, _ string, filter gitsource.Filter) ([]gitsource.Change, error) {
	before, after := g.visible(from), g.visible(to)
	var changes []gitsource.Change
	for path := range before {
		if _, ok := after[path]; !ok {
			changes = append(changes, gitsource.Change{Path: path, Removed: true})
		}
	}
	for path, content := range after {
		if before[path] != content {
			changes = append(changes, gitsource.Change{Path: path, Hash: content, Size: int64(len(content))})
		}
	}
	slices.SortFunc(changes, func(a, b gitsource.Change) int { return strings.Compare(a.Path, b.Path) })
	return slices.DeleteFunc(changes, func(c gitsource.Change) bool { return !filter.File(c.Path) }), nil
}

func (g *git) visible(sha string) map[string]string {
	files := g.commits[sha].files()
	maps.DeleteFunc(files, func(_, content string) bool { return g.hide != nil && g.hide(content) })
	return files
}

func (g *git) Read(change gitsource.Change) ([]byte, error) { return []byte(change.Hash), nil }

// dropUnreachable forgets the commits that a new clone would not have.
func (g *git) dropUnreachable() {
	clear(g.commits)
	for c := g.tip; c != nil; c = c.parent {
		g.commits[c.sha] = c
	}
}
