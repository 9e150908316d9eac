package resolve

import (
	"crypto/sha256"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/parallel"
	"github.com/sorsa-gitops/sorsa/internal/repo/document"
)

// A parsed file depends on nothing but its path and content, and is not modified once read.
type parsed struct {
	path string
	place
	// problems are those that belong to no one descriptor, entry or layer; sum hashes what is behind them.
	problems []manifest.Problem
	sum      document.Sum

	// The role decides which of these is set.
	descriptors []*descriptor
	layers      []*layer
	root        *root
	config      *projectConfig
	entries     map[string]*entry
	source      *source
	// unread is set for another environment's file.
	unread *File
}

// reject records problems that belong to the file as a whole.
func (p *parsed) reject(content document.Sum, problems ...manifest.Problem) {
	if len(problems) == 0 {
		return
	}
	p.sum = sha256.Sum256(append(p.sum[:], content[:]...))
	if len(p.problems) <= maxProblems {
		p.problems = append(p.problems, problems...)
	}
}

// refuse rejects the file for a reason that its content has no part in.
func (p *parsed) refuse(format string, args ...any) { p.refuseAt(document.Start, format, args...) }

func (p *parsed) refuseAt(at document.Position, format string, args ...any) {
	problem := problemAt(p.path, at, format, args...)
	p.reject(sha256.Sum256([]byte(problem.Message)), problem)
}

func (p *parsed) fault() manifest.FileFault {
	return manifest.FileFault{Path: p.path, Project: p.project, Fault: manifest.Fault{Fingerprint: fingerprint(p.sum), Problems: tidy(p.problems)}}
}

// Parse reads files once for any number of resolvers, which take the returned files without reading them
// again. It reads the environment files of one environment or, if that is "", of all.
func Parse(files []File, environment string) ([]File, error) {
	all, _, err := parseAll(files, func(at place) bool { return environment == "" || at.concerns(environment) })
	if err != nil {
		return nil, err
	}
	read := make(map[string]*parsed, len(all))
	for _, p := range all {
		if p.unread == nil {
			read[p.path] = p
		}
	}
	files = slices.Clone(files)
	for i := range files {
		if !files[i].Removed {
			files[i].parsed = read[files[i].Path]
		}
	}
	return files, nil
}

// parseAll reads the files that matter and that wanted accepts. Of the others it keeps only the place.
func parseAll(files []File, wanted func(place) bool) (all []*parsed, reads int, err error) {
	var unread []func() error
	for _, file := range files {
		if file.parsed != nil && wanted(file.parsed.place) {
			all = append(all, file.parsed)
			continue
		}
		p := &parsed{path: file.Path, place: classify(file.Path, file.Kind)}
		if file.Removed || p.role == ignored {
			continue
		}
		all = append(all, p)
		switch {
		case p.role == sourceRole:
			p.source = &source{file: file}
		case !wanted(p.place):
			p.unread = new(file)
		case p.role != stray && p.admit(file):
			unread = append(unread, func() error { return p.read(file) })
		}
	}
	return all, len(unread), parallel.Each(len(unread), func(i int) error { return unread[i]() })
}

// admit refuses what can be refused without reading it.
func (p *parsed) admit(file File) bool {
	switch {
	case file.Kind == Symlink:
		p.refuse("this is a symbolic link, which is not followed: put the real file or folder here")
	case file.Kind == Submodule:
		p.refuse("this is a submodule, which is not followed: commit its files to this repository")
	case file.Kind == Overlong:
		p.refuse("the path is longer than 4096 bytes, which no checkout can hold: rename or delete it")
	case file.Kind == Malformed:
		p.refuse("Git's object here is malformed, and git fsck says how: revert the commit that brought it")
	case file.Size > document.MaxSize:
		p.refuseSize(file.Size)
	case p.project != "" && projectName(p.project) != "":
		p.refuse("the name of the project's folder %s", projectName(p.project))
	}
	return len(p.problems) == 0
}

func (p *parsed) refuseSize(size int64) {
	has := fmt.Sprint(size)
	if size == document.MaxSize+1 { // all that is known of a file that was not read to its end, or not fetched
		has = "at least " + has
	}
	p.refuse("the file has %s bytes, over the limit of %d MiB: split it, or move it out of the deployment folders", has, document.MaxSize>>20)
}

func (p *parsed) read(file File) error {
	data, err := file.Read()
	if err != nil {
		return fmt.Errorf("read %s: %w", file.Path, err)
	}
	if len(data) > document.MaxSize {
		p.refuseSize(int64(len(data)))
		return nil
	}
	documents, bad := document.Parse(data, strings.EqualFold(path.Ext(p.path), ".json"))
	if bad != nil {
		p.reject(sha256.Sum256(data), problemAt(p.path, bad.Position, "%s", bad.Message))
	} else {
		p.readDocuments(documents)
	}
	return nil
}

func (p *parsed) readDocuments(documents []*document.Node) {
	count := 0
	for i, node := range documents {
		if node.Kind == document.Null {
			continue
		}
		switch count++; {
		case p.role == descriptorRole:
			p.readDescriptor(node, i)
		case p.role == layerRole:
			p.readLayer(node)
		case count > 1:
			p.reject(node.Sum(), problemAt(p.path, node.Position, "this file holds one document, and here is another: join them"))
		case p.role == rootRole:
			p.readRoot(node)
		case p.role == projectRole:
			p.readProject(node)
		case p.role == environmentRole:
			p.readEnvironment(node)
		}
	}
	if count == 0 && p.role == descriptorRole {
		p.refuse("the file is empty: describe a service in it, or delete the file to delete its services")
	}
}
