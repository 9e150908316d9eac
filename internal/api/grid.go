package api

import (
	"context"
	"net/http"
	"net/url"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/server/health"
)

// Grid is services by environments, as one control plane and its peers report them.
type Grid struct {
	Environments []Environment `json:"environments"`
	// Services are in order of project and name.
	Services []GridRow `json:"services"`
	// Matched counts the rows on all pages. Page counts from 1, and Size is 0 if there are no pages.
	Matched int `json:"matched"`
	Page    int `json:"page"`
	Size    int `json:"size"`
	// Counts covers all that the search and the project match, whatever is shown.
	Counts GridCounts `json:"counts"`
}

// GridCounts counts rows. Each field's JSON name is also a value of the route's show parameter.
type GridCounts struct {
	All int `json:"all"`
	// Differs counts those whose image differs.
	Differs int `json:"differs"`
	// Waiting, Troubled and Unknown count those that are so in any environment. Troubled is failing, attention or unconfirmed.
	Waiting  int `json:"waiting"`
	Troubled int `json:"troubled"`
	Unknown  int `json:"unknown"`
}

// Environment is one column of the grid.
type Environment struct {
	Name string `json:"name"`
	// Planes are the control planes that serve it: one, or its shards.
	Planes []Plane `json:"planes"`
}

// Plane is one control plane in the grid.
type Plane struct {
	// Peer is its name in --peer. URL is its console: its own --public-url, or else the URL in --peer.
	// Both are empty for the control plane that was asked.
	Peer string `json:"peer"`
	URL  string `json:"url"`
	// Head is the last commit that it has recorded.
	Head string `json:"head"`
	// Error is why its services are unknown. Warning is why it may be behind Git, though it answers.
	Error   string `json:"error"`
	Warning string `json:"warning"`
}

// GridRow is one service in every environment.
type GridRow struct {
	ProjectID string     `json:"projectId"`
	Name      string     `json:"name"`
	Differs   Difference `json:"differs"`
	// Cells has an entry for each environment, in their order. It is nil where the service is known to be absent.
	Cells []*Cell `json:"cells"`
}

// Key returns the service's identity.
func (r *GridRow) Key() manifest.Key { return manifest.Key{Project: r.ProjectID, Name: r.Name} }

// Difference is what differs between the known cells of a row, or empty if nothing does.
type Difference string

// The differences. Settings differ when the image is the same and the digest is not.
const (
	ImageDiffers   Difference = "image"
	SettingsDiffer Difference = "settings"
)

// Unknown is the tone, and the word, of a cell whose control plane does not answer.
const Unknown health.Tone = "unknown"

// Cell is one service in one environment. An Unknown one has only a Summary, a Peer and a Detail.
type Cell struct {
	health.Summary
	// Peer names the Plane that reported it.
	Peer string `json:"peer"`
	// The rest are as in Service.
	Image            string `json:"image"`
	AskedImage       string `json:"askedImage"`
	Digest           string `json:"digest"`
	Commit           string `json:"commit"`
	ReadyInstances   int    `json:"readyInstances"`
	DesiredInstances int    `json:"desiredInstances"`
	WaitingFor       string `json:"waitingFor"`
	Detail           string `json:"detail"`
}

// Grid returns the whole grid of a project, or of all with "".
func (c *Client) Grid(ctx context.Context, project string) (*Grid, error) {
	return call[*Grid](ctx, c, http.MethodGet, "/grid?"+url.Values{"project": {project}}.Encode())
}
