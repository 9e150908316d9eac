package badge

import "github.com/sorsa-gitops/sorsa/internal/server/health"

const MaxRunes = maxRunes

var Colours = colours

func SVG(label, message string) []byte { return badge{label, message, health.Attention}.svg() }
