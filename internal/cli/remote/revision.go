package remote

import (
	"fmt"
	"regexp"
	"strings"
)

const (
	revisionExample = "a commit, such as a SHA"
	revisionHelp    = "\n\nREV is a SHA or the start of one."
)

var shortSHA = regexp.MustCompile(`^(?i:[0-9a-f]{4,64})$`)

// resolveRevision returns a SHA or, if only the server can know the rest, the start of one.
func resolveRevision(rev string) (string, error) {
	if !shortSHA.MatchString(rev) {
		return "", fmt.Errorf("%s is not a SHA", rev)
	}
	return strings.ToLower(rev), nil
}
