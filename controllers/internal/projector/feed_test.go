package projector

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"

	"github.com/sorsa-gitops/sorsa/internal/core/decide"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/statestore"
	"github.com/sorsa-gitops/sorsa/journal"
)

// emptyCluster lets a test say which resource changed.
type emptyCluster struct {
	t       *testing.T
	changed func(key manifest.Key, initial bool)
}

func (c *emptyCluster) Context() context.Context { return c.t.Context() }
func (c *emptyCluster) Keys() []manifest.Key     { return nil }
func (c *emptyCluster) Watch(changed func(manifest.Key, bool)) error {
	c.changed = changed
	return nil
}

func TestFreshChangesOvertakeAFleetWideOne(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	events, err := journal.Open("journal", journal.Options{FS: vfs.NewMem()})
	must(err)
	defer func() { must(events.Close()) }()
	l, err := statestore.Open(events, time.Now)
	must(err)
	deploy := func(image string, keys ...manifest.Key) {
		var resolution manifest.Resolution
		for _, key := range keys {
			service := manifest.DefaultService()
			service.Image = image
			m := &manifest.Manifest{ProjectID: key.Project, Name: key.Name, Service: service, Digest: manifest.Digest(key, service)}
			resolution.Services = append(resolution.Services, manifest.Outcome{Key: key, Manifest: m})
		}
		must(l.Update(func(tx *statestore.Tx) {
			tx.Record(state.CommitRecorded{Commit: state.CommitInfo{SHA: image}, Plan: decide.Plan(tx.State, resolution, nil)})
		}))
	}
	queue, cluster := priorityqueue.New[manifest.Key](""), &emptyCluster{t: t}
	defer queue.ShutDown()
	must((&Projector{store: l}).feed(cluster, queue))

	fleet := make([]manifest.Key, 200)
	for i := range fleet {
		fleet[i] = manifest.Key{Project: "shop", Name: fmt.Sprint("s", i)}
	}
	pushed, drifted := fleet[120], fleet[180]
	deploy("v1", fleet...)
	deploy("v2", pushed)
	cluster.changed(drifted, false)

	if queue.Len() != len(fleet) {
		t.Fatalf("%d services are queued, want %d", queue.Len(), len(fleet))
	}
	for _, want := range []manifest.Key{drifted, pushed} {
		if got, _ := queue.Get(); got != want {
			t.Errorf("the next write is to %s, want %s", got, want)
		}
	}
}
