package remote

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/sorsa-gitops/sorsa/internal/api"
	"github.com/sorsa-gitops/sorsa/internal/cli/term"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
)

// ServiceCommands returns the commands under `sorsa services` that only read.
func ServiceCommands() []*cobra.Command {
	return []*cobra.Command{listServices(), getService(), serviceHistory()}
}

const serviceHeading = "NAME STATUS INSTANCES GEN IMAGE HOSTNAME"

func listServices() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List services and how they are doing",
		Long: `List services and how they are doing.

A status is unconfirmed while the cluster cannot be reached, or no operator has
reported on the service's latest change.`,
		Example: `  sorsa services list
  sorsa services list -p shop --watch
  sorsa services list --at 2h
  sorsa services list --all-environments
  sorsa services list -o json | jq -r '.[] | select(.rolledBack) | .name'`,
		Args: cobra.NoArgs,
	}
	flags := AddFlags(cmd)
	project, at, format := flags.projectFlag(cmd, "list only this project's services"), atFlag(cmd), outputFlag(cmd)
	watch := cmd.Flags().BoolP("watch", "w", false, "go on to print each row that changes; with -o json, the whole list as one line")
	everywhere := cmd.Flags().BoolP("all-environments", "A", false, "show each service in every environment that the server reads with --peer")

	cmd.RunE = flags.Run(func(cmd *cobra.Command, client *api.Client, _ []string) error {
		if *everywhere && (*watch || at.set) {
			return term.Usagef("--all-environments shows only the present, once: leave out --at and --watch")
		}
		if *everywhere {
			return listEnvironments(cmd, client, *project, format)
		}
		if *watch && at.set {
			return term.Usagef("the past does not change: give --at or --watch, not both")
		}
		if *watch {
			return watchServices(cmd, client, *project, format)
		}
		services, err := at.services(cmd.Context(), client, *project)
		if err != nil {
			return err
		}
		if len(services) == 0 && format.String() != asJSON {
			remark(cmd, "No services found. 'sorsa status' shows what is being followed, and any problems.")
		}
		return show(cmd.OutOrStdout(), format, services, tabulate(serviceHeading, services, func(service *api.Service) []term.Cell {
			return serviceRow(service, *project)
		}))
	})
	return cmd
}

// serviceRow names a service as the other commands would take it, given the same --project.
func serviceRow(service *api.Service, project string) []term.Cell {
	name := service.Name
	if project == "" {
		name = service.Key().String()
	}
	return []term.Cell{text(name), statusCell(service), text(instances(service)), integer(service.Generation), text(service.Image), text(service.Hostname)}
}

func watchServices(cmd *cobra.Command, client *api.Client, project string, format *term.Format) error {
	update := (&changingTable{out: cmd.OutOrStdout(), project: project}).update
	if format.String() == asJSON {
		update = (&changingJSON{out: cmd.OutOrStdout()}).update
	}
	err := follower{cmd: cmd, client: client, changed: func() error {
		services, err := client.Services(cmd.Context(), project)
		if err != nil {
			return err
		}
		return update(services)
	}}.follow(cmd.Context())
	if cmd.Context().Err() != nil {
		return nil //nolint:nilerr // an interrupt is how a watch is meant to end
	}
	return err
}

// changingJSON prints each list that differs from the one before.
type changingJSON struct {
	out  io.Writer
	last []byte
}

func (c *changingJSON) update(services []api.Service) error {
	line, err := json.Marshal(services)
	if err != nil || bytes.Equal(line, c.last) {
		return err
	}
	c.last = line
	_, err = fmt.Fprintf(c.out, "%s\n", line)
	return err
}

// changingTable prints a table, and then the rows that differ from those it printed last.
type changingTable struct {
	out     io.Writer
	project string
	rows    map[manifest.Key][]term.Cell
	widths  []int
}

func (c *changingTable) update(services []api.Service) error {
	var changed table
	if c.rows == nil {
		changed = table{titles(serviceHeading)}
		// There is room from the start for the status that most changes pass through.
		c.widths = make([]int, len(changed[0]))
		c.widths[1] = len("UpdateInProgress (unconfirmed)")
	}
	before := c.rows
	c.rows = make(map[manifest.Key][]term.Cell, len(services))
	for i := range services {
		key, row := services[i].Key(), serviceRow(&services[i], c.project)
		if c.rows[key] = row; !slices.Equal(row, before[key]) {
			changed = append(changed, slices.Clone(row))
		}
		delete(before, key)
	}
	for _, key := range slices.SortedFunc(maps.Keys(before), manifest.Key.Compare) {
		changed = append(changed, []term.Cell{before[key][0], {Text: "Gone", Colour: term.Dim}})
	}
	// Padding keeps later rows under the heading, since columns only ever widen.
	for _, row := range changed {
		for i := range row {
			c.widths[i] = max(c.widths[i], utf8.RuneCountInString(row[i].Text))
			if i < len(row)-1 {
				row[i].Text = fmt.Sprintf("%-*s", c.widths[i], row[i].Text)
			}
		}
	}
	return term.Table(c.out, changed)
}
