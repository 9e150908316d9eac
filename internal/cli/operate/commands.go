// Package operate holds the commands that change a service by committing to Git,
// and the emergency override that does not wait for Git.
package operate

import (
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sorsa-gitops/sorsa/internal/cli/term"
	"github.com/sorsa-gitops/sorsa/internal/repo/edit"
)

// Commands returns the subcommands of services that change them.
func Commands() []*cobra.Command {
	var commands []*cobra.Command
	for _, c := range []*command{
		withOverride(simple("pause", "Stop a service's instances", edit.Pause), true),
		withOverride(simple("resume", "Start a paused service again", edit.Resume), false),
		withUrgent(simple("restart", "Replace a service's instances", func() edit.Operation { return edit.Restart(time.Now()) })),
		simple("expose", "Give a service its public hostname", edit.Expose),
		simple("unexpose", "Take a service's public hostname away", edit.Unexpose),
		releaseCommand(), withUrgent(setImageCommand()), withUrgent(setSecretCommand()), resealCommand(), promoteCommand(), withUrgent(rollbackCommand()), deleteCommand(),
	} {
		commands = append(commands, c.Command)
	}
	return commands
}

func simple(verb, short string, operation func() edit.Operation) *command {
	c := newCommand(verb+" SERVICE...", short, "", "shop/cart", "shop/cart shop/web --environment prod --push", "--project shop --environment prod --pr")
	c.operation = func([]string) (edit.Operation, error) { return operation(), nil }
	return c
}

func releaseCommand() *command {
	c := newCommand("release SERVICE... --urgent REASON", "Release what waits for a service, now",
		"Everything that Git asks for and the service does not run yet goes out, past freezes, windows,\nwaves, halts, bakes and other environments. It still waits for needs, and is rolled back if it fails.",
		"shop/cart --urgent INC-4711 --environment prod --push")
	reason := c.Flags().String("urgent", "", "the `REASON`, such as an incident's number (required)")
	c.operation = func([]string) (edit.Operation, error) {
		if strings.TrimSpace(*reason) == "" {
			return nil, term.Usagef("give the reason with --urgent, such as --urgent INC-4711")
		}
		return edit.Urgent(*reason), nil
	}
	return c
}

// withUrgent lets the change that a command makes pass the gate, in the same commit.
func withUrgent(c *command) *command {
	reason, operation := c.Flags().String("urgent", "", "release it now, past freezes, windows and the like, for this `REASON`"), c.operation
	c.operation = func(args []string) (edit.Operation, error) {
		change, err := operation(args)
		if err != nil || !c.Flags().Changed("urgent") {
			return change, err
		}
		return edit.Urgently(change, *reason), nil
	}
	return c
}

func setImageCommand() *command {
	c := newCommand("set-image SERVICE... (IMAGE | --tag TAG)", "Change the image that a service runs",
		`The image is written in the descriptor, or in the environment file if that sets it already
or the descriptor also serves another environment. Of the services that a pattern matches,
IMAGE goes to those that run an image of the same repository.`,
		"shop/cart registry.example.com/cart:1.4.2 --environment staging --push", "shop/cart shop/web --tag 1.4.3")
	tag := c.Flags().String("tag", "", "keep the image's repository, and give it this `TAG` or digest")
	c.values = func() int {
		if c.Flags().Changed("tag") {
			return 0
		}
		return 1
	}
	c.operation = func(values []string) (edit.Operation, error) {
		switch {
		case len(values) == 1:
			return edit.SetImage(values[0]), nil
		case *tag != "":
			return edit.SetTag(*tag), nil
		default:
			return nil, term.Usagef("give either an image or --tag")
		}
	}
	return c
}

func deleteCommand() *command {
	c := newCommand("delete SERVICE...", "Delete a service from an environment",
		"While other environments run the service, it is only disabled in this one. With the last, its\ndescriptor goes too. Its database is never deleted.",
		"shop/cart --environment staging", "legacy/last --allow-delete --pr")
	// A script whose variable is empty must not delete a whole project.
	c.Args, c.Flags().Lookup("project").Usage = cobra.MinimumNArgs(1), projectUsage
	allow := c.Flags().Bool("allow-delete", false, "add the allowDelete entry, if the deletion would be held or is held already")
	c.operation = func([]string) (edit.Operation, error) { return edit.Delete(*allow), nil }
	return c
}
