package forgetest

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

type gitLab struct{ *State }

// The IDs of the project and of the one fork.
const (
	projectID, forkID = 1, 2
	forkPath          = "/api/v4/projects/2"
)

func (g gitLab) route(mux *http.ServeMux) {
	// A project's path is one segment, with its slashes escaped.
	project := " /api/v4/projects/" + strings.ReplaceAll(Repository, "/", "%2F")
	for pattern, handle := range map[string]func(http.ResponseWriter, request){
		"GET /api/v4/user":                                       g.user,
		"POST" + project + "/statuses/{sha}":                     g.setStatus,
		"GET" + project + "/repository/commits/{sha}/statuses":   g.statuses,
		"POST " + forkPath + "/statuses/{sha}":                   g.setStatus,
		"GET " + forkPath + "/repository/commits/{sha}/statuses": g.statuses,
		"GET" + project + "/merge_requests":                      g.requests,
		"POST" + project + "/merge_requests":                     g.openRequest,
		"GET" + project + "/merge_requests/{number}":             g.request,
		"GET" + project + "/merge_requests/{number}/notes":       g.notes,
		"POST" + project + "/merge_requests/{number}/notes":      g.writeNote,
		"PUT" + project + "/merge_requests/{number}/notes/{id}":  g.writeNote,
	} {
		mux.Handle(pattern, g.guard(handle))
	}
}

func (g gitLab) user(w http.ResponseWriter, r request) {
	reply(w, http.StatusOK, object{"username": r.login})
}

// setStatus adds a status to a pipeline of the project or of the fork, and makes one if none matches.
func (g gitLab) setStatus(w http.ResponseWriter, r request) {
	sha, inFork := r.PathValue("sha"), strings.HasPrefix(r.URL.Path, forkPath)
	pipeline, found := g.pipelineFor(sha, r.Ref, r.PipelineID, inFork)
	onNoBranch := slices.ContainsFunc(g.Pulls, func(p Pull) bool { return p.Fork && p.Head == sha })
	isState := slices.Contains([]string{"pending", "running", "success", "failed", "canceled"}, r.State) || r.State == "skipped" && !g.NoSkipped
	tooLong := func(text string) bool { return utf8.RuneCountInString(text) > 255 }
	var before string
	if found {
		before = g.jobs(pipeline.ID)[r.Name]
	}
	switch {
	case inFork && !g.MemberOfFork:
		refuse(w, http.StatusForbidden, "403 Forbidden")
	case !isState:
		reply(w, http.StatusBadRequest, object{"error": "state does not have a valid value"})
	case slices.Contains(g.Unknown, sha):
		refuse(w, http.StatusNotFound, "404 Commit Not Found")
	case !found && onNoBranch && r.Ref == "":
		refuse(w, http.StatusNotFound, "404 References for commit Not Found")
	case !found && r.PipelineID != 0:
		refuse(w, http.StatusNotFound, "404 Pipeline for pipeline_id, sha and ref Not Found")
	case slices.ContainsFunc([]string{r.Name, r.Description, r.TargetURL, r.Ref}, tooLong):
		reply(w, http.StatusBadRequest, object{"message": object{"field": []string{"is too long (maximum is 255 characters)"}}})
	case slices.Contains(refusedTransitions[before], r.State):
		refuse(w, http.StatusBadRequest, "Cannot transition status from :"+before)
	default:
		if !found {
			pipeline = Pipeline{Source: FromStatus, SHA: sha, Ref: r.Ref, InFork: inFork}
			pipeline.ID = g.Run(pipeline)
		}
		g.Statuses = append(g.Statuses, Status{
			SHA: sha, Name: r.Name, State: r.State, Description: r.Description, Link: r.TargetURL, Ref: pipeline.Ref, Pipeline: pipeline.ID,
		})
		reply(w, http.StatusCreated, gitLabStatus(len(g.Statuses), g.Statuses[len(g.Statuses)-1]))
	}
}

