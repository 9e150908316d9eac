package checkout

import (
	"bytes"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"

	"github.com/sorsa-gitops/sorsa/internal/repo/document"
	"github.com/sorsa-gitops/sorsa/internal/repo/resolve"
)

// kinds gives the zero value, a regular file, for the other modes.
var kinds = map[string]resolve.Kind{modeSymlink: resolve.Symlink, modeSubmodule: resolve.Submodule}

// files makes entries readable. One call of git gives all their sizes, and the first Read gets all their contents with another.
func (h *gitHistory) files(entries []entry) ([]resolve.File, error) {
	var hashes []string
	for _, e := range entries {
		if e.mode != modeSubmodule {
			hashes = append(hashes, e.hash)
		}
	}
	sizes, err := h.sizes(hashes)
	if err != nil {
		return nil, err
	}
	contents := sync.OnceValues(func() (map[string][]byte, error) { return h.contents(sizes) })
	files := make([]resolve.File, len(entries))
	for i, e := range entries {
		files[i] = resolve.File{Path: e.path, Kind: kinds[e.mode], Size: sizes[e.hash], Read: func() ([]byte, error) {
			all, err := contents()
			data, found := all[e.hash]
			if err == nil && !found {
				err = fmt.Errorf("%s is no file, or is over the limit of %d bytes", e.path, document.MaxSize)
			}
			return data, err
		}}
	}
	return files, nil
}

func (h *gitHistory) sizes(hashes []string) (map[string]int64, error) {
	if len(hashes) == 0 {
		return nil, nil
	}
	input := []byte(strings.Join(hashes, "\n") + "\n")
	if h.isPartial() {
		// cat-file would fetch the missing files one by one. pack-objects fetches them together; its pack is not needed.
		if err := h.checkout.run(h.ctx, input, io.Discard, "pack-objects", "--quiet", "--stdout", "--window=0", "--compression=0"); err != nil {
			return nil, err
		}
	}
	out, err := h.checkout.pipe(h.ctx, input, "cat-file", "--buffer", "--batch-check=%(objectname) %(objectsize)")
	if err != nil {
		return nil, err
	}
	sizes := make(map[string]int64, len(hashes))
	for line := range strings.Lines(string(out)) {
		hash, size, _ := strings.Cut(strings.TrimSpace(line), " ")
		if sizes[hash], err = strconv.ParseInt(size, 10, 64); err != nil {
			return nil, errMissing(hash)
		}
	}
	return sizes, nil
}

// contents reads, by hash, every file that is small enough for the resolver to accept.
func (h *gitHistory) contents(sizes map[string]int64) (map[string][]byte, error) {
	var hashes []string
	for hash, size := range sizes {
		if size <= document.MaxSize {
			hashes = append(hashes, hash)
		}
	}
	out, err := h.checkout.pipe(h.ctx, []byte(strings.Join(hashes, "\n")), "cat-file", "--buffer", "--batch=%(objectname)")
	if err != nil {
		return nil, err
	}
	contents := make(map[string][]byte, len(hashes))
	for _, hash := range hashes {
		// Each object is its hash, a line break, its content and a line break.
		rest, found := bytes.CutPrefix(out, []byte(hash+"\n"))
		size := sizes[hash]
		if !found || int64(len(rest)) <= size {
			return nil, errMissing(hash)
		}
		contents[hash], out = rest[:size:size], rest[size+1:]
	}
	return contents, nil
}

func errMissing(hash string) error {
	return fmt.Errorf("git cannot read the object %s: run git fsck, or clone again", hash)
}
