// Package gitsource follows one branch of a Git repository: it fetches, walks commits,
// lists what changed, reads files and verifies signatures. It needs no git program.
//
// A remote repository is kept as a bare clone, which is only a cache: if it is damaged or deleted, the next Fetch
// replaces it. A repository on this machine is read in place. What cannot be read is always an error, never an absence.
//
// A SHA is 40 hex digits; [Source.Resolve] turns other revisions into one. Paths use
// forward slashes. A [Source] is safe for concurrent use, and no read waits for a fetch.
package gitsource

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"golang.org/x/sync/semaphore"
)

var (
	// ErrEmpty means that the repository has no branch yet.
	ErrEmpty = errors.New("the repository is empty")
	// ErrNoBranch means that the repository lacks the branch, or the ref given to FetchRef.
	ErrNoBranch = errors.New("no such branch")
	// ErrNotFound means that there is no repository at the URL or folder.
	ErrNotFound = errors.New("repository not found")
	// ErrDenied means that the server refused the credentials, or that its SSH host key is not trusted.
	ErrDenied = errors.New("access denied")
	// ErrUnknownCommit means that a revision names no commit that is here.
	ErrUnknownCommit = errors.New("unknown commit")
	// ErrUnrelated means that two commits share no history that is here.
	ErrUnrelated = errors.New("no common ancestor")
	// ErrNoPath means that a commit has no folder at a path.
	ErrNoPath = errors.New("no such folder")
	// ErrUnreadable means that a commit is malformed or over a limit, so that trying again cannot help.
	ErrUnreadable = errors.New("the commit cannot be read")
	// ErrUnverified means that a commit has no good signature by a trusted key.
	ErrUnverified = errors.New("commit is not verified")
)

// ThrottledError means that the server asked for fewer requests.
type ThrottledError struct {
	RetryAfter time.Duration // 0 if it did not say for how long
}

func (ThrottledError) Error() string { return "the server asks for fewer requests" }

// Options say what to follow and how to reach it. The files are read again whenever they change.
type Options struct {
	// URL is an https, http, ssh or file URL, user@host:path, or a path. It may hold credentials.
	URL string
	// Branch defaults to main.
	Branch string
	// Dir becomes the bare clone of a remote repository, replacing any that is there. Only one Source may use it at a time.
	Dir string

	// Username goes with Token, and defaults to the URL's user, or else x-access-token.
	Username string
	// Token is called for each fetch over HTTP, perhaps concurrently. An empty token is none.
	Token func(context.Context) (string, error)
	// SSHKeyFile is a private key without a passphrase.
	SSHKeyFile string
	// KnownHostsFile defaults to ~/.ssh/known_hosts.
	KnownHostsFile string
	// CAFile holds PEM certificates to trust besides the system's.
	CAFile string
	// ProxyURL is an http, https or socks5 URL. For HTTP it defaults to HTTPS_PROXY and its like.
	ProxyURL string
	// TrustedKeysFile holds the SSH and OpenPGP keys that Verify accepts.
	TrustedKeysFile string

	// Timeout is the longest that the server may stay silent. It defaults to 30 seconds.
	Timeout time.Duration
	// MaxFileSize is the size in bytes of the largest file that will be read: by default and
	// at most 64 MiB. A server that can filter is asked not to send larger ones.
	MaxFileSize int64
}

const (
	defaultTimeout = 30 * time.Second
	branchPrefix   = "refs/heads/"

	// The names of Dir's subfolders start with these: a clone of the branch that is not yet in place, and another
	// ref's. Open deletes them all, and with them the caches of older releases, which had the same names.
	branchFolder = "branch-"
	otherFolder  = "ref-"
)

// Source is an open repository.
type Source struct {
	name     string // for errors
	ref      string // the branch's full name, or HEAD for a checkout
	options  Options
	reads    atomic.Int64
	filtered atomic.Bool // the server has been asked to leave large files out

	keysMu   sync.Mutex
	keysFile string // what the trusted keys file held when it was parsed
	keys     *keyring

	// Close cancels ctx, and then waits for open, which each fetch holds for reading.
	ctx    context.Context
	cancel context.CancelCauseFunc
	open   sync.RWMutex

	// writer is held by the one fetch that may write to main or replace it. It guards the next three.
	writer     *semaphore.Weighted
	remote     *remote // nil for a repository on this machine, which main then reads in place
	renewAfter time.Time
	spareBytes int64

	// mu is held for reading while a clone is read, and is never held across the network.
	mu     sync.RWMutex
	main   *clone
	others map[string]*clone // by ref, each with only what that adds to the branch
}

