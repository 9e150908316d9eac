package document

import (
	"fmt"
	"io"
	"os"
	"slices"
)

// ReadFile reads up to one byte over MaxSize, which is enough to tell that a file is too large.
func ReadFile(name string) ([]byte, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, MaxSize+1))
}

// Errorf describes a mistake at this place.
func (p Position) Errorf(format string, args ...any) *Error {
	return &Error{p, fmt.Sprintf(format, args...)}
}

// ListFile is a kind of file that holds one list. Its fields are the messages for a file that does not.
type ListFile struct{ Empty, NotAList string }

// Items returns the items of all of a file's documents.
func (f ListFile) Items(data []byte, isJSON bool) (items []*Node, err *Error) {
	if len(data) > MaxSize {
		return nil, Start.Errorf("the file is over %d MiB: check that it is the right one", MaxSize>>20)
	}
	lists, err := Parse(data, isJSON)
	if err != nil {
		return nil, err
	}
	if lists = slices.DeleteFunc(lists, func(n *Node) bool { return n.Kind == Null }); len(lists) == 0 {
		return nil, &Error{Start, f.Empty}
	}
	for _, list := range lists {
		if list.Kind != List {
			return nil, &Error{list.Position, f.NotAList}
		}
		items = append(items, list.Items...)
	}
	return items, nil
}
