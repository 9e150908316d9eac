package run

import (
	"fmt"
	"strings"

	"github.com/sorsa-gitops/sorsa/internal/notify"
)

// loadReceivers sets p.loops.Receivers. It does no network I/O.
func (o *options) loadReceivers(p *process) (err error) {
	if o.notifyFile == "" {
		return nil
	}
	if p.loops.Receivers, err = notify.Load(o.notifyFile); err != nil {
		return fmt.Errorf("--notify-file: %w", err)
	}
	if p.loops.PublicURL = strings.TrimRight(o.forge.publicURL, "/"); p.loops.PublicURL == "" && len(p.loops.Receivers) > 0 {
		p.loops.Logger.Warn("notices will have no link: give --public-url")
	}
	return nil
}
