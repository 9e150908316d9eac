package gitsource

import (
	"bytes"
	"fmt"
	"os"
	"sync"
)

// reread returns a function that reads a small file, which errors describe as what. It gives the
// same pointer for as long as the content stays the same, and is safe for concurrent use.
func reread[T any](what, path string, parse func([]byte) (*T, error)) func() (*T, error) {
	var mu sync.Mutex
	var last []byte
	var value *T
	return func() (*T, error) {
		mu.Lock()
		defer mu.Unlock()
		content, err := os.ReadFile(path)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", what, err)
		}
		if value == nil || !bytes.Equal(content, last) {
			if value, err = parse(bytes.TrimPrefix(content, []byte("\uFEFF"))); err != nil {
				return nil, fmt.Errorf("%s %s: %w", what, path, err)
			}
		}
		last = content
		return value, nil
	}
}
