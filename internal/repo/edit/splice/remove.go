package splice

import "strings"

// Remove takes a path out of a document, if it is there, along with the
// collections that this leaves empty. One at the top level stays, and is written empty.
func (f *File) Remove(document int, path []Step) error {
	if !f.Has(document, path) {
		return nil
	}
	hops, reached, err := f.walk(document, path)
	if err != nil {
		return err
	}
	if len(hops) < len(path) {
		return f.refuseMerged(reached, path[len(hops)])
	}
	if shared := reached.sharing(); shared != nil {
		return f.errShared(shared)
	}
	for len(hops) > 2 && len(hops[len(hops)-1].parent.members) == 1 {
		hops = hops[:len(hops)-1]
	}
	at := hops[len(hops)-1]
	switch m := at.member(); {
	case len(at.parent.members) == 1 && len(hops) > 1:
		return f.apply(f.replace(hops[0], &node{kind: at.parent.kind})...)
	case at.parent.flow:
		return f.apply(f.removeFromBrackets(at)...)
	case !f.startsLine(m.start):
		return f.errorAt(m.start, errLayout)
	default:
		return f.apply(f.wholeLines(m.start, m.value.end))
	}
}

// wholeLines cuts the lines that a range touches. A file that ends without a line break still does.
func (f *File) wholeLines(start, end int) cut {
	from, to := f.lineStart(start), f.nextLine(end)
	if to == f.lineEnd(end) {
		from = len(strings.TrimSuffix(strings.TrimSuffix(f.text[:from], "\n"), "\r"))
	}
	return cut{from: from, to: to}
}

func (f *File) removeFromBrackets(at hop) (cuts []cut) {
	m := at.member()
	start := m.start
	end, comma := f.after(m.value.end, ",")
	if !comma && at.index > 0 {
		previous, _ := f.after(at.parent.members[at.index-1].value.end, ",")
		if f.lineStart(previous) == f.lineStart(start) {
			start = previous - 1
		} else {
			cuts = append(cuts, cut{from: previous - 1, to: previous})
		}
	}
	if f.startsLine(start) && f.endsLine(end) {
		return append(cuts, f.wholeLines(start, end))
	}
	if comma {
		end = len(f.text) - len(strings.TrimLeft(f.text[end:], " \t"))
	}
	return append(cuts, cut{from: start, to: end})
}

// RemoveDocument takes one of several documents out of a YAML file, with its --- line.
// Comments at the very top of the file stay: they may be about all of it.
func (f *File) RemoveDocument(document int) error {
	root := f.documents[document]
	if shared := f.sharedOutside(document); shared != nil {
		return f.errShared(shared)
	}
	isMarker := func(line int) bool {
		rest, ok := strings.CutPrefix(f.text[line:f.lineEnd(line)], "---")
		return ok && (rest == "" || rest[0] == ' ' || rest[0] == '\t')
	}
	to := f.nextLine(root.end)
	for to < len(f.text) && !isMarker(to) {
		to = f.nextLine(to)
	}
	from := f.lineStart(root.start)
	for line := 0; line <= root.start && line < len(f.text); line = f.nextLine(line) {
		if isMarker(line) {
			from = line
		}
	}
	if !isMarker(from) && f.endsLine(min(to+len("---"), len(f.text))) {
		to = f.nextLine(to)
	}
	return f.apply(cut{from: from, to: to})
}

// sharedOutside returns a node of a document for which a later document has an alias.
func (f *File) sharedOutside(document int) (found *node) {
	root := f.documents[document]
	var visit func(*node)
	visit = func(n *node) {
		if n.kind == alias && n.target.start >= root.start && n.target.end <= root.end {
			found = n.target
		}
		for _, m := range n.members {
			visit(m.value)
		}
	}
	for _, later := range f.documents[document+1:] {
		visit(later)
	}
	return found
}
