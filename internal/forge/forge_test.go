package forge_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/google/go-cmp/cmp"

	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/forge"
	"github.com/sorsa-gitops/sorsa/internal/forge/forgetest"
)

const (
	sha  = "0123456789abcdef0123456789abcdef01234567"
	name = "sorsa/prod"
)

var pending = forge.Status{SHA: sha, Name: name, Verdict: state.Pending, Description: "waiting"}

// on runs a test against a kind of forge, on a clock that skips every wait.
func on(t *testing.T, kind forge.Kind, test func(*testing.T, *forgetest.Server, forge.Forge)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		server := forgetest.New(kind)
		test(t, server, server.Client(t))
	})
}

func onEach(t *testing.T, test func(*testing.T, *forgetest.Server, forge.Forge)) {
	t.Helper()
	for _, kind := range []forge.Kind{forge.GitHub, forge.GitLab} {
		t.Run(string(kind), func(t *testing.T) { on(t, kind, test) })
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func TestEveryVerdictIsReadBackAndSupersededIsNotGreen(t *testing.T) {
	words := map[forge.Kind][]string{
		forge.GitHub: {"pending", "success", "failure", "error"},
		forge.GitLab: {"pending", "success", "failed", "skipped"},
	}
	onEach(t, func(t *testing.T, server *forgetest.Server, client forge.Forge) {
		got, err := client.Status(t.Context(), sha, name)
		must(t, err)
		equal(t, "before any status", got, forge.Status{SHA: sha, Name: name})

		for _, verdict := range []state.Verdict{state.Pending, state.Succeeded, state.Failure, state.Superseded} {
			status := forge.Status{SHA: sha, Name: name, Verdict: verdict, Description: "it is " + string(verdict), Link: "https://sorsa.example.com/x"}
			must(t, client.SetStatus(t.Context(), status))
			server.Change(func(s *forgetest.State) {
				for i := range 120 { // others' checks push ours off the first page
					s.Statuses = append(s.Statuses, forgetest.Status{SHA: sha, Name: fmt.Sprint("ci/", i), State: "success"})
				}
			})
			got, err := client.Status(t.Context(), sha, name)
			must(t, err)
			equal(t, "status", got, status)
		}
		equal(t, "states", server.State().States(sha, name), words[server.Config().Kind])
	})
}

func TestAnyReasonAndLinkAreTaken(t *testing.T) {
	onEach(t, func(t *testing.T, server *forgetest.Server, client forge.Forge) {
		must(t, client.SetStatus(t.Context(), forge.Status{
			SHA: sha, Name: name, Verdict: state.Failure, Link: "https://sorsa.example.com/" + strings.Repeat("x", 300),
			Description: "cart: 🦆\x1b\r\n\u202eback\xff " + strings.Repeat("ä", 500),
		}))
		equal(t, "description", server.State().Statuses[0].Description, "cart: � back� "+strings.Repeat("ä", 125)+"…")
	})
}

func TestPendingTwiceIsNoError(t *testing.T) {
	onEach(t, func(t *testing.T, _ *forgetest.Server, client forge.Forge) {
		must(t, client.SetStatus(t.Context(), pending))
		must(t, client.SetStatus(t.Context(), pending))
	})
}

func TestGitLabStatusJoinsTheMergeRequestsPipeline(t *testing.T) {
	on(t, forge.GitLab, func(t *testing.T, server *forgetest.Server, client forge.Forge) {
		server.Change(func(s *forgetest.State) {
			s.Pulls = []forgetest.Pull{
				{Number: 1, Head: "a1", Branch: "with-ci", Base: "main"},
				{Number: 2, Head: "b2", Branch: "no-ci", Base: "main"},
				{Number: 3, Head: "c3", Branch: "main", Base: "main", Fork: true},
			}
			s.RunFor(1, "")
			s.RunFor(3, "")
		})
		pulls, err := client.PullRequests(t.Context(), "main")
		must(t, err)
		for _, pull := range pulls {
			pipeline, err := client.HeadPipeline(t.Context(), pull)
			must(t, err)
			must(t, client.KeepStatus(t.Context(), forge.Status{SHA: pull.Head, Name: name, Verdict: state.Succeeded, Ref: pull.HeadRef(), Pipeline: *pipeline}))
		}
		equal(t, "statuses", server.State().Statuses, []forgetest.Status{
			{SHA: "c3", Name: name, State: "success", Ref: "refs/merge-requests/3/head", Pipeline: 3},
			{SHA: "b2", Name: name, State: "success", Ref: "no-ci", Pipeline: 4},
			{SHA: "a1", Name: name, State: "success", Ref: "refs/merge-requests/1/head", Pipeline: 1},
		})
	})
}

func TestPullRequestsArePagedAndListedConditionally(t *testing.T) {
	onEach(t, func(t *testing.T, server *forgetest.Server, client forge.Forge) {
		server.Change(func(s *forgetest.State) {
			for n := 1; n <= 120; n++ {
				s.Pulls = append(s.Pulls, forgetest.Pull{Number: n, Head: fmt.Sprint("head", n), Branch: fmt.Sprint("b", n), Base: "main", Fork: n == 119})
			}
			s.Pulls = append(s.Pulls, forgetest.Pull{Number: 121, Base: "release"})
		})
		list := func() []forge.PullRequest {
			pulls, err := client.PullRequests(t.Context(), "main")
			must(t, err)
			return pulls
		}
		first := list()
		equal(t, "count", len(first), 120)
		equal(t, "newest, and a fork's branch", []string{first[0].Head, first[0].Branch, first[1].Branch}, []string{"head120", "b120", ""})
		equal(t, "an unchanged list", list(), first)

		server.Change(func(s *forgetest.State) { s.Pulls[0].Head = "moved" })
		equal(t, "the oldest's head", list()[119].Head, "moved")
		var codes []int
		for _, call := range server.State().Calls {
			codes = append(codes, call.Code)
		}
		equal(t, "answers", codes, []int{200, 200, 200, 304, 304, 304, 304, 304, 200})
	})
}

func TestOneCommentIsKeptWhoeverCopiesTheMarker(t *testing.T) {
	onEach(t, func(t *testing.T, server *forgetest.Server, client forge.Forge) {
		server.Change(func(s *forgetest.State) {
			s.Say(1, "stranger", "<!-- prod -->\n\nno changes")
			s.Say(1, forgetest.Login, "<!-- staging -->\n\n`<!-- prod -->`")
			for range 130 {
				s.Say(1, "stranger", "chatter")
			}
		})
		comment := forge.Comment{PullRequest: 1, Marker: "prod", Body: "first\r\n", EditOnly: true}
		must(t, client.KeepComment(t.Context(), comment))
		equal(t, "writes with nothing to edit", server.State().Writes(), 0)

		comment.EditOnly = false
		must(t, client.KeepComment(t.Context(), comment))
		must(t, server.Client(t).KeepComment(t.Context(), comment))
		equal(t, "writes after a restart", server.State().Writes(), 1)

		comment.Body, comment.EditOnly = strings.Repeat("x", forge.CommentLimit), true
		must(t, client.KeepComment(t.Context(), comment))
		equal(t, "new comments", server.State().Comments[132:], []forgetest.Comment{
			{ID: 133, Pull: 1, Author: forgetest.Login, Body: "<!-- prod -->\n\n" + comment.Body, Edits: 1},
		})
	})
}

func TestNoTextRunsAsAQuickAction(t *testing.T) {
	const hostile = "/approve\n/merge\r\n\r/close"
	on(t, forge.GitLab, func(t *testing.T, server *forgetest.Server, client forge.Forge) {
		for range 2 {
			must(t, client.KeepComment(t.Context(), forge.Comment{PullRequest: 1, Marker: "prod", Body: hostile}))
		}
		_, err := client.OpenPullRequest(t.Context(), forge.Proposal{Branch: "b", Base: "main", Title: "t", Body: hostile})
		must(t, err)
		equal(t, "quick actions", server.State().QuickActions, nil)
		equal(t, "writes", server.State().Writes(), 2)
	})
}

func TestOpeningAPullRequest(t *testing.T) {
	onEach(t, func(t *testing.T, server *forgetest.Server, client forge.Forge) {
		proposal := forge.Proposal{Branch: "pause-cart", Base: "main", Title: "Pause\ncart", Body: "For the night."}
		pull, err := client.OpenPullRequest(t.Context(), proposal)
		must(t, err)
		if pull.Number != 1 || !strings.HasSuffix(pull.URL, "/1") {
			t.Errorf("opened %+v, want number 1 and its page", pull)
		}
		equal(t, "pulls", server.State().Pulls, []forgetest.Pull{{Number: 1, Branch: "pause-cart", Base: "main", Title: "Pause cart", Body: "For the night."}})

		if _, err = client.OpenPullRequest(t.Context(), proposal); err == nil || !strings.Contains(err.Error(), "already exists") {
			t.Errorf("a second for the branch: got %v, want the forge's explanation", err)
		}
	})
}

func TestGiteaIsAskedOnceForCommentsAndWhyAStatusFailed(t *testing.T) {
	server := forgetest.New(forge.GitHub)
	server.Change(func(s *forgetest.State) {
		s.Intercept = func(w http.ResponseWriter, r *http.Request, _ http.Handler) bool {
			switch path := r.URL.Path; {
			case path == "/api/v1/user":
				fmt.Fprint(w, `{"login": "deployer"}`)
			case strings.HasSuffix(path, "/comments"):
				w.Header().Set("Link", `<https://forge.example.com/x?page=2>; rel="next"`)
				fmt.Fprint(w, `[null, {"id": 1, "body": "from a deleted user", "user": null}]`)
			case strings.Contains(path, "/statuses/"):
				w.WriteHeader(http.StatusInternalServerError)
			default:
				w.WriteHeader(http.StatusNotFound)
			}
			return true
		}
	})
	config := server.Config()
	config.Kind, config.API = forge.Gitea, "https://forge.example.com/api/v1"
	client, err := forge.New(config)
	must(t, err)

	must(t, client.KeepComment(t.Context(), forge.Comment{PullRequest: 1, Marker: "prod", EditOnly: true}))
	equal(t, "calls", len(server.State().Calls), 2)
	class, _ := forge.Classify(client.SetStatus(t.Context(), pending))
	equal(t, "class for an unknown commit", class, forge.Refused)
}
