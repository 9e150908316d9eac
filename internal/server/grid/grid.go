// Package grid shows services by environments: a control plane's own, and those of its peers.
// Peers are followed in the background and requests are answered from memory, so no request waits for one.
package grid

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/sorsa-gitops/sorsa/internal/api"
	"github.com/sorsa-gitops/sorsa/internal/core/phrase"
	"github.com/sorsa-gitops/sorsa/internal/pace"
	"github.com/sorsa-gitops/sorsa/internal/statestore"
)

// Peer is another control plane: another environment's, or another shard's.
type Peer struct {
	Name   string
	Client *api.Client
	// Patience is how long it may take to answer before it reads as unknown, and how often it is pinged. The default is 5 seconds.
	Patience time.Duration
}

// plane is what is known of one control plane at one time. It is never modified.
type plane struct {
	api.Plane
	environment string
	cursor      api.Cursor
	// entries are in key order. While there is an Error they are the last that were read, and only their keys count.
	entries []*api.Entry
}

func (p *plane) describe(brief api.Brief) {
	p.environment, p.Head = phrase.Clip(brief.Source.Environment, maxText), phrase.Clip(brief.Head, maxText)
	p.Warning = brief.Stalled
	if !brief.Git.Reachable {
		p.Warning = "Git: " + brief.Git.Error
	}
	p.Warning = phrase.Clip(p.Warning, maxText)
}

// looksLike reports whether two planes give the same grid.
func (p *plane) looksLike(other *plane) bool {
	return p.Plane == other.Plane && p.environment == other.environment && p.cursor.Instance == other.cursor.Instance &&
		slices.EqualFunc(p.entries, other.entries, sameEntry)
}

// View is safe for concurrent use.
type View struct {
	own    *feed
	peers  []Peer
	logger *slog.Logger

	mu sync.Mutex
	// planes has the latest of each peer.
	planes  []*plane
	changed pace.Signal

	// building is apart from mu, so that building a large table holds up no event stream.
	building sync.Mutex
	table    *table
}

// New returns a view in which each peer is unknown until Follow has heard from it.
func New(store *statestore.Store, peers []Peer, logger *slog.Logger) *View {
	v := &View{own: newFeed(store), peers: peers, logger: logger}
	for _, peer := range peers {
		described := api.Plane{Peer: peer.Name, URL: peer.Client.Server(), Error: "it has not answered yet"}
		v.planes = append(v.planes, &plane{Plane: described, environment: peer.Name})
	}
	return v
}

// Follow keeps the peers' services current until ctx ends.
func (v *View) Follow(ctx context.Context) {
	var followers sync.WaitGroup
	for i, peer := range v.peers {
		peer.Patience = cmp.Or(peer.Patience, 5*time.Second)
		f := &follower{Peer: peer, logger: v.logger.With("peer", peer.Name), last: v.planes[i], publish: func(p *plane) { v.publish(i, p) }}
		followers.Go(func() { f.follow(ctx) })
	}
	followers.Wait()
}

// publish announces only a real change: most events of a peer alter no cell.
func (v *View) publish(i int, p *plane) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if !v.planes[i].looksLike(p) {
		v.planes[i] = p
		v.changed.Fire()
	}
}

// Changed returns a channel that is closed when something next changes at a peer.
func (v *View) Changed() <-chan struct{} { return v.changed.Next() }

// Own returns the control plane's own entries: those that changed since a cursor, or all. They must not be modified.
func (v *View) Own(since api.Cursor) (api.CellsHeader, []*api.Entry) { return v.own.since(since) }

// current returns the table, which is built once for each change however many ask.
func (v *View) current(brief api.Brief) *table {
	v.building.Lock()
	defer v.building.Unlock()
	header, entries := v.Own(api.Cursor{})
	own := &plane{cursor: header.Cursor, entries: entries}
	own.describe(brief)
	v.mu.Lock()
	peers := slices.Clone(v.planes)
	v.mu.Unlock()
	if v.table == nil || !v.table.own.looksLike(own) || !slices.Equal(v.table.peers, peers) {
		v.table = newTable(own, peers)
	}
	return v.table
}
