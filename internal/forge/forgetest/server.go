// Package forgetest has stand-ins for GitHub and GitLab, which cannot be run locally.
// They keep one repository, and enforce the limits and refusals that those forges document.
package forgetest

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/sorsa-gitops/sorsa/internal/forge"
)

// What every server starts with.
const (
	Repository = "acme/deploy"
	Token      = "token-0123456789abcdef"
	Login      = "deployer"
)

// Status is a status that the server took, in the forge's own words.
type Status struct {
	SHA, Name, State, Description, Link string
	// Ref and Pipeline say where GitLab put it.
	Ref      string
	Pipeline int64
}

// Pull is an open pull request.
type Pull struct {
	Number             int
	Head, Branch, Base string
	Title, Body        string
	Fork, Locked       bool
	// Queued is the commit that GitHub's merge queue made of it, if it is in the queue.
	Queued string
}

// Comment is a comment on a pull request.
type Comment struct {
	ID           int64
	Pull         int
	Author, Body string
	Edits        int
}

// Call is a request, and the status of its answer.
type Call struct {
	Method, Path string
	Code         int
	At           time.Time
}

// State is all that a server holds.
type State struct {
	// Logins maps each valid token to its owner.
	Logins   map[string]string
	Statuses []Status
	Pulls    []Pull
	Comments []Comment
	Calls    []Call
	// Unknown lists the commits that the forge does not have.
	Unknown []string
	// QuickActions are the lines that GitLab ran as commands.
	QuickActions []string
	// Pipelines are GitLab's, oldest first.
	Pipelines []Pipeline
	// MemberOfFork says that the token may write to the fork on GitLab.
	MemberOfFork bool
	// NoSkipped makes GitLab a release that does not take the state "skipped".
	NoSkipped bool
	// App is the GitHub App that is installed, if any.
	App *App
	// Intercept, if set, may answer a request in the forge's place, and says whether it did.
	// It is given the forge's own handler, to let a request take effect.
	Intercept func(w http.ResponseWriter, r *http.Request, forge http.Handler) bool
}

// Server is an http.Handler, to listen with, and an http.RoundTripper, to do without a network.
type Server struct {
	kind forge.Kind
	mux  *http.ServeMux

	mu    sync.Mutex
	state State
}

// New returns a server of a kind, GitHub or GitLab.
func New(kind forge.Kind) *Server {
	s := &Server{kind: kind, mux: http.NewServeMux(), state: State{Logins: map[string]string{Token: Login}}}
	if kind == forge.GitHub {
		gitHub{&s.state}.route(s.mux)
	} else {
		gitLab{&s.state}.route(s.mux)
	}
	return s
}

// Config reaches the server with no network.
func (s *Server) Config() forge.Config {
	location := forge.Location{Kind: s.kind, API: "https://forge.example.com/api/v3", Repository: Repository}
	if s.kind == forge.GitLab {
		location.API = "https://forge.example.com/api/v4"
	}
	return forge.Config{Location: location, Token: func() (string, error) { return Token, nil }, Transport: s}
}

// Client returns a new client, as a process that has just started would have.
func (s *Server) Client(t testing.TB) forge.Forge {
	t.Helper()
	client, err := forge.New(s.Config())
	if err != nil {
		t.Fatal(err)
	}
	return client
}

// Change edits the state.
func (s *Server) Change(change func(*State)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.state)
}

// State returns the state, with copies of its lists.
func (s *Server) State() (state State) {
	s.Change(func(live *State) {
		state = *live
		state.Statuses, state.Pulls = slices.Clone(live.Statuses), slices.Clone(live.Pulls)
		state.Comments, state.Calls = slices.Clone(live.Comments), slices.Clone(live.Calls)
		state.Pipelines = slices.Clone(live.Pipelines)
	})
	return state
}

