package remote

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/sorsa-gitops/sorsa/internal/cli/checkout"
	"github.com/sorsa-gitops/sorsa/internal/cli/term"
)

const (
	revisionExample = "a commit, such as HEAD or a SHA"
	revisionHelp    = "\n\nREV is a SHA or the start of one, or a revision of the checkout in the current\nfolder, such as HEAD or origin/main~2."
)

var hexadecimal = regexp.MustCompile(`^(?i:[0-9a-f]{4,64})$`)

// resolveRange reads REV, or A..B, in which HEAD may be left out as in Git. after is empty for a single revision.
func resolveRange(ctx context.Context, text string) (after, last string, err error) {
	from, to, isRange := strings.Cut(text, "..")
	if !isRange {
		last, err = resolveRevision(ctx, text)
		return "", last, err
	}
	if strings.HasPrefix(to, ".") {
		return "", "", term.Usagef("write a range with two dots, as A..B")
	}
	// A forge gives a SHA of zeros as the commit before a new branch's first.
	if from == "" || strings.Trim(from, "0") != "" {
		if after, err = resolveRevision(ctx, cmp.Or(from, "HEAD")); err != nil {
			return "", "", err
		}
	}
	last, err = resolveRevision(ctx, cmp.Or(to, "HEAD"))
	return after, last, err
}

// resolveRevision returns a SHA or, if only the server can know the rest, the start of one.
func resolveRevision(ctx context.Context, rev string) (string, error) {
	// The checkout comes first: a branch or a tag can look like a short SHA, and an annotated tag has a SHA of its own.
	sha, err := resolveInCheckout(ctx, rev)
	switch {
	case err == nil:
		return sha, nil
	case hexadecimal.MatchString(rev):
		return strings.ToLower(rev), nil
	default:
		return "", fmt.Errorf("cannot tell which commit %s is: %w; give its SHA, or run this in the deployment repository", rev, err)
	}
}

func resolveInCheckout(ctx context.Context, rev string) (string, error) {
	repository, err := checkout.Open(ctx, ".", io.Discard)
	if err != nil {
		return "", err
	}
	defer repository.Close()
	return repository.Resolve(rev)
}
