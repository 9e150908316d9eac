package remote

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sorsa-gitops/sorsa/internal/api"
	"github.com/sorsa-gitops/sorsa/internal/cli/term"
	"github.com/sorsa-gitops/sorsa/internal/server/health"
)

// listEnvironments prints the grid. A peer that does not answer is part of the answer, and no error.
func listEnvironments(cmd *cobra.Command, client *api.Client, project string, format *term.Format) error {
	grid, err := client.Grid(cmd.Context(), project)
	if api.IsNotFound(err) {
		return errors.New("the server is too old to list other environments: upgrade it")
	} else if err != nil {
		return err
	}
	heading, planes := titles("NAME"), 0
	for _, environment := range grid.Environments {
		heading = append(heading, term.Cell{Text: strings.ToUpper(environment.Name), Colour: term.Bold})
		for _, plane := range environment.Planes {
			name := cmp.Or(plane.Peer, environment.Name)
			if planes++; plane.Error != "" {
				remark(cmd, "%s is unknown: %s", name, plane.Error)
			} else if plane.Warning != "" {
				remark(cmd, "%s may be behind Git: %s", name, plane.Warning)
			}
		}
	}
	if planes == 1 {
		remark(cmd, "The server has no peers. To see other environments, start it with --peer NAME=URL.")
	}
	rows := table{append(heading, titles("DIFFERS")...)}
	for i := range grid.Services {
		rows = append(rows, gridRow(&grid.Services[i]))
	}
	return show(cmd.OutOrStdout(), format, grid, rows)
}

func gridRow(service *api.GridRow) []term.Cell {
	row, version := term.Cells(service.Key().String()), shortener(service.Cells)
	for _, cell := range service.Cells {
		if cell == nil {
			row = append(row, text(""))
			continue
		}
		images := version(cell.Image)
		if cell.AskedImage != "" && cell.AskedImage != cell.Image {
			images += " -> " + version(cell.AskedImage)
		}
		words := joined(" ", images, strings.Join(append([]string{cell.Word}, cell.Qualifiers...), ", "))
		row = append(row, term.Cell{Text: words, Colour: cmp.Or(toneColours[cell.Tone], term.Yellow)})
	}
	return append(row, text(string(service.Differs)))
}

var toneColours = map[health.Tone]term.Colour{health.Healthy: term.Green, health.Failing: term.Red, health.Stopped: term.Dim}

// shortener returns a function that leaves of an image only its tag, if the images of a row differ in nothing else.
func shortener(cells []*api.Cell) func(image string) string {
	split := func(image string) (repository, tag string) {
		name := strings.LastIndex(image, "/") + 1
		last, tag, _ := strings.Cut(image[name:], ":")
		if tag == "" || strings.Contains(last, "@") {
			return image, image
		}
		return image[:name] + last, tag
	}
	var repositories []string
	for _, cell := range cells {
		if cell == nil {
			continue
		}
		for _, image := range []string{cell.Image, cell.AskedImage} {
			if repository, _ := split(image); image != "" && !slices.Contains(repositories, repository) {
				repositories = append(repositories, repository)
			}
		}
	}
	return func(image string) string {
		if _, tag := split(image); len(repositories) == 1 {
			return tag
		}
		return image
	}
}