// Answer makes the server give one answer to everything, until Recover. Headers are names and values in turn.
func (s *Server) Answer(code int, message string, headers ...string) {
	s.Change(func(state *State) {
		state.Intercept = func(w http.ResponseWriter, _ *http.Request, _ http.Handler) bool {
			for pair := range slices.Chunk(headers, 2) {
				w.Header().Set(pair[0], pair[1])
			}
			refuse(w, code, message)
			return true
		}
	})
}

// Recover ends an Answer or an Intercept.
func (s *Server) Recover() { s.Change(func(state *State) { state.Intercept = nil }) }

// States lists the states that a commit's status of a name has had, oldest first.
func (s State) States(sha, name string) (states []string) {
	for _, status := range s.Statuses {
		if status.SHA == sha && status.Name == name {
			states = append(states, status.State)
		}
	}
	return states
}

// Writes counts the calls that were not reads.
func (s State) Writes() int {
	return len(slices.DeleteFunc(slices.Clone(s.Calls), func(c Call) bool { return c.Method == http.MethodGet }))
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	answer := s.answer(r)
	for name, values := range answer.Header() {
		w.Header()[name] = values
	}
	w.WriteHeader(answer.Code)
	_, _ = answer.Body.WriteTo(w)
}

// RoundTrip answers a request in the same process.
func (s *Server) RoundTrip(r *http.Request) (*http.Response, error) {
	response := s.answer(r.Clone(r.Context())).Result()
	response.Request = r
	return response, nil
}

func (s *Server) answer(r *http.Request) *httptest.ResponseRecorder {
	s.mu.Lock()
	defer s.mu.Unlock()
	w := httptest.NewRecorder()
	if s.state.Intercept == nil || !s.state.Intercept(w, r, s.mux) {
		s.mux.ServeHTTP(w, r)
	}
	s.state.Calls = append(s.state.Calls, Call{Method: r.Method, Path: r.URL.EscapedPath(), Code: w.Code, At: time.Now()})
	return w
}

// object is a JSON object. The answers are spelt out, and not made from the SDKs' types, so that they can disagree.
type object = map[string]any

func reply(w http.ResponseWriter, code int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body)
}

func refuse(w http.ResponseWriter, code int, message string) {
	reply(w, code, object{"message": message})
}

// replyPage sends one page of a list, as a conditional answer. wrap, if set, puts it in an object.
func replyPage(w http.ResponseWriter, r *http.Request, items []object, wrap string) {
	query := r.URL.Query()
	page, _ := strconv.Atoi(query.Get("page"))
	size, err := strconv.Atoi(query.Get("per_page"))
	if err != nil {
		size = 20
	}
	page, size = max(page, 1), min(size, 100)
	var body any = append([]object{}, items[min((page-1)*size, len(items)):min(page*size, len(items))]...)
	if wrap != "" {
		body = object{wrap: body}
	}
	if page*size < len(items) {
		query.Set("page", strconv.Itoa(page+1))
		w.Header().Set("Link", fmt.Sprintf(`<https://forge.example.com%s?%s>; rel="next"`, r.URL.EscapedPath(), query.Encode()))
		w.Header().Set("X-Next-Page", strconv.Itoa(page+1))
	}
	etag := fmt.Sprintf(`W/"%x"`, sha256.Sum256(fmt.Append(nil, body, w.Header())))
	w.Header().Set("ETag", etag)
	if r.Header.Get("If-None-Match") == etag {
		w.WriteHeader(http.StatusNotModified)
		return
	}
	reply(w, http.StatusOK, body)
}

// fields are those of every request's body.
type fields struct {
	State, Context, Name, Description, Ref string
	Title, Body, Head, Base                string
	TargetURL                              string `json:"target_url"`
	PipelineID                             int64  `json:"pipeline_id"`
	SourceBranch                           string `json:"source_branch"`
	TargetBranch                           string `json:"target_branch"`
}

// request is a call from someone whom the forge knows.
type request struct {
	*http.Request
	fields
	login string
}

