package releaser_test

import (
	"context"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/sorsa-gitops/sorsa/controllers/internal/releaser"
	"github.com/sorsa-gitops/sorsa/internal/api"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/server"
	"github.com/sorsa-gitops/sorsa/internal/server/servertest"
)

// Upstream can prove a change before the cluster is found to be empty, which changes the question with no commit.
func TestAQuestionThatChangesAfterItsProofIsAskedAgain(t *testing.T) {
	staging, prod := servertest.New(t), servertest.New(t)
	staging.Serves("staging")
	staging.Commit("Start", servertest.Service("shop/cart", "cart:1"))
	staging.Settle()
	staging.Serve(server.Config{})
	prod.Release.After = "staging"
	cart := servertest.Service("shop/cart", "cart:1")
	cart.Manifest.Upstream = &manifest.Upstream{Digest: cart.Manifest.Digest}
	prod.Commit("Start", cart)

	client, err := api.NewClient(staging.URL, "")
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	var following sync.WaitGroup
	defer following.Wait()
	defer stop()
	following.Go(func() {
		if err := releaser.FollowUpstream(ctx, prod.Store, client, slog.New(slog.DiscardHandler)); err != nil {
			t.Error(err)
		}
	})
	awaitProof := func() {
		t.Helper()
		for {
			changed, proven := prod.Changed(), false
			prod.Read(func(current *state.State) {
				_, proven = prod.Gate(current, prod.Now()).Decide(current.Service(cart.Key)).(state.ReleaseBegan)
			})
			if proven {
				return
			}
			select {
			case <-changed:
			case <-ctx.Done():
				status, _ := prod.Status(cart.Key)
				t.Fatalf("the cart still waits: %+v", status.Waiting)
			}
		}
	}
	awaitProof()
	prod.Record(state.RolloutPlanned{Waves: [][]manifest.Key{{cart.Key}}, Recovery: true})
	awaitProof()
}
