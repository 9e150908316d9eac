package cluster

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/projection"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/pace"
	"github.com/sorsa-gitops/sorsa/internal/statestore"
	"github.com/sorsa-gitops/sorsa/internal/web"
)

// The waits between attempts to open a session double from the first to the last.
const (
	firstRetry = 100 * time.Millisecond
	lastRetry  = 2 * time.Second
)

// Keeper opens one session after another, and records the outages between them.
type Keeper struct {
	Config *rest.Config
	Target projection.Target
	Scope  manifest.Scope
	Store  *statestore.Store
	Logger *slog.Logger
}

// Run calls serve with each session, until ctx ends. Serve must return once its session has ended.
func (k Keeper) Run(ctx context.Context, serve func(*Session) error) error {
	var asked []string
	for wait := firstRetry; ; wait = min(2*wait, lastRetry) {
		session, err := Open(ctx, k.Config, k.Target, k.projects(asked))
		if err == nil {
			began := time.Now()
			k.hold(session, serve)
			if unwatched, ok := errors.AsType[unwatchedError](context.Cause(session.ctx)); ok {
				asked = append(asked, unwatched.project)
			}
			if time.Since(began) > lastRetry {
				wait = firstRetry
			}
		} else if passing := errors.Is(err, errThrottled) && wait < lastRetry; ctx.Err() == nil && !passing {
			// An API server throttles watches for a moment whenever it fills its cache. That is no outage.
			if err := k.unreachable(err); err != nil {
				return err
			}
		}
		if !pace.Sleep(ctx, wait) {
			return nil
		}
	}
}

// projects returns those whose resources are read: the ones in scope, those that the journal
// still has services of, those that its services need, and any that a session was asked about.
func (k Keeper) projects(asked []string) manifest.Scope {
	if k.Scope == nil {
		return nil
	}
	others := sets.New(asked...)
	for _, service := range k.Store.Services((*state.Service).Listed) {
		others.Insert(service.Key.Project)
		for _, need := range service.Release.Needs {
			others.Insert(need.Project)
		}
	}
	return func(project string) bool { return others.Has(project) || k.Scope.Has(project) }
}

// hold serves a session to its end. That alone is not recorded: it is an outage only if the next cannot be opened.
func (k Keeper) hold(session *Session, serve func(*Session) error) {
	k.Logger.Info("watching the cluster", "server", k.Config.Host)
	if session.blindToOperator {
		k.Logger.Warn("an operator that stops will not be noticed: apply manifests/control-plane, for the right to watch Leases")
	}
	session.end(serve(session))
	cause := web.Cause(context.Cause(session.ctx))
	if !errors.Is(cause, context.Canceled) {
		k.Logger.Info("the watch on the cluster ended", "reason", cause)
	}
	k.Store.SetLive(func(live *statestore.Live) {
		live.Watching, live.Compared, live.ClusterProblem = false, false, cause.Error()
	})
}

func (k Keeper) unreachable(err error) error {
	problem := web.Cause(err).Error()
	if k.Store.Live().ClusterProblem != problem || k.Store.Summary().ClusterProblem == "" {
		k.Logger.Warn("could not reach the cluster", "reason", problem)
	}
	k.Store.SetLive(func(live *statestore.Live) { live.ClusterProblem = problem })
	return k.Store.Update(func(tx *statestore.Tx) {
		if tx.State.ClusterProblem == "" {
			tx.Record(state.ClusterChanged{Problem: problem})
		}
	})
}

var (
	errThrottled    = errors.New("the API server refuses watches: 429 Too Many Requests")
	errUnauthorized = errors.New("the API server refuses sorsa's credentials: 401 Unauthorized")
)

// tripwire ends a session when the connection, the credentials or a watch is refused. Left
// alone, an informer retries in silence, for ever. A request that is only slow ends nothing.
type tripwire struct {
	next http.RoundTripper
	trip context.CancelCauseFunc
}

func (t tripwire) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(request)
	switch {
	case request.Context().Err() != nil: // the caller gave up
	case err != nil:
		t.trip(err)
	case response.StatusCode == http.StatusUnauthorized:
		t.trip(errUnauthorized)
	case response.StatusCode == http.StatusTooManyRequests && request.URL.Query().Has("watch"):
		t.trip(errThrottled)
	}
	return response, err
}

// WrappedRoundTripper lets client-go reach the transport, to close its idle connections.
func (t tripwire) WrappedRoundTripper() http.RoundTripper { return t.next }
