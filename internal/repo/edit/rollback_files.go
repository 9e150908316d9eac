package edit

import (
	"bytes"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/sorsa-gitops/sorsa/internal/repo/edit/splice"
	"github.com/sorsa-gitops/sorsa/internal/repo/plan"
	"github.com/sorsa-gitops/sorsa/internal/repo/resolve"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// restoreFile brings back the content of a mounted file. A version holds content and not where it came from,
// so this looks under files/. It returns the JSON to write for the mount, or "" if restoring a file there was enough.
func (r restorer) restoreFile(mount string, now resource.File, inline string) (string, error) {
	earlier := r.earlier.Files[mount]
	wanted, hasContent := earlier.Bytes()
	if !hasContent {
		return inline, nil
	}
	from := func(name string) string {
		return fmt.Sprintf(`{"from":%s%s}`, splice.Text(name), map[bool]string{true: `,"executable":true`}[earlier.Executable])
	}
	if copies, err := r.filesHolding(wanted); err != nil {
		return "", err
	} else if len(copies) > 0 {
		return from(copies[0]), nil
	}
	var sources []string
	current, isMounted := now.Bytes()
	if isMounted {
		var err error
		if sources, err = r.filesHolding(current); err != nil {
			return "", err
		}
	}
	for _, name := range sources {
		if rewritten, err := r.rewriteIfOwn(name, wanted); err != nil || rewritten && now.Executable == earlier.Executable {
			return "", err
		} else if rewritten {
			return from(name), nil
		}
	}
	// Text stays in the descriptor if it is there now, or if it is a few words that no file holds now.
	isInline := len(sources) == 0 && (isMounted || !bytes.Contains(wanted, []byte("\n")))
	if _, canWrite := r.layerFor("files." + mount); !canWrite || isInline {
		return inline, nil
	}
	name := path.Join(resolve.FilesDir, r.Key.Project, r.Key.Name, r.Environment, path.Base(mount))
	if slices.ContainsFunc(plan.Overlay(r.files, r.changes()), func(file resolve.File) bool { return file.Path == name }) {
		return inline, nil
	}
	r.replace(name, wanted)
	r.note("The earlier content of %s is in a new file, %s, which only this service uses.", mount, name)
	return from(name), nil
}

// filesHolding returns the files under files/ that have exactly this content, with the edits so far.
func (e *editor) filesHolding(content []byte) ([]string, error) {
	var names []string
	for _, file := range plan.Overlay(e.files, e.changes()) {
		if !strings.HasPrefix(file.Path, resolve.FilesDir+"/") || file.Kind != resolve.Regular || file.Size != int64(len(content)) {
			continue
		}
		data, err := file.Read()
		if err != nil {
			return nil, err
		}
		if bytes.Equal(data, content) {
			names = append(names, file.Path)
		}
	}
	return names, nil
}

// rewriteIfOwn gives a file other content, if that changes this service in this environment and nothing else.
func (e *editor) rewriteIfOwn(name string, content []byte) (bool, error) {
	plans, err := plan.Compute(e.tree, []resolve.File{plan.Content(name, content)}, plan.Options{})
	if err != nil || sideEffect(plans, e) != nil || !slices.ContainsFunc(plans, (*plan.Plan).Changes) {
		return false, err
	}
	e.replace(name, content)
	return true, nil
}
