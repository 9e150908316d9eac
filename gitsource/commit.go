package gitsource

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"
)

// Commit describes a commit. Each text is valid UTF-8, cut short after 1,000 bytes,
// and otherwise as its author wrote it.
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
	commit := Commit{
		SHA:       strings.ToLower(sha),
		Author:    validText(c.Author.String()),
		Committer: validText(c.Committer.String()),
		Time:      c.Committer.When.UTC(),
		Subject:   validText(c.Message),
	}
	if year := commit.Time.Year(); year < 1 || year > 9999 { // Git allows what RFC 3339 cannot write
		commit.Time = time.Time{}
	}
	for _, parent := range c.ParentHashes {
		commit.Parents = append(commit.Parents, parent.String())
	}
	return commit, nil
}

// maxText bounds what a commit can put in the journal, which keeps it for good.
const maxText = 1000

func validText(text string) string {
	if len(text) > maxText {
		text = strings.ToValidUTF8(text[:maxText], "") + "…"
	}
	return strings.ToValidUTF8(strings.TrimSpace(text), "\uFFFD")
}

func (s *Source) commitNamed(sha string) (*object.Commit, error) {
	if !plumbing.IsHash(sha) {
		return nil, fmt.Errorf("%w %q", ErrUnknownCommit, sha)
	}
	return s.commit(plumbing.NewHash(sha))
}

func (s *Source) commit(h plumbing.Hash) (*object.Commit, error) {
	o, err := s.object(h)
	if errors.Is(err, errMissing) || err == nil && o.kind != plumbing.CommitObject {
		return nil, fmt.Errorf("%w %s", ErrUnknownCommit, h)
	} else if err != nil {
		return nil, err
	}
	c, err := decodeCommit(h, o)
	if err != nil {
		return nil, fmt.Errorf("commit %s: %w", h, err)
	}
	return c, nil
}

// decodeCommit reads the tree, parents, author, committer and subject. go-git is shown no other
// header: it takes quadratic time over one of many lines, which anyone's pull request may hold.
func decodeCommit(h plumbing.Hash, o gitObject) (*object.Commit, error) {
	headers, message := splitCommit(o.data)
	c, err := parseCommit(o.kind, leadingHeaders(headers))
	subject, _, _ := bytes.Cut(bytes.TrimSpace(message), []byte("\n"))
	c.Hash, c.Message = h, string(subject[:min(len(subject), maxText+1)])
	return c, err
}

// splitCommit returns the headers with their last newline, and the message.
func splitCommit(data []byte) (headers, message []byte) {
	if end := bytes.Index(data, []byte("\n\n")); end >= 0 {
		return data[:end+1], data[end+2:]
	}
	return data, nil
}

// leadingHeaders returns those that Git reads by their position, and which so must come first.
func leadingHeaders(headers []byte) []byte {
	end := 0
	for line := range bytes.Lines(headers) {
		switch name, _, _ := bytes.Cut(line, []byte(" ")); string(name) {
		case "tree", "parent", "author", "committer":
			end += len(line)
		default:
			return headers[:end]
		}
	}
	return headers
}

func parseCommit(kind plumbing.ObjectType, data []byte) (*object.Commit, error) {
	encoded := &plumbing.MemoryObject{}
	encoded.SetType(kind)
	_, _ = encoded.Write(data) // it only appends
	c := &object.Commit{}
	return c, c.Decode(encoded)
}
