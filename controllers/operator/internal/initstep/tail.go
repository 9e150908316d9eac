package initstep

import (
	"cmp"
	"slices"
	"strings"
)

const (
	// shownBytes is how much output a failure shows.
	shownBytes = 400
	// keptBytes is far more, so that a secret which reaches into what is shown is kept
	// whole, and can be recognised.
	keptBytes = 64 << 10
)

// tail keeps the end of what is written to it.
type tail struct{ data []byte }

func (t *tail) Write(p []byte) (int, error) {
	t.data = append(t.data, p...)
	if len(t.data) > 2*keptBytes {
		t.data = slices.Clone(t.data[len(t.data)-keptBytes:])
	}
	return len(p), nil
}

func (t *tail) last(secrets []string) string {
	text := strings.TrimSpace(redact(string(t.data), secrets))
	if len(text) > shownBytes {
		text = "…" + text[len(text)-shownBytes:]
	}
	return strings.ToValidUTF8(text, "")
}

func redact(text string, secrets []string) string {
	// Longest first, in case one secret is part of another.
	longestFirst := slices.SortedFunc(slices.Values(secrets), func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	var pairs []string
	for _, secret := range longestFirst {
		if secret = strings.TrimSpace(secret); secret != "" {
			pairs = append(pairs, secret, "[redacted]")
		}
	}
	return strings.NewReplacer(pairs...).Replace(text)
}
