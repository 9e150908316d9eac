package inspect

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sorsa-gitops/sorsa/internal/cli/term"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/phrase"
	"github.com/sorsa-gitops/sorsa/internal/repo/resolve"
)

func validateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "validate [DIR]",
		Short: "Report every problem in a deployment repository",
		Long: `Report every problem in a deployment repository, as file:line:column: message.
It exits with 1 if there is any. Warnings count only with --strict.`,
		Example: `  sorsa validate
  sorsa validate deploy --environment prod
  sorsa validate -o github        # annotations for GitHub Actions`,
		Args: cobra.MaximumNArgs(1),
	}
	environment := environmentFlag(cmd, "check only this environment (default: all)")
	strict := cmd.Flags().Bool("strict", false, "fail on warnings too")
	format := term.OutputFlag(cmd, "text", "json", "github")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		f, err := openFolder(args)
		if err != nil {
			return err
		}
		report, err := resolve.Validate(f.files, *environment)
		if err != nil {
			return err
		}
		switch out := cmd.OutOrStdout(); format.String() {
		case "json":
			err = term.JSON(out, report)
		case "github":
			err = writeLines(out, f.reportLines(report, githubLine))
		default:
			err = writeLines(out, f.reportLines(report, textLine(term.PaletteFor(out))))
		}
		if err == nil && (len(report.Problems) > 0 || *strict && len(report.Warnings) > 0) {
			return term.Failed
		}
		return err
	}
	return cmd
}

type lineFormat func(problem manifest.Problem, isWarning bool) string

// reportLines puts the problems last, where they are still on the screen.
func (f folder) reportLines(report resolve.Report, format lineFormat) []string {
	var lines []string
	add := func(findings []resolve.Finding, isWarning bool) {
		for _, finding := range findings {
			if len(finding.Environments) > 0 {
				finding.Message += " (in " + strings.Join(finding.Environments, ", ") + ")"
			}
			lines = append(lines, format(f.locate(finding.Problem), isWarning))
		}
	}
	add(report.Warnings, true)
	add(report.Problems, false)

	summary := phrase.Count(len(report.Problems), "problem")
	if len(report.Problems) == 0 {
		summary = "Valid: " + phrase.Count(report.Services, "service") + ", " + phrase.Count(len(report.Environments), "environment")
	}
	if len(report.Warnings) > 0 {
		summary += ", " + phrase.Count(len(report.Warnings), "warning")
	}
	return append(lines, summary)
}

func textLine(palette term.Palette) lineFormat {
	return func(problem manifest.Problem, isWarning bool) string {
		problem.File, problem.Message = palette.Paint(term.Bold, term.Plain(problem.File)), term.Plain(problem.Message)
		if isWarning {
			problem.Message = palette.Paint(term.Yellow, "warning: ") + problem.Message
		}
		return problem.String()
	}
}

// The escapes of GitHub's workflow commands. term.Plain has already spelt out any line break.
var (
	githubMessage  = strings.NewReplacer("%", "%25")
	githubProperty = strings.NewReplacer("%", "%25", ":", "%3A", ",", "%2C")
)

func githubLine(problem manifest.Problem, isWarning bool) string {
	level := "error"
	if isWarning {
		level = "warning"
	}
	return fmt.Sprintf("::%s file=%s,line=%d,col=%d,title=sorsa::%s", level,
		githubProperty.Replace(term.Plain(problem.File)), problem.Line, problem.Column, githubMessage.Replace(term.Plain(problem.Message)))
}
