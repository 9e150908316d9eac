// Package notifycmd holds the commands that concern notices.
package notifycmd

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/sorsa-gitops/sorsa/internal/cli/term"
	"github.com/sorsa-gitops/sorsa/internal/notify"
	"github.com/sorsa-gitops/sorsa/internal/web"
)

// Command returns the notify command.
func Command() *cobra.Command {
	var file string
	test := &cobra.Command{
		Use:   "test [RECEIVER...]",
		Short: "Check a file of receivers, and send each a notice",
		Long: `Send one notice to each receiver, or to those named, whatever its filters say. It needs no
control plane, and exits with 1 if the file is wrong or a receiver does not take its notice.`,
		Example: "  sorsa notify test --notify-file notify.yaml\n  sorsa notify test shop-oncall --notify-file notify.yaml",
		RunE: func(cmd *cobra.Command, names []string) error {
			receivers, err := choose(cmp.Or(file, os.Getenv("SORSA_NOTIFY_FILE")), names)
			if err != nil {
				return err
			}
			return try(cmd, receivers)
		},
	}
	test.Flags().StringVar(&file, "notify-file", "", "the `FILE` that lists the receivers (default $SORSA_NOTIFY_FILE)")
	return term.Group("notify", "Try the receivers of notices", test)
}

func choose(file string, names []string) ([]*notify.Receiver, error) {
	if file == "" {
		return nil, term.Usagef("give --notify-file, or set SORSA_NOTIFY_FILE")
	}
	receivers, err := notify.Load(file)
	if err != nil {
		return nil, err
	}
	if len(receivers) == 0 {
		return nil, fmt.Errorf("%s lists no receiver", file)
	}
	var known []string
	for _, receiver := range receivers {
		known = append(known, receiver.Name)
	}
	// The argument is not repeated, in case it is a URL.
	if slices.ContainsFunc(names, func(name string) bool { return !slices.Contains(known, name) }) {
		return nil, term.Usagef("%s has no such receiver: choose from %s", file, strings.Join(known, ", "))
	}
	return slices.DeleteFunc(receivers, func(r *notify.Receiver) bool { return len(names) > 0 && !slices.Contains(names, r.Name) }), nil
}

// try sends to all receivers at once, so that those which hang cost one timeout between them.
func try(cmd *cobra.Command, receivers []*notify.Receiver) error {
	failures, transport := make([]error, len(receivers)), web.Transport(nil)
	var sending sync.WaitGroup
	for i, receiver := range receivers {
		sending.Go(func() {
			failures[i] = receiver.Send(cmd.Context(), transport, notify.Notice{
				ID: rand.Text(), Outcome: notify.Test, At: time.Now().UTC(), Title: "A test of sorsa's notices",
				Reason: "someone ran `sorsa notify test`, and the receiver " + receiver.Name + " works",
			})
		})
	}
	sending.Wait()

	rows := [][]term.Cell{term.Cells("RECEIVER", "KIND", "LINE", "RESULT")}
	for i, receiver := range receivers {
		result := term.Cell{Text: "sent", Colour: term.Green}
		if failures[i] != nil {
			result = term.Cell{Text: "failed: " + failures[i].Error(), Colour: term.Red}
		}
		rows = append(rows, append(term.Cells(receiver.Name, string(receiver.Kind), fmt.Sprint(receiver.Line)), result))
	}
	if err := term.Table(cmd.OutOrStdout(), rows); err != nil {
		return err
	}
	if cmp.Or(failures...) != nil {
		return term.Failed
	}
	return nil
}
