package journal

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
)

// archiveHeader is the first line of an archive.
type archiveHeader struct {
	After Link `json:"after"`
}

// Archive writes the events that a pruning through the given one would delete: a line that
// names the event before them, and then their lines as [Snapshot.Export] writes them.
func (s *Snapshot) Archive(w io.Writer, through uint64) error {
	pruned, err := s.Pruned()
	if err != nil {
		return err
	}
	if err := json.NewEncoder(w).Encode(archiveHeader{Link{pruned.Through, pruned.Hash}}); err != nil {
		return err
	}
	return s.export(w, through)
}

// VerifyArchive checks that an archive is an unbroken chain that ends with last. It returns
// the event before its first, with which an earlier archive must end.
func VerifyArchive(archive io.Reader, last Link) (before Link, err error) {
	in := bufio.NewReader(archive)
	line, err := in.ReadBytes('\n')
	var header archiveHeader
	if err != nil || json.Unmarshal(line, &header) != nil {
		return before, cmp.Or(ignoreEOF(err), fmt.Errorf("%w: the archive does not say where it begins", ErrCorrupt))
	}
	chain := header.After
	for {
		line, err := in.ReadBytes('\n')
		if err != nil {
			if ended := len(line) == 0 && chain == last; ended && header.After != last {
				return header.After, ignoreEOF(err)
			}
			return before, cmp.Or(ignoreEOF(err), badEvent(last.Sequence, "is not the last of the archive"))
		}
		unclosed := line[:max(bytes.LastIndex(line, []byte(`,"hash":`)), 0)]
		body := append(slices.Clip(unclosed), '}')
		if chain = chain.next(body); !bytes.Equal(line, exportLine(body, chain.Hash)) {
			return before, badEvent(chain.Sequence, "does not match its hash")
		}
	}
}

func ignoreEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}
