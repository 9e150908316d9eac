package remote

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/sorsa-gitops/sorsa/gitsource"
)

const (
	revisionExample = "a commit, such as HEAD or a SHA"
	revisionHelp    = "\n\nREV is a SHA or the start of one, or a revision of the checkout in the current\nfolder, such as HEAD or origin/main~2."
)

var (
	wholeSHA = regexp.MustCompile(`^(?i:[0-9a-f]{40}|[0-9a-f]{64})$`)
	shortSHA = regexp.MustCompile(`^(?i:[0-9a-f]{4,63})$`)
)

// resolveRevision returns a SHA or, if only the server can know the rest, the start of one.
func resolveRevision(rev string) (string, error) {
	if wholeSHA.MatchString(rev) {
		return strings.ToLower(rev), nil
	}
	// The checkout comes first, because a branch or a tag can look like a short SHA.
	sha, err := resolveInCheckout(rev)
	switch {
	case err == nil:
		return sha, nil
	case shortSHA.MatchString(rev):
		return strings.ToLower(rev), nil
	default:
		return "", fmt.Errorf("cannot tell which commit %s is: %w; give its SHA, or run this in the deployment repository", rev, err)
	}
}

func resolveInCheckout(rev string) (string, error) {
	checkout, _, err := gitsource.OpenLocal(".")
	if err != nil {
		return "", err
	}
	defer checkout.Close()
	return checkout.Resolve(rev)
}
