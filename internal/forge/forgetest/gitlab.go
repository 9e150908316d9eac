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

func (g gitLab) route(mux *http.ServeMux) {
	// A project's path is one segment, with its slashes escaped.
	project := " /api/v4/projects/" + strings.ReplaceAll(Repository, "/", "%2F")
	for pattern, handle := range map[string]func(http.ResponseWriter, request){
		"GET /api/v4/user":                                      g.user,
		"POST" + project + "/statuses/{sha}":                    g.setStatus,
		"GET" + project + "/repository/commits/{sha}/statuses":  g.statuses,
		"GET" + project + "/merge_requests":                     g.requests,
		"POST" + project + "/merge_requests":                    g.openRequest,
		"GET" + project + "/merge_requests/{number}":            g.request,
		"GET" + project + "/merge_requests/{number}/notes":      g.notes,
		"POST" + project + "/merge_requests/{number}/notes":     g.writeNote,
		"PUT" + project + "/merge_requests/{number}/notes/{id}": g.writeNote,
	} {
		mux.Handle(pattern, g.guard(handle))
	}
}

func (g gitLab) user(w http.ResponseWriter, r request) {
	reply(w, http.StatusOK, object{"username": r.login})
}

func (g gitLab) setStatus(w http.ResponseWriter, r request) {
	sha := r.PathValue("sha")
	before := g.States(sha, r.Name)
	onNoBranch := slices.ContainsFunc(g.Pulls, func(p Pull) bool { return p.Fork && p.Head == sha })
	tooLong := func(text string) bool { return utf8.RuneCountInString(text) > 255 }
	switch {
	case slices.Contains(g.Unknown, sha):
		refuse(w, http.StatusNotFound, "404 Commit Not Found")
	case onNoBranch && r.Ref == "":
		refuse(w, http.StatusNotFound, "404 References for commit Not Found")
	case !slices.Contains([]string{"pending", "running", "success", "failed", "canceled"}, r.State):
		reply(w, http.StatusBadRequest, object{"error": "state does not have a valid value"})
	case slices.ContainsFunc([]string{r.Name, r.Description, r.TargetURL, r.Ref}, tooLong):
		reply(w, http.StatusBadRequest, object{"message": object{"field": []string{"is too long (maximum is 255 characters)"}}})
	case r.State == "pending" && len(before) > 0 && slices.Contains([]string{"pending", "running"}, before[len(before)-1]):
		refuse(w, http.StatusBadRequest, "Cannot transition status via :enqueue from :"+before[len(before)-1])
	default:
		g.Statuses = append(g.Statuses, Status{
			SHA: sha, Name: r.Name, State: r.State, Description: r.Description, Link: r.TargetURL, Ref: r.Ref, Pipeline: r.PipelineID,
		})
		reply(w, http.StatusCreated, object{"id": len(g.Statuses)})
	}
}

func (g gitLab) statuses(w http.ResponseWriter, r request) {
	if slices.Contains(g.Unknown, r.PathValue("sha")) {
		refuse(w, http.StatusNotFound, "404 Commit Not Found")
		return
	}
	replyPage(w, r.Request, g.latest(r.PathValue("sha"), func(id int, s Status) object {
		return object{"id": id, "name": s.Name, "status": s.State, "description": s.Description, "target_url": s.Link}
	}), "")
}

func mergeRequest(p Pull) object {
	request := object{
		"iid": p.Number, "sha": p.Head, "source_branch": p.Branch, "target_branch": p.Base,
		"project_id": 1, "source_project_id": 1, "target_project_id": 1,
		"web_url": fmt.Sprintf("https://forge.example.com/%s/-/merge_requests/%d", Repository, p.Number),
	}
	if p.Fork {
		request["source_project_id"] = 2
	}
	return request
}

func (g gitLab) requests(w http.ResponseWriter, r request) {
	replyPage(w, r.Request, g.into(r.URL.Query().Get("target_branch"), mergeRequest), "")
}

func (g gitLab) request(w http.ResponseWriter, r request) {
	i := slices.IndexFunc(g.Pulls, func(p Pull) bool { return p.Number == r.number("number") })
	if i < 0 {
		refuse(w, http.StatusNotFound, "404 Not found")
		return
	}
	pull := g.Pulls[i]
	answer := mergeRequest(pull)
	if pull.Pipeline != 0 {
		answer["head_pipeline"] = object{
			"id": pull.Pipeline, "sha": pull.Head, "project_id": answer["source_project_id"], "ref": fmt.Sprintf("refs/merge-requests/%d/head", pull.Number),
		}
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
