package badge

import (
	"encoding/xml"
	"fmt"
	"math"
	"strings"

	"github.com/sorsa-gitops/sorsa/internal/core/phrase"
	"github.com/sorsa-gitops/sorsa/internal/server/health"
)

// Each colour has a contrast of at least 4.5 with white text.
var colours = map[health.Tone]string{
	health.Failing:     "#c9302c",
	health.Attention:   "#b35c00",
	health.Unconfirmed: "#7559b8",
	health.Updating:    "#1f6bc9",
	health.Stopped:     "#6b7480",
	health.Healthy:     "#1d7f45",
}

const (
	padding  = 7
	maxRunes = 64
)

// The viewer's font is unknown, so textLength fits the text to the width that we guessed.
const template = `<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="20" role="img" aria-label="%[2]s: %[3]s">
<title>%[2]s: %[3]s</title>
<clipPath id="round"><rect width="%[1]d" height="20" rx="3"/></clipPath>
<g clip-path="url(#round)"><rect width="%[1]d" height="20" fill="#3b424b"/><rect x="%[4]d" width="%[1]d" height="20" fill="%[5]s"/></g>
<g fill="#fff" font-family="Verdana,DejaVu Sans,sans-serif" font-size="11" text-rendering="geometricPrecision">
<text x="%[6]d" y="14" textLength="%[7]d">%[2]s</text>
<text x="%[8]d" y="14" textLength="%[9]d">%[3]s</text>
</g>
</svg>
`

func (b badge) svg() []byte {
	label, message := phrase.Clip(b.label, maxRunes), phrase.Clip(b.message, maxRunes)
	labelWidth, messageWidth := width(label), width(message)
	split := labelWidth + 2*padding
	return fmt.Appendf(nil, template, split+messageWidth+2*padding, escape(label), escape(message),
		split, colours[b.tone], padding, labelWidth, split+padding, messageWidth)
}

// escape also replaces the characters that XML cannot hold at all.
func escape(text string) string {
	var escaped strings.Builder
	_ = xml.EscapeText(&escaped, []byte(text)) // a Builder never fails
	return escaped.String()
}

// width estimates the pixels that text takes in 11px Verdana.
func width(text string) int {
	var pixels float64
	for _, r := range text {
		switch {
		case strings.ContainsRune("il", r):
			pixels += 3.1
		case strings.ContainsRune("fj ,.", r):
			pixels += 3.8
		case strings.ContainsRune("rt-/", r):
			pixels += 4.5
		case strings.ContainsRune("csz", r):
			pixels += 5.8
		case r == 'w':
			pixels += 9
		case r == 'm' || r > '~':
			pixels += 10.7
		default:
			pixels += 6.8
		}
	}
	return int(math.Round(pixels))
}
