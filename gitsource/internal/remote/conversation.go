package remote

import (
	"bufio"
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
)

// Conversation is one exchange with git-upload-pack: Find, and then perhaps Fetch.
// See gitprotocol-v2(5), and gitprotocol-pack(5) for version 0.
type Conversation struct {
	ctx       context.Context
	transport transport
	timeout   time.Duration
	watchdog  *time.Timer
	secrets   []string

	in           *bufio.Reader
	version2     bool
	firstRef     string   // version 0: the line that showed the version
	capabilities []string // version 0
}

var buffers = sync.Pool{New: func() any { return bufio.NewReaderSize(nil, 1<<16) }}

var errSHA256 = errors.New("the repository uses SHA-256 object names, and only SHA-1 is supported")

func (c *Conversation) greet() error {
	done := c.wait()
	greeting, err := c.transport.open(c)
	done()
	if c.version2 = greeting == nil; err != nil || c.version2 {
		return err
	}
	c.in.Reset(watchedReader{greeting, c})
	line, _, err := readLine(c.in)
	if strings.HasPrefix(line, "# service=") {
		if _, _, err = readLine(c.in); err == nil { // a flush follows that
			line, _, err = readLine(c.in)
		}
	}
	if line == "version 1" {
		line, _, err = readLine(c.in)
	}
	if err != nil {
		return err
	}
	if c.version2 = line == "version 2"; c.version2 {
		err = readLines(c.in, func(line string) error {
			c.capabilities = append(c.capabilities[:min(len(c.capabilities), 100)], line)
			return nil
		})
	} else {
		ref, capabilities, _ := strings.Cut(line, "\x00")
		c.firstRef, c.capabilities = ref, strings.Fields(capabilities)
	}
	if slices.Contains(c.capabilities, "object-format=sha256") {
		return errSHA256
	}
	return err
}

func (c *Conversation) send(request string) error {
	done := c.wait()
	answer, err := c.transport.send(c, []byte(request))
	done()
	c.in.Reset(watchedReader{answer, c})
	return err
}

// Listing is what the server said about a ref.
type Listing struct {
	// Hash is zero if there is no such ref.
	Hash plumbing.Hash
	// Branches then holds the names of the first few branches.
	Branches []string
}

const listedBranches = 6

// Find looks up a ref by its full name.
func (c *Conversation) Find(ref string) (found Listing, err error) {
	const heads = "refs/heads/"
	note := func(line string) error {
		hash, name, _ := strings.Cut(line, " ")
		name, _, _ = strings.Cut(name, " ")
		switch branch, isBranch := strings.CutPrefix(name, heads); {
		case hash == "shallow":
		case !plumbing.IsHash(hash):
			return errNotGit
		case name == ref:
			found.Hash = plumbing.NewHash(hash)
		case isBranch && len(found.Branches) < listedBranches:
			found.Branches = append(found.Branches, branch)
		}
		return nil
	}
	switch {
	case c.version2:
		if err = c.listRefs(ref, note); err == nil && found.Hash.IsZero() && strings.HasPrefix(ref, heads) {
			found.Branches = nil
			err = c.listRefs(heads, note)
		}
	case c.firstRef != "":
		if err = note(c.firstRef); err == nil {
			err = readLines(c.in, note)
		}
	}
	return found, err
}

func (c *Conversation) listRefs(prefix string, visit func(string) error) error {
	if err := c.send(packet("command=ls-refs") + delimiter + packet("ref-prefix "+prefix) + flush); err != nil {
		return err
	}
	return readLines(c.in, visit)
}

// Fetch hands receive a pack of what want needs beyond the commits in haves. The pack
// is not thin. There is no negotiation: haves go with the one request.
func (c *Conversation) Fetch(want plumbing.Hash, haves []plumbing.Hash, receive func(io.Reader) error) error {
	if err := c.send(c.fetchRequest(want, haves)); err != nil {
		return err
	}
	// Acknowledgements and section names come first, and say nothing that is needed.
	for {
		switch start, err := c.in.Peek(5); {
		case err != nil:
			return cutOff(err)
		case string(start[:4]) == "PACK":
			return receive(c.in)
		case start[4] <= errorBand:
			pack := &bandReader{in: c.in}
			if err := receive(pack); err != nil {
				return err
			}
			_, _ = io.CopyN(io.Discard, pack, maxPacket) // the pack is whole; this only keeps the connection usable
			return nil
		}
		if _, _, err := readLine(c.in); err != nil {
			return err
		}
	}
}

func (c *Conversation) fetchRequest(want plumbing.Hash, haves []plumbing.Hash) string {
	var rest string
	for _, have := range haves {
		rest += packet("have " + have.String())
	}
	rest += packet("done")
	wanted := "want " + want.String()
	if c.version2 {
		return packet("command=fetch") + delimiter + packet("ofs-delta") + packet("no-progress") + packet(wanted) + rest + flush
	}
	// Azure DevOps insists on multi_ack_detailed, which changes only the acknowledgements.
	for _, capability := range []string{"multi_ack_detailed", "side-band-64k", "ofs-delta", "no-progress"} {
		if slices.Contains(c.capabilities, capability) {
			wanted += " " + capability
		}
	}
	return packet(wanted) + flush + rest
}
