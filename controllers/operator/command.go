// Package operator runs the services that AnkkaService resources describe, and reports on
// them. It needs nothing but Kubernetes, and leaves placing, replacing and scaling pods to
// Kubernetes' own controllers.
//
// Each pass over a service renders its objects (internal/render), writes those that differ,
// and derives a status from what it saw (internal/report). Both of those are pure; this
// package is the I/O around them.
package operator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"

	"github.com/sorsa-gitops/sorsa/controllers/operator/internal/initstep"
	"github.com/sorsa-gitops/sorsa/internal/logging"
	"github.com/sorsa-gitops/sorsa/internal/version"
)

const programName = "sorsa-operator"

// Main runs the sorsa-operator program until ctx ends. It returns the exit code: 0 for a
// clean stop, 1 for a failure, 2 for wrong usage and 143 for an init step that was stopped.
func Main(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	root := rootCommand()
	root.SetArgs(append([]string{}, args...)) // Given nil, cobra reads the process's own.
	root.SetOut(stdout)
	root.SetErr(stderr)
	err := root.ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	if errors.Is(err, errInterrupted) {
		return 128 + int(syscall.SIGTERM)
	}
	line := strings.Join(strings.Fields(err.Error()), " ")
	if errors.As(err, new(failure)) {
		_, _ = fmt.Fprintf(stderr, "%s: %s\n", programName, line)
		return 1
	}
	_, _ = fmt.Fprintf(stderr, "%s: %s (see --help)\n", programName, line)
	return 2
}

// errInterrupted keeps a step that the kubelet stopped, as when it rebuilds a pod's sandbox,
// from reading as one that ran out of attempts, which would fail the rollout at once.
var errInterrupted = errors.New("interrupted")

// failure marks an error as one that is not the command line's fault.
type failure struct{ error }

func asFailure(err error) error {
	if err == nil {
		return nil
	}
	return failure{err}
}

func rootCommand() *cobra.Command {
	var opts options
	root := &cobra.Command{
		Use:               programName,
		Short:             "Run the services that AnkkaService resources describe",
		Version:           version.String(),
		Args:              cobra.NoArgs,
		SilenceErrors:     true,
		SilenceUsage:      true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
		RunE: func(cmd *cobra.Command, _ []string) error {
			logger, err := logging.New(cmd.ErrOrStderr(), opts.logFormat, opts.logLevel)
			if err := cmp.Or(opts.check(), err); err != nil {
				return err
			}
			err = run(cmd.Context(), opts, logger)
			if cmd.Context().Err() != nil && errors.Is(err, context.Canceled) {
				return nil
			}
			return asFailure(err)
		},
	}
	opts.bind(root)
	steps := &cobra.Command{Use: "init-step", Short: "Used inside a service's pod", Hidden: true}
	steps.AddCommand(installRunnerCommand(), runStepCommand())
	root.AddCommand(steps)
	return root
}

func installRunnerCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "install PATH",
		Short: "Copy this program to PATH",
		Args:  cobra.ExactArgs(1),
		RunE:  func(_ *cobra.Command, args []string) error { return asFailure(initstep.Install(args[0])) },
	}
}

func runStepCommand() *cobra.Command {
	step := initstep.Step{Backoff: time.Second}
	var secretNames, secretFiles []string
	var messageFile string
	cmd := &cobra.Command{
		Use:   "run [flags] -- COMMAND...",
		Short: "Run a command with a timeout and retries",
		Args:  cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			step.Command, step.Output = args, cmd.OutOrStdout()
			for _, name := range secretNames {
				step.Secrets = append(step.Secrets, os.Getenv(name))
			}
			step.Secrets = append(step.Secrets, initstep.SecretsIn(secretFiles)...)
			err := step.Run(cmd.Context())
			if err == nil {
				return nil
			}
			if errors.Is(err, context.Canceled) {
				return errInterrupted
			}
			return failure{errors.Join(err, leaveMessage(messageFile, err.Error()))}
		},
	}
	flags := cmd.Flags()
	flags.DurationVar(&step.Timeout, "timeout", 0, "limit on each attempt")
	flags.IntVar(&step.Retries, "retries", 0, "further attempts after the first")
	flags.StringVar(&step.Record, "record", "", "file that remembers a failure across restarts")
	flags.StringArrayVar(&secretNames, "redact", nil, "variable whose value is kept out of the message")
	flags.StringArrayVar(&secretFiles, "redact-file", nil, "file, or folder of files, whose content is kept out of the message")
	flags.StringVar(&messageFile, "message-file", corev1.TerminationMessagePathDefault, "existing file that gets the reason for a failure")
	return cmd
}

// leaveMessage writes to the file that the kubelet provides, and copies to the pod's status.
func leaveMessage(path, message string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_TRUNC, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteString(message)
	return errors.Join(err, file.Close())
}
