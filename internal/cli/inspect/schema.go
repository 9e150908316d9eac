package inspect

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/sorsa-gitops/sorsa/internal/cli/term"
	"github.com/sorsa-gitops/sorsa/internal/repo/resolve"
)

func schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "schema [" + strings.Join(resolve.Formats, "|") + "]",
		Short: "Print the JSON Schema of a kind of file, for editors",
		Long: `Print the JSON Schema of a kind of file, by default a descriptor. It gives an editor
keys, types, ranges and help; 'sorsa validate' checks the rest.`,
		Example:   `  sorsa schema > descriptor.schema.json`,
		Args:      cobra.MaximumNArgs(1),
		ValidArgs: resolve.Formats,
		RunE: func(cmd *cobra.Command, args []string) error {
			format := append(args, resolve.Formats[0])[0]
			schema := resolve.SchemaFor(format)
			if schema == nil {
				return term.Usagef("there is no schema for %q: choose one of %s", format, strings.Join(resolve.Formats, ", "))
			}
			return term.JSON(cmd.OutOrStdout(), schema)
		},
	}
}
