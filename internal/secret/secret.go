// Package secret reads credentials from files and variables. None is ever a flag's
// value, which every user of the machine could read.
package secret

import (
	"fmt"
	"os"
	"strings"
)

// Reader returns a secret's current value. Its errors never hold the value.
type Reader func() (string, error)

// From returns a reader of a file or, with no file, of a variable; or nil if neither
// is set. The file is read at every call, so that a rotated secret needs no restart.
func From(file, variable string) Reader {
	if file == "" {
		if value := strings.TrimSpace(os.Getenv(variable)); value != "" {
			return func() (string, error) { return oneLine(value, variable) }
		}
		return nil
	}
	return func() (string, error) {
		content, err := os.ReadFile(file)
		if err != nil {
			return "", err
		}
		// Editors add a last newline, and some a byte order mark.
		value := strings.TrimSpace(strings.TrimPrefix(string(content), "\ufeff"))
		if value == "" {
			return "", fmt.Errorf("%s is empty: it must hold the secret", file)
		}
		return oneLine(value, file)
	}
}

func oneLine(value, source string) (string, error) {
	if strings.ContainsAny(value, "\r\n\x00") {
		return "", fmt.Errorf("%s must hold the secret alone, on one line", source)
	}
	return value, nil
}

// Checked is From, but reads the secret once, so that a wrong flag is reported at the start.
func Checked(flag, file, variable string) (Reader, error) {
	read := From(file, variable)
	if read == nil {
		return nil, nil
	}
	if _, err := read(); err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	return read, nil
}
