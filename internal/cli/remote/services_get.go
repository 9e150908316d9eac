package remote

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sorsa-gitops/sorsa/internal/api"
	"github.com/sorsa-gitops/sorsa/internal/cli/term"
	"github.com/sorsa-gitops/sorsa/internal/core/canary"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/repo/plan"
)

const namingHelp = "\n\nName the service as PROJECT/NAME, or as NAME with -p, or as NAME alone if only\none project has it."

// naming gives a command one argument that names a service, and returns the reader of it.
func naming(cmd *cobra.Command, flags *Flags, at *instant) func(context.Context, *api.Client, string) (manifest.Key, error) {
	cmd.Long += namingHelp
	cmd.Args, cmd.ValidArgsFunction = oneArgument("a service, such as shop/cart"), flags.CompleteService
	project := flags.projectFlag(cmd, "the service's project")
	return func(ctx context.Context, client *api.Client, name string) (manifest.Key, error) {
		return findService(name, *project, func() ([]api.Service, error) { return at.services(ctx, client, "") })
	}
}

func oneArgument(what string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		if len(args) != 1 || args[0] == "" {
			return fmt.Errorf("give one argument: %s", what)
		}
		return nil
	}
}

func getService() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "get [PROJECT/]NAME",
		Short: "Show one service in full",
		Long:  "Show one service in full: what Git asks for, and what the cluster reports.",
		Example: `  sorsa services get shop/cart
  sorsa services get cart --at "2026-01-05 10:00"
  sorsa services get cart -p shop -o json | jq '.lifecycle == "Ready" and .confirmed'`,
	}
	flags, at, format := AddFlags(cmd), atFlag(cmd), outputFlag(cmd)
	find := naming(cmd, flags, at)

	cmd.RunE = flags.Run(func(cmd *cobra.Command, client *api.Client, args []string) error {
		key, err := find(cmd.Context(), client, args[0])
		if err != nil {
			return err
		}
		service, err := serviceAt(cmd.Context(), client, key, at)
		if err != nil {
			return err
		}
		described := describedService{Service: service, Fields: []manifest.FieldChange{}}
		// The journal lacks a version that was recovered from the cluster, and not read from Git.
		if asked, err := client.Content(cmd.Context(), service.Digest); err == nil {
			described.Fields = plan.MaskedDiff(nil, asked)
		} else if !api.IsNotFound(err) {
			return err
		}
		return show(cmd.OutOrStdout(), format, described,
			serviceFields(service),
			canaryTable(service.Canary),
			configurationTable(described.Fields),
			tabulate("CONDITION STATUS REASON MESSAGE", service.Conditions, func(c *state.Condition) []term.Cell {
				return term.Cells(c.Type, c.Status, c.Reason, c.Message)
			}),
			tabulate("STEP STATE DETAIL", service.Steps, func(s *state.Step) []term.Cell { return term.Cells(s.Name, s.State, s.Detail) }),
			problemTable(service.Problems))
	})
	return cmd
}

// describedService is a status, with each field that Git sets to other than its default.
type describedService struct {
	*api.Service
	Fields []manifest.FieldChange `json:"fields"`
}

// configurationTable leaves out the fields that serviceFields has shown.
func configurationTable(fields []manifest.FieldChange) table {
	fields = slices.DeleteFunc(slices.Clone(fields), func(f manifest.FieldChange) bool { return f.Path == "image" || f.Path == "hosting" })
	return tabulate("FIELD VALUE", fields, func(f *manifest.FieldChange) []term.Cell { return term.Cells(f.Path, f.New) })
}

// canaryTable lists the steps that have ended.
func canaryTable(c *canary.Summary) table {
	var steps []canary.Outcome
	if c != nil && c.Verdict != canary.Skipped {
		steps = c.Outcomes
	}
	return tabulate("CANARY VERDICT COUNTS", steps, func(o *canary.Outcome) []term.Cell {
		return term.Cells(fmt.Sprintf("step %d, at %d%%", o.Step, o.Weight), string(o.Verdict), counted(o.Sides))
	})
}

func counted(sides canary.Sides) string {
	if sides.Canary.Requests == 0 {
		return "no requests"
	}
	return fmt.Sprintf("%s, in %d and %d requests", sides.Rates(), sides.Canary.Requests, sides.Stable.Requests)
}

func serviceAt(ctx context.Context, client *api.Client, key manifest.Key, at *instant) (*api.Service, error) {
	if !at.set {
		return client.Service(ctx, key)
	}
	services, err := at.services(ctx, client, key.Project)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(services, func(service api.Service) bool { return service.Key() == key })
	if i < 0 {
		return nil, fmt.Errorf("there was no service %s at %s: see 'sorsa services history %[1]s'", key, at)
	}
	return &services[i], nil
}

