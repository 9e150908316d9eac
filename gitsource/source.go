// Package gitsource follows one branch of a Git repository: it fetches, walks commits,
// lists what changed, reads files and verifies signatures. It needs no git program.
//
// A remote repository is cloned into a folder that is only a cache: if it is damaged or
// deleted, the next Fetch replaces it. A repository on this machine is read in place.
// What cannot be read is always an error, never an absence.
//
// A SHA is 40 hex digits; [Source.Resolve] turns other revisions into one. Paths use
// forward slashes. A [Source] is safe for concurrent use, and no read waits for a fetch.
package gitsource

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/sorsa-gitops/sorsa/gitsource/internal/remote"
	"github.com/sorsa-gitops/sorsa/gitsource/internal/reread"
	"github.com/sorsa-gitops/sorsa/gitsource/internal/store"
)

var (
	// ErrEmpty means that the repository has no branch yet.
	ErrEmpty = errors.New("the repository is empty")
	// ErrNoBranch means that the repository lacks the branch, or the ref given to FetchRef.
	ErrNoBranch = errors.New("no such branch")
	// ErrNotFound means that there is no repository at the URL or folder.
	ErrNotFound = remote.ErrNotFound
	// ErrDenied means that the server refused the credentials, or that its SSH host key is not trusted.
	ErrDenied = remote.ErrDenied
	// ErrUnknownCommit means that a revision names no commit that is here.
	ErrUnknownCommit = errors.New("unknown commit")
	// ErrUnrelated means that two commits share no history that is here.
	ErrUnrelated = errors.New("no common ancestor")
	// ErrNoPath means that a commit has no folder at a path.
	ErrNoPath = errors.New("no such folder")
	// ErrUnverified means that a commit has no good signature by a trusted key.
	ErrUnverified = errors.New("commit is not verified")
)

// Options say what to follow and how to reach it. The files are read again whenever they change.
type Options struct {
	// URL is an https, http, ssh or file URL, user@host:path, or a path. It may hold credentials.
	URL string
	// Branch defaults to main.
	Branch string
	// Dir holds the clone of a remote repository. Only one Source may use it at a time.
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
}

const (
	defaultTimeout = 30 * time.Second
	branchPrefix   = "refs/heads/"
)

// Source is an open repository.
type Source struct {
	name    string // for errors
	ref     string // the branch's full name, or HEAD for a checkout
	backend backend
	keys    *reread.File[*keyring]
	reads   atomic.Int64
}

// backend is where objects and refs come from: a mirror of a remote repository, or a folder.
type backend interface {
	store.Objects
	// fetch makes a ref's objects readable, and says what it points to.
	fetch(ctx context.Context, ref string) (remote.Listing, error)
	drop(ref string)
	// lookUp returns what a ref points to as far as is known here, or the zero hash.
	lookUp(ref string) (store.Hash, error)
	// suspect is told that an object which another refers to is missing.
	suspect()
	close()
}

// Open checks the options and the files that they name. It does not use the network.
func Open(options Options) (*Source, error) {
	address, err := remote.ParseAddress(options.URL)
	if err != nil {
		return nil, err
	}
	s := &Source{name: Redact(options.URL), ref: branchPrefix + cmp.Or(options.Branch, "main")}
	if !store.ValidRef(s.ref) {
		return nil, fmt.Errorf("%q is not a valid branch name", options.Branch)
	}
	if options.TrustedKeysFile != "" {
		s.keys = reread.New("trusted keys file", options.TrustedKeysFile, parseKeyring)
		if _, err := s.keys.Get(); err != nil {
			return nil, err
		}
	}
	if address.Local != "" {
		s.backend = &folder{dir: address.Local}
		return s, nil
	}
	if options.Timeout <= 0 {
		options.Timeout = defaultTimeout
	}
	s.backend, err = openMirror(options.Dir, s.ref, remote.Config{
		Address: address, Username: options.Username, Token: options.Token, Timeout: options.Timeout,
		SSHKeyFile: options.SSHKeyFile, KnownHostsFile: options.KnownHostsFile, CAFile: options.CAFile, ProxyURL: options.ProxyURL,
	})
	if err != nil {
		return nil, err
	}
	return s, nil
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
		f := &folder{dir: top}
		if _, err := f.open(); err == nil {
			return &Source{name: top, ref: "HEAD", backend: f}, filepath.ToSlash(prefix), nil
		} else if !errors.Is(err, ErrNotFound) {
			return nil, "", fmt.Errorf("%s: %w", top, err)
		}
		if top == filepath.Dir(top) {
			return nil, "", fmt.Errorf("%w: %s is not inside a Git checkout", ErrNotFound, dir)
		}
		prefix = filepath.Join(filepath.Base(top), prefix)
	}
}

// Close interrupts any fetch, and releases the connection and the files.
func (s *Source) Close() error {
	s.backend.close()
	return nil
}

// ObjectsRead counts the commits, trees and blobs loaded so far, whether from disk or from the cache.
func (s *Source) ObjectsRead() int64 { return s.reads.Load() }

// Identity returns the same text for every spelling of one repository: its host and path, without
// scheme, user, port, ".git" or a last slash. For a local repository it is the absolute path.
func Identity(url string) string {
	address, err := remote.ParseAddress(url)
	if err != nil {
		return Redact(url)
	}
	return address.Identity()
}

// Redact returns a URL without its credentials.
func Redact(url string) string { return remote.Redact(url) }
