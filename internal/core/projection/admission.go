package projection

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"
	"strings"

	"github.com/gowebpki/jcs"

	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/podtemplate"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// holds reports whether a resource is the intent, or is what admission made of the intent.
func holds(service *state.Service, intent, live *resource.AnkkaService) bool {
	if Matches(intent, live) {
		return true
	}
	admitted := service.Admission
	return admitted != nil && live != nil && sameMarks(intent, live) && admitted.Fingerprint == fingerprint(live.Spec)
}

func admission(intent, stored *resource.AnkkaService) *state.Admission {
	admitted := &state.Admission{Fingerprint: fingerprint(stored.Spec), Fields: strings.Join(Differences(intent, stored), ", ")}
	if stored.Spec.Image != intent.Spec.Image {
		admitted.Image = clip(stored.Spec.Image)
	}
	return admitted
}

func fingerprint(spec resource.Spec) string {
	// A spec that was read as JSON can be written as JSON.
	data, _ := json.Marshal(spec)
	data, _ = jcs.Transform(data)
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:16])
}

// identifying are the fields that say which change a resource carries out.
var identifying = []string{"spec.projectId", "spec.serviceName", "spec.generation", "spec.restarts", "spec.paused", "spec.exposed"}

// undoneByAdmission names what admission changed in such a way that the stored resource
// is not the version that was asked for. Its running would prove nothing about the commit.
func undoneByAdmission(intent, stored *resource.AnkkaService) (undone []string) {
	if Matches(intent, stored) {
		return nil
	}
	for _, field := range Differences(intent, stored) {
		otherBuild := field == "spec.image" && !sameBuild(intent.Spec.Image, stored.Spec.Image)
		if otherBuild || slices.Contains(identifying, field) {
			undone = append(undone, field)
		}
	}
	if !sameMarks(intent, stored) {
		undone = append(undone, "sorsa's labels or annotations")
	}
	return undone
}

// sameBuild reports whether a rewritten image is still the one that was asked for:
// it may come from another registry, and its tag may have been resolved to a digest.
func sameBuild(asked, stored string) bool {
	askedTag, askedDigest := podtemplate.ImageVersion(asked)
	storedTag, storedDigest := podtemplate.ImageVersion(stored)
	if askedDigest != "" {
		return storedDigest == askedDigest
	}
	resolved := storedTag == "" && storedDigest != ""
	return resolved || cmp.Or(storedTag, "latest") == cmp.Or(askedTag, "latest")
}
