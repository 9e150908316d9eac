package run

import (
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/sorsa-gitops/sorsa/internal/cli/doctor"
	"github.com/sorsa-gitops/sorsa/internal/cli/term"
)

// DoctorCommand returns the doctor command. It is here so that it reads its settings with run's own code.
func DoctorCommand() *cobra.Command {
	var o options
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check an installation, and give the fix for each fault",
		Long: `Check Git, the forge's rights, the CRD, RBAC, the operator, the gateway and
Prometheus. It changes nothing, and exits with 1 if it finds a fault.

It takes every flag and variable of sorsa run, so in the control plane's
container it needs none. Elsewhere, the rights that it checks are those of
your kubeconfig.`,
		Example: `  kubectl -n sorsa-system exec deployment/sorsa -- sorsa doctor
  sorsa doctor --repo https://git.example.com/acme/deploy.git -o json`,
		Args: cobra.NoArgs,
	}
	o.addFlags(cmd.Flags())
	cmd.Flags().VisitAll(func(flag *pflag.Flag) { flag.Hidden = true }) // run's help lists them
	timeout := cmd.Flags().Duration("timeout", 20*time.Second, "how long each check may take")
	format := term.OutputFlag(cmd, "text", "json")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := fromEnvironment(cmd.Flags()); err != nil {
			return err
		}
		if *timeout <= 0 {
			return term.Usagef("--timeout must be above 0")
		}
		var report doctor.Report
		switch p, err := o.configure(cmd.Context()); {
		case term.IsUsage(err):
			return err
		case err != nil:
			report = doctor.BadSettings(err)
		default:
			report = doctor.Examine(cmd.Context(), doctor.Subject{Git: p.git, Loops: p.loops, Lease: p.lease}, *timeout)
		}
		if err := cmd.Context().Err(); err != nil {
			return err
		}
		if err := report.Write(cmd.OutOrStdout(), format.String()); err != nil || report.Healthy {
			return err
		}
		return term.Failed
	}
	return cmd
}
