package initstep

import (
	"cmp"
	"os"
	"path/filepath"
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

// SecretsIn returns the content of files, and of the files in folders. What the runner cannot
// read, the step cannot read or print either.
func SecretsIn(paths []string) (secrets []string) {
	for _, path := range paths {
		files := []string{path}
		entries, _ := os.ReadDir(path)
		for _, entry := range entries {
			files = append(files, filepath.Join(path, entry.Name()))
		}
		for _, file := range files {
			if content, err := os.ReadFile(file); err == nil {
				secrets = append(secrets, string(content))
			}
		}
	}
	return secrets
}

// withLines returns the secrets and each of their lines, all trimmed. A program may print only the line that it
// cannot parse. A very short line, such as a lone brace, would match everywhere and hide nothing.
func withLines(secrets []string) []string {
	const shortestLine = 4
	var all []string
	for _, secret := range secrets {
		all = append(all, strings.TrimSpace(secret))
		for line := range strings.Lines(secret) {
			if line = strings.TrimSpace(line); len(line) >= shortestLine {
				all = append(all, line)
			}
		}
	}
	return all
}

func redact(text string, secrets []string) string {
	// Longest first, in case one secret is part of another.
	longestFirst := slices.SortedFunc(slices.Values(withLines(secrets)), func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	var pairs []string
	for _, secret := range longestFirst {
		if secret != "" {
			pairs = append(pairs, secret, "[redacted]")
		}
	}
	return strings.NewReplacer(pairs...).Replace(text)
}
