// Package badge serves SVG badges for a service, a project and a commit.
package badge

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/server/health"
	"github.com/sorsa-gitops/sorsa/internal/statestore"
)

// badge is what an image says. It never holds a detail, an image name or an
// author: badges may be open to people who hold no token.
type badge struct {
	label, message string
	tone           health.Tone
}

// Handler answers GET /badge/{project}/{name}.svg, /badge/{project}.svg and /badge/commits/{sha}.svg.
func Handler(store *statestore.Store) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /badge/{file}", serve(func(_ *http.Request, project string) badge {
		return ofProject(project, store.Statuses(project))
	}))
	mux.Handle("GET /badge/{project}/{file}", serve(func(r *http.Request, name string) badge {
		key := manifest.Key{Project: r.PathValue("project"), Name: name}
		// A project may be named commits, and its services come first.
		if status, listed := store.Status(key); listed {
			return ofService(&status)
		}
		if key.Project == "commits" {
			return ofCommit(store, name)
		}
		return unknown("service")
	}))
	return mux
}

func serve(describe func(r *http.Request, name string) badge) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		name, isSVG := strings.CutSuffix(r.PathValue("file"), ".svg")
		if !isSVG || name == "" {
			http.Error(w, "a badge's address ends in NAME.svg", http.StatusNotFound)
			return
		}
		header := w.Header()
		header.Set("Content-Type", "image/svg+xml; charset=utf-8")
		// GitHub's image proxy caches any image that is not marked no-cache.
		header.Set("Cache-Control", "no-cache, no-store, must-revalidate, max-age=0")
		header.Set("Expires", "0")
		header.Set("Content-Security-Policy", "default-src 'none'; sandbox")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Cross-Origin-Resource-Policy", "cross-origin")
		_, _ = w.Write(describe(r, name).svg())
	}
}

// unknown is sent with status 200, because a proxy would turn an error into a broken
// image. It does not repeat the name asked for, so nobody can make a badge show text of their choosing.
func unknown(label string) badge { return badge{label, "unknown", health.Stopped} }

func ofService(status *state.Status) badge {
	s := health.Of(status)
	words := append([]string{s.Word}, s.Qualifiers...)
	if status.Lifecycle == state.Ready && status.RolledBack {
		words = s.Qualifiers // what is ready is not what Git asks for
	}
	return badge{status.Name, strings.Join(words, ", "), s.Tone}
}

// ofProject shows the worst of a project's services. One that was stopped on purpose does not spoil the rest.
func ofProject(project string, statuses []state.Status) badge {
	if len(statuses) == 0 {
		return unknown("project")
	}
	counts, rolledBack := map[health.Tone]int{}, 0
	for i := range statuses {
		s := health.Of(&statuses[i])
		counts[s.Tone]++
		if s.Tone == health.Attention && slices.Contains(s.Qualifiers, health.RolledBack) {
			rolledBack++
		}
	}
	tones := health.Tones()
	worst := tones[slices.IndexFunc(tones, func(tone health.Tone) bool { return counts[tone] > 0 })]
	word := string(worst)
	switch {
	case worst == health.Healthy:
		return badge{project, fmt.Sprintf("%d ready", len(statuses)), worst}
	case worst == health.Stopped && counts[health.Healthy] > 0:
		return badge{project, fmt.Sprintf("%d ready, %d stopped", counts[health.Healthy], counts[worst]), health.Healthy}
	case worst == health.Attention && rolledBack == counts[worst]:
		word = health.RolledBack
	case worst == health.Attention:
		word = "to check"
	}
	return badge{project, fmt.Sprintf("%d of %d %s", counts[worst], len(statuses), word), worst}
}

var verdictTones = map[state.Verdict]health.Tone{
	state.Succeeded:  health.Healthy,
	state.Pending:    health.Updating,
	state.Failure:    health.Failing,
	state.Superseded: health.Stopped,
}

// shortestSHA is Git's own limit on an abbreviation.
const shortestSHA = 4

func ofCommit(store *statestore.Store, sha string) badge {
	if len(sha) < shortestSHA {
		return unknown("commit")
	}
	commit, err := store.Commit(sha)
	switch {
	case errors.Is(err, statestore.ErrNotFound):
		return unknown("commit")
	case errors.Is(err, statestore.ErrAmbiguous):
		return badge{"commit", "ambiguous", health.Stopped}
	case err != nil:
		return badge{"commit", "unreadable", health.Unconfirmed}
	}
	message := string(commit.Overall())
	if culprit := commit.Culprit(); culprit != "" && culprit != commit.SHA {
		message += " in " + state.Short(culprit)
	}
	return badge{state.Short(commit.SHA), message, verdictTones[commit.Overall()]}
}