func serviceFields(service *api.Service) (fields table) {
	fields.field("Name", service.Name)
	fields.field("Project", service.ProjectID)
	fields.painted("Status", statusCell(service))
	fields.painted("Obstacle", term.Cell{Text: service.Obstacle, Colour: term.Red})
	fields.field("Detail", strings.TrimPrefix(strings.TrimPrefix(service.Detail, service.Obstacle), "; "))
	if blocked := service.BlockedChange; blocked != nil {
		fields.painted("Blocked change", term.Cell{Text: fmt.Sprintf("commit %s by %s: %s", state.Short(blocked.Commit), blocked.Author, blocked.Reason), Colour: term.Yellow})
	}
	if c := service.Canary; c != nil && c.Verdict == canary.Running {
		fields.field("Canary", fmt.Sprintf("step %d of %d, at %d%%: %s", c.Step, len(c.Steps), c.Weight, counted(c.Sides)))
	} else if c != nil {
		fields.field("Canary", fmt.Sprintf("generation %d: %s", c.Generation, c.Reason))
	}
	fields.field("Waiting for", string(service.WaitingFor))
	fields.field("Instances", instances(service))
	fields.painted("Generation", integer(service.Generation))
	fields.field("Image", service.Image)
	if service.AskedImage != service.Image {
		fields.painted("Image in Git", term.Cell{Text: service.AskedImage, Colour: term.Yellow})
	}
	if service.LiveImage != service.Image {
		fields.field("Image in the cluster", service.LiveImage)
	}
	fields.field("Hosting", service.Hosting)
	fields.field("Protocol", service.Protocol)
	fields.field("Database", service.Database)
	if service.Exposed {
		fields.field("Hostname", cmp.Or(service.Hostname, "exposed, but sorsa.yaml gives no baseDomain"))
	}
	fields.field("Hostnames", strings.Join(service.Hostnames, ", "))
	if run := service.LastRun; run != nil {
		fields.field("Last run", joined(": ", joined(" at ", run.State, when(run.At)), run.Detail))
	}
	fields.field("Route", service.Route)
	fields.field("Commit", service.Commit)
	fields.field("Digest in Git", service.Digest)
	fields.field("Digest last Ready", cmp.Or(service.RunningDigest, "none"))
	return fields
}

func serviceHistory() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "history [PROJECT/]NAME",
		Short: "Show what happened to a service, and how each generation ended",
		Long: `Show what happened to a service, newest first, and how each generation ended.
A deleted service keeps its history.`,
		Example: `  sorsa services history shop/cart
  sorsa services history cart -p shop --limit 5 -o json`,
	}
	flags, format := AddFlags(cmd), outputFlag(cmd)
	find := naming(cmd, flags, &instant{})
	limit := cmd.Flags().Uint16("limit", 0, "show only the latest `N` entries")

	cmd.RunE = flags.Run(func(cmd *cobra.Command, client *api.Client, args []string) error {
		key, err := find(cmd.Context(), client, args[0])
		if err != nil {
			return err
		}
		history, err := client.History(cmd.Context(), key, int(*limit))
		if err != nil {
			return err
		}
		return show(cmd.OutOrStdout(), format, history, tabulate("WHEN KIND GEN IMAGE DIGEST BY COMMIT OUTCOME DETAIL", history, historyRow))
	})
	return cmd
}

func historyRow(entry *api.HistoryEntry) []term.Cell {
	outcome := text(string(entry.Outcome))
	switch entry.Outcome {
	case state.OutcomeReady:
		outcome.Colour = term.Green
	case state.OutcomeFailed, state.OutcomeRolledBack, state.OutcomeRefused:
		outcome.Colour = term.Red
	}
	details := slices.Compact([]string{entry.Detail, entry.OutcomeDetail})
	// A new image shows in its own column.
	if len(entry.Changed) > 0 && !slices.Equal(entry.Changed, []string{"image"}) {
		details = append(details, "changed "+strings.Join(entry.Changed, ", "))
	}
	by := joined(", merging ", entry.Actor, strings.Join(entry.MergedAuthors, ", "))
	return []term.Cell{
		text(when(entry.At)), text(string(entry.Kind)), integer(entry.Generation), text(entry.Image), text(shortDigest(entry.Digest)),
		text(by), text(state.Short(entry.Commit)), outcome, {Text: joined("; ", details...)},
	}
}