func newSource(name, ref string) *Source {
	s := &Source{name: name, ref: ref, writer: semaphore.NewWeighted(1), spareBytes: spareBytes, main: &clone{}, others: map[string]*clone{}}
	s.ctx, s.cancel = context.WithCancelCause(context.Background())
	return s
}

// Open checks the options and the files that they name. It does not use the network.
func Open(options Options) (*Source, error) {
	address, err := parseAddress(options.URL)
	if err != nil {
		return nil, err
	}
	options.Timeout = cmp.Or(max(options.Timeout, 0), defaultTimeout)
	options.MaxFileSize = min(cmp.Or(max(options.MaxFileSize, 0), maxObjectSize), maxObjectSize)
	s := newSource(Redact(options.URL), branchPrefix+cmp.Or(options.Branch, "main"))
	if s.options = options; !validRef(s.ref) {
		return nil, fmt.Errorf("%q is not a valid branch name", options.Branch)
	}
	if _, err := s.trustedKeys(); err != nil {
		return nil, err
	} else if address.Scheme == "file" {
		s.main.dir = address.Path
		return s, nil
	}
	if s.remote, err = newRemote(address, options); err != nil {
		return nil, err
	} else if options.Dir == "" {
		return nil, errors.New("a remote repository needs a folder for its clone")
	} else if err := os.MkdirAll(options.Dir, 0o700); err != nil {
		return nil, err
	}
	s.removeSubfolders()
	s.main = openClone(options.Dir, options.MaxFileSize)
	s.filtered.Store(s.main.inventory.OmitsOver > 0)
	return s, nil
}

func validRef(name string) bool {
	return strings.HasPrefix(name, "refs/") && plumbing.ReferenceName(name).Validate() == nil
}

func (s *Source) removeSubfolders() {
	entries, _ := os.ReadDir(s.options.Dir) // what stays only wastes space
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), branchFolder) || strings.HasPrefix(entry.Name(), otherFolder) {
			_ = os.RemoveAll(filepath.Join(s.options.Dir, entry.Name()))
		}
	}
}

// clones returns them all, the branch's first. The caller holds mu.
func (s *Source) clones() []*clone {
	return slices.AppendSeq([]*clone{s.main}, maps.Values(s.others))
}

// OpenLocal opens the checkout that holds dir, and never writes to it. The prefix is dir's
// path from the top of the checkout, and empty at the top. Fetch returns its HEAD.
func OpenLocal(dir string) (_ *Source, prefix string, err error) {
	start, err := filepath.Abs(dir)
	if err == nil {
		start, err = filepath.EvalSymlinks(start)
	}
	if err != nil {
		return nil, "", err
	}
	for top := start; ; top = filepath.Dir(top) {
		s := newSource(top, "HEAD")
		s.main.dir = top
		if err := s.main.refresh(); err == nil {
			return s, filepath.ToSlash(prefix), nil
		} else if !errors.Is(err, ErrNotFound) {
			return nil, "", fmt.Errorf("%s: %w", top, err)
		} else if top == filepath.Dir(top) {
			return nil, "", fmt.Errorf("%w: %s is not inside a Git checkout", ErrNotFound, dir)
		}
		prefix = filepath.Join(filepath.Base(top), prefix)
	}
}

// Close interrupts any fetch, and releases the connection and the files.
func (s *Source) Close() error {
	s.cancel(errClosed)
	s.open.Lock()
	defer s.open.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range s.clones() {
		c.closeFiles()
	}
	if s.remote != nil {
		s.remote.close()
		s.removeSubfolders()
	}
	return nil
}

// ObjectsRead counts the commits, trees and blobs loaded so far, whether from disk or from the cache.
func (s *Source) ObjectsRead() int64 { return s.reads.Load() }

// reread calls parse if a file, which errors describe as what, no longer holds what was last parsed. An empty path is no file.
func reread(what, path string, last *string, parse func([]byte) error) error {
	if path == "" {
		return nil
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return fmt.Errorf("%s: %w", what, err)
	} else if *last != "" && *last == string(content) {
		return nil
	}
	*last = ""
	if err := parse(bytes.TrimPrefix(content, []byte("\uFEFF"))); err != nil {
		return fmt.Errorf("%s %s: %w", what, path, err)
	}
	*last = string(content)
	return nil
}
