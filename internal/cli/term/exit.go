// Package term holds what all commands share: exit codes, output formats, tables and colour.
package term

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

// Exit is an error that ends the program with this code and no further message.
type Exit int

// Failed ends a command that has already said what went wrong.
const Failed Exit = 1

func (e Exit) Error() string { return fmt.Sprintf("exit status %d", int(e)) }

type usageError struct{ error }

// Usagef reports a wrongly written command line, which exits with 2.
func Usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// IsUsage reports whether err came from Usagef.
func IsUsage(err error) bool {
	_, ok := errors.AsType[usageError](err)
	return ok
}

// Group returns a command that only holds others, and refuses a name that is none of them.
func Group(use, short string, commands ...*cobra.Command) *cobra.Command {
	group := &cobra.Command{
		Use:                        use,
		Short:                      short,
		Args:                       cobra.ArbitraryArgs,
		SuggestionsMinimumDistance: 2,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return cmd.Help()
			}
			if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
				return Usagef("unknown command %q: did you mean %q?", args[0], near[0])
			}
			return Usagef("unknown command %q", args[0])
		},
	}
	group.AddCommand(commands...)
	return group
}

// Execute runs root, prints any error as one line, and returns the exit code:
// 0 for success, 1 for failure, 2 for usage.
func Execute(ctx context.Context, root *cobra.Command, args []string) int {
	// Whatever fails before a command's own code starts is the command line's fault.
	started := false
	onStart(root, func() { started = true })
	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetArgs(args)

	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if code, ok := errors.AsType[Exit](err); ok {
		return int(code)
	}
	message := Plain(strings.TrimSpace(err.Error()))
	if IsUsage(err) || !started {
		root.PrintErrf("%s: %s (see '%s --help')\n", root.Name(), message, cmd.CommandPath())
		return 2
	}
	root.PrintErrf("%s: %s\n", root.Name(), message)
	return 1
}

func onStart(cmd *cobra.Command, note func()) {
	if run := cmd.RunE; run != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			note()
			return run(cmd, args)
		}
	}
	for _, child := range cmd.Commands() {
		onStart(child, note)
	}
}
