// Package operate holds the commands that change a service by committing to Git,
// and the emergency override that does not wait for Git.
package operate

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/sorsa-gitops/sorsa/internal/cli/term"
	"github.com/sorsa-gitops/sorsa/internal/repo/edit"
)

// Commands returns the subcommands of services that change one.
func Commands() []*cobra.Command {
	var commands []*cobra.Command
	for _, c := range []*command{
		withOverride(simple("pause", "Stop a service's instances", edit.Pause), true),
		withOverride(simple("resume", "Start a paused service again", edit.Resume), false),
		simple("restart", "Replace a service's instances", func() edit.Operation { return edit.Restart(time.Now()) }),
		simple("expose", "Give a service its public hostname", edit.Expose),
		simple("unexpose", "Take a service's public hostname away", edit.Unexpose),
		setImageCommand(), setSecretCommand(), resealCommand(), promoteCommand(), rollbackCommand(), deleteCommand(),
	} {
		commands = append(commands, c.Command)
	}
	return commands
}

func simple(verb, short string, operation func() edit.Operation) *command {
	c := newCommand(verb+" SERVICE", short, "", "shop/cart", "shop/cart --environment prod --push", "shop/cart --environment prod --pr")
	c.operation = func([]string) (edit.Operation, error) { return operation(), nil }
	return c
}

func setImageCommand() *command {
	c := newCommand("set-image SERVICE (IMAGE | --tag TAG)", "Change the image that a service runs",
		"The image is written in the descriptor, or in the environment file if that sets it already\nor the descriptor also serves another environment.",
		"shop/cart registry.example.com/cart:1.4.2 --environment staging --push", "shop/cart --tag 1.4.3")
	c.Args = cobra.RangeArgs(1, 2)
	tag := c.Flags().String("tag", "", "keep the image's repository, and give it this `TAG` or digest")
	c.operation = func(args []string) (edit.Operation, error) {
		switch hasImage := len(args) == 2; {
		case hasImage && !c.Flags().Changed("tag"):
			return edit.SetImage(args[1]), nil
		case !hasImage && *tag != "":
			return edit.SetTag(*tag), nil
		default:
			return nil, term.Usagef("give either an image or --tag")
		}
	}
	return c
}

func deleteCommand() *command {
	c := newCommand("delete SERVICE", "Delete a service from an environment",
		"While other environments run the service, it is only disabled in this one. With the last, its\ndescriptor goes too. Its database is never deleted.",
		"shop/cart --environment staging", "legacy/last --allow-delete --pr")
	allow := c.Flags().Bool("allow-delete", false, "add the allowDelete entry, if the deletion would be held or is held already")
	c.operation = func([]string) (edit.Operation, error) { return edit.Delete(*allow), nil }
	return c
}
