package forge

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode"

	"golang.org/x/text/encoding"
	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Secret returns a token, or a webhook's secret, as it is now. It is never empty.
type Secret = func(context.Context) (string, error)

// secretLimit is far above the size of any token or key.
const secretLimit = 64 << 10

// SecretFile reads a file at each use, so that a rotated secret needs no restart.
func SecretFile(path string) Secret {
	return func(context.Context) (string, error) {
		text, err := readSecret(path)
		if err != nil {
			return "", err
		}
		return cleanSecret(path, text)
	}
}

// SecretValue returns a secret that never changes. Errors call it by its origin, such as a variable's name.
func SecretValue(origin, value string) Secret {
	return func(context.Context) (string, error) { return cleanSecret(origin, value) }
}

// readSecret reads a small file, in whichever Unicode encoding its byte order mark names.
func readSecret(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(file, textunicode.BOMOverride(encoding.Nop.NewDecoder())), secretLimit+1))
	if len(data) > secretLimit {
		return "", fmt.Errorf("%s is larger than %d KiB, and so is not a secret", path, secretLimit>>10)
	}
	return string(data), err
}

func cleanSecret(origin, text string) (string, error) {
	switch text = strings.TrimSpace(text); {
	case text == "":
		return "", fmt.Errorf("%s is empty", origin)
	case strings.ContainsFunc(text, unicode.IsControl):
		return "", fmt.Errorf("%s must hold the secret alone, on one line", origin)
	}
	return text, nil
}
