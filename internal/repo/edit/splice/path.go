package splice

import "fmt"

// Step is one move down into a document.
type Step struct {
	kind   kind
	name   string
	byName bool
	// item is set for a step to a position in a list.
	item *int
}

// Key steps to an entry of an object.
func Key(name string) Step { return Step{kind: object, name: name} }

// Keys steps through nested objects.
func Keys(names ...string) []Step {
	path := make([]Step, len(names))
	for i, name := range names {
		path[i] = Key(name)
	}
	return path
}

// Named steps to the item of a list that is an object with this name. It must come last.
func Named(name string) Step { return Step{kind: list, name: name, byName: true} }

// Item steps to the item of a list that is this text. It must come last.
func Item(text string) Step { return Step{kind: list, name: text} }

// position steps to the item of a list at an index.
func position(i int) Step { return Step{kind: list, item: &i} }

// A hop is a member that a path passes through.
type hop struct {
	parent *node
	index  int
}

func (h hop) member() member { return h.parent.members[h.index] }

// walk follows a path as far as it is written, and refuses one that leads through shared text.
func (f *File) walk(document int, path []Step) (hops []hop, reached *node, err error) {
	reached = f.documents[document]
	for _, step := range path {
		switch {
		case reached.kind == alias:
			return nil, nil, f.errorAt(reached.start, fmt.Errorf("this is the alias *%s, and an edit would change its anchor too: write the value out here, or edit the file by hand", reached.text))
		case reached.shared != "":
			return nil, nil, f.errShared(reached)
		}
		index := reached.index(step)
		if index < 0 {
			break
		}
		hops, reached = append(hops, hop{reached, index}), reached.members[index].value
	}
	return hops, reached, nil
}

func (f *File) errShared(shared *node) error {
	return f.errorAt(shared.start, fmt.Errorf("this has the anchor &%s, and an edit would change its aliases too: write them out, or edit the file by hand", shared.shared))
}

// refuseMerged stops an edit to a key that an object only has through a merge.
func (f *File) refuseMerged(n *node, step Step) error {
	if step.kind != object || n.get(step.name) == nil {
		return nil
	}
	return f.errorAt(n.start, fmt.Errorf("%s comes from a merge key here, and is shared: write it out, or edit the file by hand", step.name))
}

// nest wraps a value in the collections that a path would pass through.
func nest(path []Step, value *node) *node {
	if len(path) == 0 {
		return value
	}
	return &node{kind: path[0].kind, members: []member{{key: path[0].name, value: nest(path[1:], value)}}}
}
