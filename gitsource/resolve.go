package gitsource

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/sorsa-gitops/sorsa/gitsource/internal/store"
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
	if !store.ValidRef(tag) {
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

func (s *Source) nthParent(h store.Hash, n int) (store.Hash, error) {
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
func (s *Source) resolveName(name string) (store.Hash, error) {
	if plumbing.IsHash(name) {
		return s.peel(plumbing.NewHash(name))
	}
	if name == "@" {
		name = "HEAD"
	}
	for _, rule := range plumbing.RefRevParseRules {
		if h, err := s.backend.lookUp(fmt.Sprintf(rule, name)); err != nil {
			return h, err
		} else if !h.IsZero() {
			return s.peel(h)
		}
	}
	if !abbreviation.MatchString(name) {
		return store.Hash{}, ErrUnknownCommit
	}
	return s.expand(strings.ToLower(name))
}

var errAmbiguous = errors.New("several commits start so; give more digits")

func (s *Source) expand(prefix string) (store.Hash, error) {
	candidates, err := s.backend.Expand(prefix)
	if err != nil {
		return store.Hash{}, err
	}
	var commits []store.Hash
	for _, candidate := range candidates {
		if h, err := s.peel(candidate); err == nil && !slices.Contains(commits, h) {
			commits = append(commits, h)
		} else if err != nil && !errors.Is(err, ErrUnknownCommit) {
			return h, err
		}
	}
	switch len(commits) {
	case 0:
		return store.Hash{}, ErrUnknownCommit
	case 1:
		return commits[0], nil
	}
	return store.Hash{}, fmt.Errorf("%w %q: %w", ErrUnknownCommit, prefix, errAmbiguous)
}

// peel follows annotated tags to a commit.
func (s *Source) peel(h store.Hash) (store.Hash, error) {
	for {
		o, err := s.object(h)
		switch {
		case err != nil && !errors.Is(err, store.ErrMissing) && !errors.Is(err, store.ErrTooLarge):
			return h, err
		case o.Type == plumbing.CommitObject:
			return h, nil
		case o.Type != plumbing.TagObject:
			return h, fmt.Errorf("%w %s", ErrUnknownCommit, h)
		}
		line, _, _ := bytes.Cut(o.Data, []byte("\n"))
		h = plumbing.NewHash(strings.TrimPrefix(string(line), "object "))
	}
}
