package gitsource

import (
	"bytes"
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
)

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
	h, err := s.resolveName(parts[1])
	for _, step := range revisionStep.FindAllString(parts[2], -1) {
		n, _ := strconv.Atoi(cmp.Or(step[1:], "1")) // the syntax allows only digits
		times, parent := n, 1
		if step[0] == '^' {
			times, parent = min(n, 1), n
		}
		for ; times > 0 && err == nil; times-- {
			h, err = s.nthParent(h, parent)
		}
	}
	if err == nil {
		_, err = s.commit(h)
	}
	if errors.Is(err, ErrUnknownCommit) && !errors.Is(err, errAmbiguous) {
		return "", fmt.Errorf("%w %q", ErrUnknownCommit, rev)
	} else if err != nil {
		return "", err
	}
	return h.String(), nil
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

func (s *Source) nthParent(h plumbing.Hash, n int) (plumbing.Hash, error) {
	c, err := s.commit(h)
	if err != nil {
		return h, err
	}
	if n > len(c.ParentHashes) {
		return h, ErrUnknownCommit
	}
	return c.ParentHashes[n-1], nil
}

// resolveName tries what Git tries, in the order of gitrevisions(7).
func (s *Source) resolveName(name string) (plumbing.Hash, error) {
	if plumbing.IsHash(name) {
		return s.peel(plumbing.NewHash(name))
	}
	if name == "@" {
		name = "HEAD"
	}
	for _, rule := range plumbing.RefRevParseRules {
		if h, err := s.lookUp(fmt.Sprintf(rule, name)); err != nil {
			return h, err
		} else if !h.IsZero() {
			return s.peel(h)
		}
	}
	if !abbreviation.MatchString(name) {
		return plumbing.ZeroHash, ErrUnknownCommit
	}
	return s.expand(strings.ToLower(name))
}

// lookUp returns what a ref points to as far as is known here, or the zero hash.
func (s *Source) lookUp(ref string) (plumbing.Hash, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	switch {
	case s.local != nil:
		if err := s.local.refresh(); err != nil {
			return plumbing.ZeroHash, err
		}
		return s.local.ref(ref)
	case ref == s.ref, ref == "HEAD", ref == "refs/remotes/origin/"+strings.TrimPrefix(s.ref, branchPrefix):
		return s.main.tip(s.ref), nil
	case s.others[ref] != nil:
		return s.others[ref].tip, nil
	}
	return plumbing.ZeroHash, nil
}

var errAmbiguous = errors.New("several commits start so; give more digits")

func (s *Source) expand(prefix string) (plumbing.Hash, error) {
	wholeBytes, _ := hex.DecodeString(prefix) // it stops at an odd last digit
	s.mu.RLock()
	candidates, err := cmp.Or(s.local, &s.main.repository).hashesWithPrefix(wholeBytes)
	s.mu.RUnlock()
	if err != nil {
		return plumbing.ZeroHash, err
	}
	var commits []plumbing.Hash
	for _, candidate := range slices.DeleteFunc(candidates, func(h plumbing.Hash) bool { return !strings.HasPrefix(h.String(), prefix) }) {
		if h, err := s.peel(candidate); err == nil && !slices.Contains(commits, h) {
			commits = append(commits, h)
		} else if err != nil && !errors.Is(err, ErrUnknownCommit) {
			return h, err
		}
	}
	switch len(commits) {
	case 0:
		return plumbing.ZeroHash, ErrUnknownCommit
	case 1:
		return commits[0], nil
	}
	return plumbing.ZeroHash, fmt.Errorf("%w %q: %w", ErrUnknownCommit, prefix, errAmbiguous)
}

// peel follows annotated tags to a commit.
func (s *Source) peel(h plumbing.Hash) (plumbing.Hash, error) {
	for {
		o, err := s.object(h)
		switch {
		case err != nil && !errors.Is(err, errMissing) && !errors.Is(err, errTooLarge):
			return h, err
		case o.kind == plumbing.CommitObject:
			return h, nil
		case o.kind != plumbing.TagObject:
			return h, fmt.Errorf("%w %s", ErrUnknownCommit, h)
		}
		line, _, _ := bytes.Cut(o.data, []byte("\n"))
		h = plumbing.NewHash(strings.TrimPrefix(string(line), "object "))
	}
}
