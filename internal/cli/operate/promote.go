package operate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sorsa-gitops/sorsa/internal/cli/term"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/repo/edit"
)

func promoteCommand() *command {
	c := newCommand("promote SERVICE... --from ENVIRONMENT --to ENVIRONMENT", "Carry a service's image from one environment to another",
		`It names all else that differs between the two, which stays behind. With the server of the first
environment, it refuses an image that is not known to work there.`,
		"shop/cart --from staging --to prod --pr --server https://sorsa.staging.example.com", "--project shop --from staging --to prod --pr")
	c.Flags().StringVar(&c.from, "from", "", "the environment whose image to take, as Git has it (required)")
	c.Flags().StringVar(&c.environment, "to", "", "the environment to give it to (required)")
	force := c.Flags().Bool("force", false, "promote the image even if the server says that it failed, or has not run")
	c.Flags().Lookup("environment").Hidden = true
	c.MarkFlagsMutuallyExclusive("to", "environment")
	c.completeEnvironments("from", "to")

	vet := func(key manifest.Key, image string) (string, error) {
		if c.live.Environment != c.from {
			return fmt.Sprintf("Not checked: whether %s works in %s. That needs its server.", image, c.from), nil
		}
		switch doubt := c.doubtAbout(key, image); {
		case doubt == "":
			return "", nil
		case *force:
			return "Forced, although " + doubt + ".", nil
		default:
			return "", fmt.Errorf("%s: %s; --force promotes it anyway", key, doubt)
		}
	}
	c.operation = func([]string) (edit.Operation, error) {
		if c.from == "" || c.environment == "" || c.from == c.environment {
			return nil, term.Usagef("name two different environments with --from and --to")
		}
		return edit.Promote(c.from, vet), nil
	}
	return c
}

// doubtAbout says why an image is not known to work in the server's environment, or returns "" if it is.
func (c *command) doubtAbout(key manifest.Key, image string) string {
	statuses, _ := c.live.Live.Services(key.Project) // askServer has read them all
	i := slices.IndexFunc(statuses, func(status state.Status) bool { return status.Key() == key })
	if i < 0 {
		return fmt.Sprintf("%s does not run %s", c.from, key)
	}
	status := &statuses[i]
	detail := strings.TrimSuffix(" ("+status.Detail+")", " ()")
	switch {
	case status.RolledBack && status.AskedImage == image && status.Image != image:
		return fmt.Sprintf("%s rolled %s back, and runs %s%s", c.from, image, status.Image, detail)
	case status.Image != image:
		return fmt.Sprintf("%s runs %s, not %s%s", c.from, status.Image, image, detail)
	case status.Lifecycle == state.Failed || status.Lifecycle == state.Unavailable:
		return fmt.Sprintf("%s is %s in %s%s", image, status.Lifecycle, c.from, detail)
	case c.lastReadyImage(status) != image:
		return fmt.Sprintf("%s has not been Ready in %s%s", image, c.from, detail)
	default:
		return ""
	}
}

// lastReadyImage returns "" if no version has been Ready, or the server cannot say which image it had.
func (c *command) lastReadyImage(status *state.Status) string {
	if status.RunningDigest == status.Digest {
		return status.AskedImage
	}
	if client, err := c.server.Client(); err == nil && status.RunningDigest != "" {
		if service, err := client.Content(c.Context(), status.RunningDigest); err == nil {
			return service.Image
		}
	}
	return ""
}
