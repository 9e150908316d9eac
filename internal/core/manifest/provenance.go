package manifest

import "github.com/sorsa-gitops/sorsa/internal/core/manifest/shape"

// Source is one place that sets or removes a field.
type Source struct {
	// Layer is "descriptor", "project", "environment", "sorsa.yaml", or a layer's path without its extension.
	Layer      string `json:"layer"`
	Precedence int    `json:"precedence"`
	File       string `json:"file"`
	Line       int    `json:"line"`
	Column     int    `json:"column"`
	// Value is written as Field.Value is. It is empty where the source removes the field.
	Value string `json:"value,omitempty"`
}

// Origin says why a field has its value.
type Origin struct {
	Source
	// Displaced holds the other sources that set the field, highest first.
	Displaced []Source `json:"displaced,omitempty"`
}

// Provenance holds, by Field.Path, the origin of every field that a file sets or
// removes. Any other field has its default.
type Provenance map[string]Origin

type place struct {
	File  string `json:"file"`
	Layer string `json:"layer"`
}

var placesShape = shape.For[map[string]place]()

// Digest names which file and layer decides each field. Lines, values and
// displaced sources play no part.
func (p Provenance) Digest() string {
	places := make(map[string]place, len(p))
	for path, origin := range p {
		places[path] = place{File: origin.File, Layer: origin.Layer}
	}
	return Sum(CanonicalOf(placesShape, places))
}
