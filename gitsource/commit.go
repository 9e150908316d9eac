package gitsource

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"

	"github.com/sorsa-gitops/sorsa/gitsource/internal/store"
)

// Commit describes a commit. Its text is valid UTF-8, and otherwise as its author wrote it.
type Commit struct {
	SHA     string
	Parents []string
	// Author and Committer have the form "Name <email>".
	Author, Committer string
	// Time is the committer's, in UTC.
	Time time.Time
	// Subject is the first line of the message.
	Subject string
}

// Commit returns the commit with a SHA, or an error that matches [ErrUnknownCommit].
func (s *Source) Commit(sha string) (Commit, error) {
	c, err := s.commitNamed(sha)
	if err != nil {
		return Commit{}, err
	}
	subject, _, _ := strings.Cut(strings.TrimSpace(c.Message), "\n")
	commit := Commit{
		SHA:       strings.ToLower(sha),
		Author:    validText(c.Author.String()),
		Committer: validText(c.Committer.String()),
		Time:      c.Committer.When.UTC(),
		Subject:   validText(subject),
	}
	if year := commit.Time.Year(); year < 1 || year > 9999 { // Git allows what RFC 3339 cannot write
		commit.Time = time.Time{}
	}
	for _, parent := range c.ParentHashes {
		commit.Parents = append(commit.Parents, parent.String())
	}
	return commit, nil
}

// validText returns a copy, so that a short subject does not keep a long message in memory.
func validText(text string) string {
	return strings.Clone(strings.ToValidUTF8(strings.TrimSpace(text), "\uFFFD"))
}

func parseSHA(sha string) (store.Hash, error) {
	if !plumbing.IsHash(sha) {
		return store.Hash{}, fmt.Errorf("%w %q", ErrUnknownCommit, sha)
	}
	return plumbing.NewHash(sha), nil
}

func (s *Source) commitNamed(sha string) (*object.Commit, error) {
	h, err := parseSHA(sha)
	if err != nil {
		return nil, err
	}
	return s.commit(h)
}

func (s *Source) commit(h store.Hash) (*object.Commit, error) {
	o, err := s.object(h)
	if errors.Is(err, store.ErrMissing) || err == nil && o.Type != plumbing.CommitObject {
		return nil, fmt.Errorf("%w %s", ErrUnknownCommit, h)
	} else if err != nil {
		return nil, err
	}
	c, err := decodeCommit(o)
	if err != nil {
		return nil, fmt.Errorf("commit %s: %w", h, err)
	}
	return c, nil
}

func (s *Source) object(h store.Hash) (store.Object, error) {
	s.reads.Add(1)
	o, err := s.backend.Read(h)
	if err != nil {
		return o, fmt.Errorf("object %s: %w", h, err)
	}
	return o, nil
}

func decodeCommit(o store.Object) (*object.Commit, error) {
	encoded := &plumbing.MemoryObject{}
	encoded.SetType(o.Type)
	_, _ = encoded.Write(o.Data) // it only appends
	c := &object.Commit{}
	return c, c.Decode(encoded)
}
