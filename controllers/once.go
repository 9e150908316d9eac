package controllers

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/rest"

	"github.com/sorsa-gitops/sorsa/controllers/internal/cluster"
	"github.com/sorsa-gitops/sorsa/controllers/internal/projector"
	"github.com/sorsa-gitops/sorsa/internal/core/decide"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/projection"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/resource"
	"github.com/sorsa-gitops/sorsa/internal/statestore"
	"github.com/sorsa-gitops/sorsa/journal"
)

// renderedOwner marks the resources that were written from a rendered file.
const renderedOwner = "rendered"

// Once projects rendered manifests with no repository and no stored journal. It works
// as a control plane does that has lost its journal: it rolls no pod without cause, and deletes nothing.
// It cannot wait, so it passes every gate.
type Once struct {
	Cluster         *rest.Config
	NamespacePrefix string
	// Adopt takes over resources that no sorsa wrote. A control plane's are never taken.
	Adopt  bool
	DryRun bool
}

// Result is what became of one service, or would.
type Result struct {
	ProjectID  string `json:"projectId"`
	Name       string `json:"name"`
	Action     Action `json:"action"`
	Generation int64  `json:"generation"`
	Detail     string `json:"detail"`
}

// Action is the kind of a Result.
type Action string

// The actions.
const (
	Created   Action = "created"
	Updated   Action = "updated"
	Unchanged Action = "unchanged"
	// Left is for a resource that an earlier file had and this one has not.
	Left    Action = "left"
	Refused Action = "refused"
)

// Run makes one pass, and returns the results in key order.
func (o Once) Run(ctx context.Context, manifests []*manifest.Manifest) (results []Result, err error) {
	events, err := journal.Open("journal", journal.Options{FS: vfs.NewMem()})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, events.Close()) }()
	store, err := statestore.Open(events, time.Now)
	if err != nil {
		return nil, err
	}
	resolution, keys := manifest.Resolution{Full: true}, []manifest.Key{}
	for _, m := range manifests {
		resolution.Services = append(resolution.Services, manifest.Outcome{Key: m.Key(), Manifest: m})
		keys = append(keys, m.Key())
	}
	if err := store.Update(func(tx *statestore.Tx) {
		tx.Record(state.CommitRecorded{Plan: decide.PlanAtOnce(tx.State, resolution, nil)})
	}); err != nil {
		return nil, err
	}
	store.SetLive(func(live *statestore.Live) { live.Fresh = true })

	session, err := cluster.Open(ctx, o.Cluster, projection.Target{Owner: renderedOwner, Prefix: o.NamespacePrefix, Adopt: o.Adopt}, nil)
	if err != nil {
		return nil, fmt.Errorf("could not reach the cluster: %w", err)
	}
	defer session.End(nil)
	for _, key := range session.Keys() {
		if session.Target.Owns(session.Live(key)) {
			keys = append(keys, key)
		}
	}
	slices.SortFunc(keys, manifest.Key.Compare)
	return o.projectAll(store, session, slices.Compact(keys)), nil
}

func (o Once) projectAll(store *statestore.Store, session *cluster.Session, keys []manifest.Key) []Result {
	writer := projector.New(store, session, nil, 0, slog.New(slog.DiscardHandler))
	results := make([]Result, len(keys))
	var group errgroup.Group
	group.SetLimit(projector.Workers)
	for i, key := range keys {
		group.Go(func() error {
			var move projection.Move
			var err error
			live := session.Live(key)
			if live != nil && live.Labels[projection.LabelOwner] != "" && !session.Target.Owns(live) {
				err = errors.New("a control plane owns it: change it through Git")
			} else {
				move, err = writer.Once(session.Context(), key, o.DryRun)
			}
			results[i] = result(store.Service(key), move, live, err)
			return nil
		})
	}
	_ = group.Wait() // each failure is in its result
	return results
}

func result(service *state.Service, move projection.Move, live *resource.AnkkaService, err error) Result {
	r := Result{ProjectID: service.Key.Project, Name: service.Key.Name, Action: Unchanged, Generation: service.Generation}
	switch {
	case err != nil:
		r.Action, r.Detail = Refused, err.Error()
	case service.Unwritable() != "":
		r.Action, r.Detail = Refused, service.Unwritable()
	case service.Override == state.OverrideHandsOff:
		r.Action, r.Detail = Refused, "the hands-off override is set"
	case service.Presence == state.Held:
		r.Action, r.Detail = Left, "not in the file; delete it with kubectl"
	case move.SetPaused != nil:
		r.Action, r.Detail = Updated, "spec.paused, for the emergency override; run again for the rest"
	case move.Write != nil && live == nil:
		r.Action = Created
	case move.Write != nil:
		r.Action, r.Detail = Updated, strings.Join(projection.Differences(move.Write, live), ", ")
	}
	return r
}
