package edit

import (
	"path"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/repo/plan"
	"github.com/sorsa-gitops/sorsa/internal/repo/resolve"
)

// Inputs lists the files and folders in which a change can give a service another version.
func Inputs(key manifest.Key) []string {
	return []string{resolve.RootFile, "sorsa.yml", resolve.LayersDir, resolve.FilesDir, path.Join(resolve.ProjectsDir, key.Project)}
}

// ManifestAt returns a service as it is in a tree, or nil if it is absent or invalid there.
func ManifestAt(tree plan.Tree, target Target) (*manifest.Manifest, error) {
	files, err := loadProject(tree, target.Key.Project)
	if err != nil {
		return nil, err
	}
	resolver := resolve.New(target.Environment)
	if _, err := resolver.Apply(files); err != nil {
		return nil, err
	}
	explanation, _ := resolver.Explain(target.Key)
	return explanation.Manifest, nil
}

// RequireManifestAt is ManifestAt, but fails with the reason if the service is absent or invalid.
func RequireManifestAt(tree plan.Tree, target Target) (*manifest.Manifest, error) {
	e, err := newDraft(tree, target.Environment).editor(target.Key)
	if err != nil {
		return nil, err
	}
	return e.valid(e.Environment)
}
