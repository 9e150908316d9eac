// Package projection decides what a service's AnkkaService should be, what to do
// about the one that exists, and what its status says. It does no I/O.
package projection

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// The marks that the control plane leaves on a resource. With the spec, they hold
// all that it takes to carry on from a lost journal without rolling a pod.
const (
	LabelOwner = "sorsa/owner"

	AnnotationCommit         = "sorsa/commit"
	AnnotationDigest         = "sorsa/digest"
	AnnotationRestartedAt    = "sorsa/restarted-at"
	AnnotationRejectedDigest = "sorsa/rejected-digest"

	// AnnotationUnbaked is there until the generation has baked. AnnotationFormerDigest names the
	// version that had baked before it, and AnnotationUrgent holds the last value of urgent.
	AnnotationUnbaked      = "sorsa/unbaked"
	AnnotationFormerDigest = "sorsa/former-digest"
	AnnotationUrgent       = "sorsa/urgent"

	// AnnotationOverride is set by people, in an emergency.
	AnnotationOverride = "sorsa/override"
	// AnnotationPausedByOverride says that spec.paused was set for the override, and is to be unset after it.
	AnnotationPausedByOverride = "sorsa/paused-by-override"
)

// StampAnnotations are the annotations that are part of the intent.
var StampAnnotations = append([]string{AnnotationCommit, AnnotationDigest, AnnotationRestartedAt, AnnotationRejectedDigest}, releaseAnnotations...)

// FieldManager is the name under which the control plane writes.
const FieldManager = "sorsa"

// DefaultPrefix starts the name of each project's namespace, unless another is chosen.
const DefaultPrefix = "ankka"

// Owner returns the mark of the control plane that follows a source. It is a label value.
func Owner(source state.Source) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q", source.Repository, source.Branch, source.Path, source.Environment))
	return hex.EncodeToString(sum[:16])
}

// Target is the cluster as one control plane sees it.
type Target struct {
	Owner  string
	Prefix string
	// Schema is that of the installed CRD.
	Schema Schema
	// Adopt allows taking over resources that carry another's mark, or none.
	Adopt bool
}

// Namespace returns the namespace of a project.
func (t Target) Namespace(project string) string { return t.Prefix + "-" + project }

// Key returns the service that a resource belongs to, if it is in one of the target's namespaces.
func (t Target) Key(namespace, name string) (manifest.Key, bool) {
	project, ok := strings.CutPrefix(namespace, t.Prefix+"-")
	return manifest.Key{Project: project, Name: name}, ok
}

// Owns reports whether a resource exists and carries the target's mark.
func (t Target) Owns(live *resource.AnkkaService) bool {
	return live != nil && live.Labels[LabelOwner] == t.Owner
}

// maxPrefix leaves room in a namespace's 63 characters for a hyphen and the longest project name.
const maxPrefix = 16

// CheckPrefix refuses a prefix that would make some project's namespace invalid.
func CheckPrefix(prefix string) error {
	if len(prefix) > maxPrefix || len(validation.IsDNS1123Label(prefix)) > 0 {
		return fmt.Errorf("%q must be at most %d lower-case letters, digits and hyphens", prefix, maxPrefix)
	}
	return nil
}
