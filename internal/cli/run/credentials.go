package run

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"

	"github.com/sorsa-gitops/sorsa/gitsource"
)

// credentialsDigest changes whenever the token, the SSH key or the known hosts do.
// One that cannot be read counts as empty: the next fetch says why.
func credentialsDigest(ctx context.Context, git gitsource.Options) string {
	var token string
	if git.Token != nil {
		token, _ = git.Token(ctx)
	}
	key, _ := os.ReadFile(git.SSHKeyFile)
	hosts, _ := os.ReadFile(git.KnownHostsFile)
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %q %q", token, key, hosts)))
}
