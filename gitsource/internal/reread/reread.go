// Package reread keeps what was parsed from a file in step with the file.
package reread

import (
	"bytes"
	"fmt"
	"os"
	"sync"
)

// File is a small file and what it means. It is safe for concurrent use.
type File[T any] struct {
	what, path string
	parse      func([]byte) (T, error)

	mu      sync.Mutex
	content []byte
	value   T
}

// New returns the file at path, which errors describe as what. It reads nothing yet.
func New[T any](what, path string, parse func([]byte) (T, error)) *File[T] {
	return &File[T]{what: what, path: path, parse: parse}
}

// Get returns the file's present meaning, which is the same value for as long as its
// content stays the same. Times and sizes are not trusted to show a change.
func (f *File[T]) Get() (value T, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	content, err := os.ReadFile(f.path)
	if err != nil {
		return value, fmt.Errorf("%s: %w", f.what, err)
	}
	if f.content == nil || !bytes.Equal(content, f.content) {
		if value, err = f.parse(bytes.TrimPrefix(content, []byte("\uFEFF"))); err != nil {
			return value, fmt.Errorf("%s %s: %w", f.what, f.path, err)
		}
		f.content, f.value = content, value
	}
	return f.value, nil
}
