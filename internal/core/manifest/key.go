// Package manifest defines the effective manifest: one service's whole desired
// state at one commit, free of files and layers, and the digests that name it.
package manifest

import (
	"cmp"
	"fmt"
	"strings"
)

// Key identifies a service. The file that describes it plays no part.
type Key struct {
	Project string
	Name    string
}

// ParseKey reads the form that String writes.
func ParseKey(text string) (Key, error) {
	project, name, _ := strings.Cut(text, "/")
	if project == "" || name == "" || strings.Contains(name, "/") {
		return Key{}, fmt.Errorf("%q does not name a service: write PROJECT/NAME", text)
	}
	return Key{Project: project, Name: name}, nil
}

// String returns "project/name".
func (k Key) String() string { return k.Project + "/" + k.Name }

// Compare orders keys by project, then by name.
func (k Key) Compare(other Key) int {
	return cmp.Or(cmp.Compare(k.Project, other.Project), cmp.Compare(k.Name, other.Name))
}

// MarshalText makes a key a string in JSON.
func (k Key) MarshalText() ([]byte, error) { return []byte(k.String()), nil }

// UnmarshalText reverses MarshalText.
func (k *Key) UnmarshalText(text []byte) (err error) {
	*k, err = ParseKey(string(text))
	return err
}
