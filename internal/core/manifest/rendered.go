package manifest

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// RenderedVersion is the version of the format that Rendered has.
const RenderedVersion = 1

// Rendered is one environment's whole desired state, as `sorsa render -o json` writes it.
type Rendered struct {
	Version     int    `json:"version"`
	Environment string `json:"environment"`
	BaseDomain  string `json:"baseDomain,omitempty"`
	RootDigest  string `json:"rootDigest"`
	// Release is outside the root digest.
	Release Policy `json:"release,omitzero"`
	// Manifests is in key order.
	Manifests []RenderedManifest `json:"manifests"`
}

// RenderedManifest is a manifest with the account of where it came from.
type RenderedManifest struct {
	Manifest
	ProvenanceDigest string     `json:"provenanceDigest,omitempty"`
	Provenance       Provenance `json:"provenance,omitempty"`
}

// NewRendered sorts the manifests and computes their root digest.
func NewRendered(environment, baseDomain string, manifests []RenderedManifest) *Rendered {
	sorted := append([]RenderedManifest{}, manifests...)
	slices.SortFunc(sorted, func(a, b RenderedManifest) int { return a.Key().Compare(b.Key()) })
	var root Root
	for i := range sorted {
		root.Set(sorted[i].Key(), sorted[i].Digest, sorted[i].State)
	}
	return &Rendered{Version: RenderedVersion, Environment: environment, BaseDomain: baseDomain, RootDigest: root.Digest(), Manifests: sorted}
}

// ReadRendered reads a rendered file and recomputes its digests, so that one that
// was edited or cut short is refused. It accepts the UTF-16 and the byte order
// mark that a Windows shell gives to redirected output.
func ReadRendered(r io.Reader) (*Rendered, error) {
	data, err := io.ReadAll(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
	if err != nil {
		return nil, err
	}
	var read Rendered
	if err := json.Unmarshal(data, &read); err != nil {
		return nil, fmt.Errorf("not the output of sorsa render -o json: %w", err)
	}
	switch {
	case read.RootDigest == "":
		return nil, errors.New("not the output of sorsa render -o json: it has no rootDigest")
	case read.Version != RenderedVersion:
		return nil, fmt.Errorf("its format is version %d, and this sorsa reads version %d: render it again", read.Version, RenderedVersion)
	}
	checked := NewRendered(read.Environment, read.BaseDomain, read.Manifests)
	checked.Release = read.Release
	for i := range checked.Manifests {
		m := &checked.Manifests[i]
		if i > 0 && m.Key() == checked.Manifests[i-1].Key() {
			return nil, fmt.Errorf("it lists %s twice: render it again", m.Key())
		}
		if Digest(m.Key(), m.Service) != m.Digest || SortEnv(m.Service.Env) != nil {
			return nil, fmt.Errorf("%s does not match its digest: edit the repository, not the rendered file, and render it again", m.Key())
		}
	}
	if checked.RootDigest != read.RootDigest {
		return nil, errors.New("its services and their states do not match its rootDigest: render it again")
	}
	return checked, nil
}
