package run

import (
	"github.com/spf13/pflag"
)

// forgeOptions are the flags that concern a forge.
type forgeOptions struct{}

func (*forgeOptions) addFlags(*pflag.FlagSet) {}

// connect sets p.loops.Forge, p.server.Hooks and, for a GitHub App, p.git.Token. It does no network I/O.
func (*forgeOptions) connect(*process) error { return nil }