// refusedTransitions lists what a job in a state cannot become. After any other state, a status starts a new job.
var refusedTransitions = map[string][]string{"pending": {"pending"}, "running": {"pending", "running", "skipped"}}

func gitLabStatus(id int, s Status) object {
	return object{"id": id, "name": s.Name, "status": s.State, "description": s.Description, "target_url": s.Link, "ref": s.Ref, "pipeline_id": s.Pipeline}
}

func (g gitLab) statuses(w http.ResponseWriter, r request) {
	if slices.Contains(g.Unknown, r.PathValue("sha")) {
		refuse(w, http.StatusNotFound, "404 Commit Not Found")
		return
	}
	query := r.URL.Query()
	replyPage(w, r.Request, slices.DeleteFunc(g.latest(r.PathValue("sha"), gitLabStatus), func(status object) bool {
		return query.Has("name") && status["name"] != query.Get("name") || query.Has("ref") && status["ref"] != query.Get("ref")
	}), "")
}

func mergeRequest(p Pull) object {
	return object{
		"iid": p.Number, "sha": p.Head, "source_branch": p.Branch, "target_branch": p.Base,
		"project_id": projectID, "source_project_id": projectOf(p.Fork), "target_project_id": projectID, "discussion_locked": p.Locked,
		"web_url": fmt.Sprintf("https://forge.example.com/%s/-/merge_requests/%d", Repository, p.Number),
	}
}

func projectOf(fork bool) int {
	if fork {
		return forkID
	}
	return projectID
}

func (g gitLab) requests(w http.ResponseWriter, r request) {
	replyPage(w, r.Request, g.into(r.URL.Query().Get("target_branch"), mergeRequest), "")
}

func (g gitLab) request(w http.ResponseWriter, r request) {
	pull, open := g.pull(r.number("number"))
	if !open {
		refuse(w, http.StatusNotFound, "404 Not found")
		return
	}
	answer := mergeRequest(pull)
	if p, _ := g.headPipeline(pull); p.ID != 0 {
		answer["head_pipeline"] = object{"id": p.ID, "sha": p.SHA, "ref": p.Ref, "source": p.Source, "project_id": projectOf(p.InFork)}
	}
	reply(w, http.StatusOK, answer)
}

func (g gitLab) openRequest(w http.ResponseWriter, r request) {
	if pull, ok := g.open(Pull{Branch: r.SourceBranch, Base: r.TargetBranch, Title: r.Title, Body: g.runQuickActions(r.Description)}); ok {
		reply(w, http.StatusCreated, mergeRequest(pull))
	} else {
		reply(w, http.StatusConflict, object{"message": []string{"Another open merge request already exists for this source branch"}})
	}
}

func (g gitLab) notes(w http.ResponseWriter, r request) {
	notes := g.on(r.number("number"), func(c Comment) object {
		return object{"id": c.ID, "body": c.Body, "author": object{"username": c.Author}}
	})
	if r.URL.Query().Get("sort") != "asc" {
		slices.Reverse(notes)
	}
	replyPage(w, r.Request, notes, "")
}

func (g gitLab) writeNote(w http.ResponseWriter, r request) {
	switch {
	case g.recentWrites(time.Minute) >= 60:
		w.Header().Set("Retry-After", "60")
		refuse(w, http.StatusTooManyRequests, "This endpoint has been requested too many times. Try again later.")
	case utf8.RuneCountInString(r.fields.Body) > 1_000_000:
		refuse(w, http.StatusBadRequest, "Note is too long")
	default:
		r.fields.Body = g.runQuickActions(r.fields.Body)
		g.write(w, r)
	}
}

// runQuickActions returns text as GitLab stores it.
func (g gitLab) runQuickActions(text string) string {
	var kept strings.Builder
	for line := range strings.Lines(strings.ReplaceAll(text, "\r", "")) {
		if strings.HasPrefix(line, "/") {
			g.QuickActions = append(g.QuickActions, line)
		} else {
			kept.WriteString(line)
		}
	}
	return strings.TrimSpace(kept.String())
}