func (r request) number(name string) int {
	n, _ := strconv.Atoi(r.PathValue(name))
	return n
}

// guard authenticates a request and reads its body.
func (s *State) guard(handle func(http.ResponseWriter, request)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var token string
		_, _ = fmt.Sscanf(r.Header.Get("Authorization"), "Bearer %s", &token)
		call := request{Request: r, login: s.Logins[token]}
		switch {
		case call.login == "" || !s.App.Accepts(token):
			refuse(w, http.StatusUnauthorized, "Bad credentials")
		case r.Method != http.MethodGet && json.NewDecoder(r.Body).Decode(&call.fields) != nil:
			refuse(w, http.StatusBadRequest, "Problems parsing JSON")
		default:
			handle(w, call)
		}
	}
}

// latest lists, newest first, the last status of each name on a commit, in each pipeline.
func (s *State) latest(sha string, render func(id int, status Status) object) (list []object) {
	seen := map[Status]bool{}
	for i, status := range slices.Backward(s.Statuses) {
		if job := (Status{Name: status.Name, Pipeline: status.Pipeline}); status.SHA == sha && !seen[job] {
			seen[job], list = true, append(list, render(i+1, status))
		}
	}
	return list
}

// into lists, newest first, the pull requests into a branch.
func (s *State) into(base string, render func(Pull) object) (list []object) {
	for _, pull := range slices.Backward(s.Pulls) {
		if base == "" || pull.Base == base {
			list = append(list, render(pull))
		}
	}
	return list
}

func (s State) pull(number int) (Pull, bool) {
	i := slices.IndexFunc(s.Pulls, func(p Pull) bool { return p.Number == number })
	if i < 0 {
		return Pull{}, false
	}
	return s.Pulls[i], true
}

// open adds a pull request, unless its branch has one.
func (s *State) open(pull Pull) (Pull, bool) {
	if slices.ContainsFunc(s.Pulls, func(p Pull) bool { return p.Branch == pull.Branch && !p.Fork }) {
		return Pull{}, false
	}
	pull.Number = len(s.Pulls) + 1
	s.Pulls = append(s.Pulls, pull)
	return pull, true
}

// on lists, oldest first, the comments on a pull request.
func (s *State) on(pull int, render func(Comment) object) (list []object) {
	for _, comment := range s.Comments {
		if comment.Pull == pull {
			list = append(list, render(comment))
		}
	}
	return list
}

// Say adds a comment.
func (s *State) Say(pull int, author, body string) {
	s.Comments = append(s.Comments, Comment{ID: int64(len(s.Comments) + 1), Pull: pull, Author: author, Body: body})
}

// write adds a comment, or edits the one that the path names.
func (s *State) write(w http.ResponseWriter, r request) {
	pull, _ := s.pull(r.number("number"))
	switch id := r.number("id"); {
	case id == 0 && r.number("number") == 0:
		refuse(w, http.StatusNotFound, "Not Found")
	case pull.Locked:
		refuse(w, http.StatusForbidden, "Unable to create comment because issue is locked.")
	case id == 0:
		s.Say(r.number("number"), r.login, r.fields.Body)
		reply(w, http.StatusCreated, object{"id": len(s.Comments)})
	case id > len(s.Comments):
		refuse(w, http.StatusNotFound, "Not Found")
	case s.Comments[id-1].Author != r.login:
		refuse(w, http.StatusForbidden, "Forbidden")
	default:
		s.Comments[id-1].Body = r.fields.Body
		s.Comments[id-1].Edits++
		reply(w, http.StatusOK, object{"id": id})
	}
}

// recentWrites counts the writes that were taken in the last span.
func (s *State) recentWrites(span time.Duration) (n int) {
	for _, call := range slices.Backward(s.Calls) {
		if time.Since(call.At) >= span {
			break
		}
		if call.Method != http.MethodGet && call.Code < http.StatusMultipleChoices {
			n++
		}
	}
	return n
}
