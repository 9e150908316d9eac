package gitsource

import (
	"bytes"
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"
	"golang.org/x/text/encoding/htmlindex"
)

// Commit describes a commit. Each text is valid UTF-8, cut short after 1,000 bytes,
// and otherwise as its author wrote it, in whatever encoding the commit declares.
type Commit struct {
	SHA               string
	Parents           []string
	Author, Committer string    // of the form "Name <email>"
	Time              time.Time // the committer's, in UTC
	Subject           string    // the first line of the message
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
	return decodeCommit(h, o)
}

// decodeCommit reads the tree, parents, author, committer and subject. go-git is shown no other
// header: it takes quadratic time over one of many lines, which anyone's pull request may hold.
func decodeCommit(h plumbing.Hash, o gitObject) (*object.Commit, error) {
	headers, message, _ := bytes.Cut(o.data, []byte("\n\n"))
	c, err := parseCommit(leadingHeaders.Find(o.data))
	if err != nil {
		return nil, fmt.Errorf("commit %s: %w", h, err)
	}
	subject, _, _ := bytes.Cut(bytes.TrimSpace(message), []byte("\n"))
	c.Hash, c.Message = h, string(subject[:min(len(subject), 4*maxText)])
	_, declared, _ := bytes.Cut(headers, []byte("\nencoding "))
	name, _, _ := strings.Cut(strings.ToLower(string(declared)), "\n")
	if charset, _ := htmlindex.Get(strings.Replace(name, "latin-", "latin", 1)); charset != nil {
		for _, text := range []*string{&c.Message, &c.Author.Name, &c.Author.Email, &c.Committer.Name, &c.Committer.Email} {
			*text, _ = charset.NewDecoder().String(*text) // it replaces what it cannot decode
		}
	}
	return c, nil
}

// leadingHeaders matches those that Git reads by their position, and which so must come first.
var leadingHeaders = regexp.MustCompile(`^(?:(?:tree|parent|author|committer) .*\n?)*`)

func parseCommit(data []byte) (*object.Commit, error) {
	c, encoded := &object.Commit{}, &plumbing.MemoryObject{}
	encoded.SetType(plumbing.CommitObject)
	_, _ = encoded.Write(data) // it only appends
	return c, c.Decode(encoded)
}

var (
	revisionSyntax = regexp.MustCompile(`^([^~^]+)((?:[~^]\d{0,9})*)(?:\^\{(?:commit)?\})?$`)
	revisionStep   = regexp.MustCompile(`[~^]\d*`)
	abbreviation   = regexp.MustCompile(`^[0-9a-fA-F]{4,39}$`)
)

// Resolve returns the SHA of a revision: a SHA or a unique start of one, HEAD, or a ref's name,
// followed by any steps of the forms ~n and ^n. Of a remote repository's refs, only the branch
// and those given to FetchRef are known.
func (s *Source) Resolve(rev string) (sha string, err error) {
	parts := revisionSyntax.FindStringSubmatch(rev)
	if parts == nil {
		return "", fmt.Errorf("%w %q", ErrUnknownCommit, rev)
	}
	c, err := s.resolveName(parts[1])
	for _, step := range revisionStep.FindAllString(parts[2], -1) {
		n, _ := strconv.Atoi(cmp.Or(step[1:], "1")) // the syntax allows only digits
		times, parent := n, 1
		if step[0] == '^' {
			times, parent = min(n, 1), n
		}
		for ; times > 0 && err == nil; times-- {
			if err = ErrUnknownCommit; parent <= len(c.ParentHashes) {
				c, err = s.commit(c.ParentHashes[parent-1])
			}
		}
	}
	if errors.Is(err, ErrUnknownCommit) && !errors.Is(err, errAmbiguous) {
		return "", fmt.Errorf("%w %q", ErrUnknownCommit, rev)
	} else if err != nil {
		return "", err
	}
	return c.Hash.String(), nil
}

// Locate is [Source.Resolve], but asks the server for a tag if the name is not known here. Only the
// branch's commits stay readable. An error that does not match [ErrUnknownCommit] may pass by itself.
func (s *Source) Locate(ctx context.Context, rev string) (sha string, err error) {
	sha, err = s.Resolve(rev)
	parts := revisionSyntax.FindStringSubmatch(rev)
	if !errors.Is(err, ErrUnknownCommit) || parts == nil {
		return sha, err
	}
	tag := "refs/tags/" + strings.TrimPrefix(strings.TrimPrefix(parts[1], "refs/"), "tags/")
	if !validRef(tag) {
		return "", err
	}
	defer s.DropRef(tag)
	if _, fetchErr := s.FetchRef(ctx, tag); errors.Is(fetchErr, ErrNoBranch) {
		return "", err
	} else if fetchErr != nil {
		return "", fetchErr
	}
	return s.Resolve(rev)
}

// resolveName tries what Git tries, in the order of gitrevisions(7). go-git takes the first commit that an abbreviation fits.
func (s *Source) resolveName(name string) (*object.Commit, error) {
	if plumbing.IsHash(name) {
		return s.peel(plumbing.NewHash(name))
	} else if name == "@" {
		name = "HEAD"
	}
	for _, rule := range plumbing.RefRevParseRules {
		if h, err := s.lookUp(fmt.Sprintf(rule, name)); err != nil {
			return nil, err
		} else if !h.IsZero() {
			return s.peel(h)
		}
	}
	if !abbreviation.MatchString(name) {
		return nil, ErrUnknownCommit
	}
	return s.expand(strings.ToLower(name))
}

// lookUp returns what a ref points to as far as is known here, or the zero hash.
func (s *Source) lookUp(ref string) (plumbing.Hash, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	switch {
	case s.remote == nil:
		if err := s.main.refresh(); err != nil {
			return plumbing.ZeroHash, err
		}
		return s.main.ref(ref)
	case ref == s.ref, ref == "HEAD", ref == "refs/remotes/origin/"+strings.TrimPrefix(s.ref, branchPrefix):
		return s.main.tip(s.ref), nil
	case s.others[ref] != nil:
		return s.others[ref].target, nil
	}
	return plumbing.ZeroHash, nil
}

var errAmbiguous = errors.New("several commits start so; give more digits")

func (s *Source) expand(prefix string) (found *object.Commit, _ error) {
	wholeBytes, _ := hex.DecodeString(prefix) // it stops at an odd last digit
	s.mu.RLock()
	candidates, err := s.main.hashesWithPrefix(wholeBytes)
	s.mu.RUnlock()
	for _, h := range candidates {
		if !strings.HasPrefix(h.String(), prefix) {
			continue
		}
		if c, err := s.peel(h); err == nil && found != nil && found.Hash != c.Hash {
			return nil, fmt.Errorf("%w %q: %w", ErrUnknownCommit, prefix, errAmbiguous)
		} else if err == nil {
			found = c
		} else if !errors.Is(err, ErrUnknownCommit) {
			return nil, err
		}
	}
	if found == nil {
		return nil, cmp.Or(err, ErrUnknownCommit)
	}
	return found, nil
}

// peel follows annotated tags to a commit.
func (s *Source) peel(h plumbing.Hash) (*object.Commit, error) {
	if o, _ := s.object(h); o.kind == plumbing.TagObject { // an error shows again below
		line, _, _ := bytes.Cut(o.data, []byte("\n"))
		return s.peel(plumbing.NewHash(strings.TrimPrefix(string(line), "object ")))
	}
	return s.commit(h)
}
