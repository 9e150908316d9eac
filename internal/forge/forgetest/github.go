package forgetest

import (
	"crypto/rsa"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/golang-jwt/jwt/v5"
)

// App is a GitHub App with one installation.
type App struct {
	ID, Slug       string
	InstallationID int64
	Key            *rsa.PublicKey
	// Issued says when each of its tokens was made.
	Issued map[string]time.Time
	// Lag is how long a new token is refused, until GitHub's replicas have learnt of it.
	Lag time.Duration
}

// Accepts reports whether a token is neither too new nor too old. It has nothing against one that the App did not issue.
func (a *App) Accepts(token string) bool {
	if a == nil {
		return true
	}
	at, ours := a.Issued[token]
	return !ours || time.Since(at) >= a.Lag && time.Since(at) <= time.Hour
}

type gitHub struct{ *State }

func (g gitHub) route(mux *http.ServeMux) {
	const repo = " /api/v3/repos/" + Repository
	for pattern, handle := range map[string]func(http.ResponseWriter, request){
		"GET /api/v3/user":                          g.user,
		"POST" + repo + "/statuses/{sha}":           g.paced(g.setStatus),
		"GET" + repo + "/commits/{sha}/status":      g.statuses,
		"GET" + repo + "/pulls":                     g.pulls,
		"POST" + repo + "/pulls":                    g.paced(g.openPull),
		"GET" + repo + "/issues/{number}/comments":  g.comments,
		"POST" + repo + "/issues/{number}/comments": g.paced(g.writeComment),
		"PATCH" + repo + "/issues/comments/{id}":    g.paced(g.writeComment),
	} {
		mux.Handle(pattern, g.guard(handle))
	}
	mux.Handle("GET /api/v3/app", g.asApp(func(*http.Request) object { return object{"slug": g.App.Slug} }))
	mux.Handle("GET"+repo+"/installation", g.asApp(func(*http.Request) object { return object{"id": g.App.InstallationID} }))
	mux.Handle("POST /api/v3/app/installations/{id}/access_tokens", g.asApp(g.issue))
}

// paced enforces the secondary limits on creating content, which name no wait.
func (g gitHub) paced(handle func(http.ResponseWriter, request)) func(http.ResponseWriter, request) {
	return func(w http.ResponseWriter, r request) {
		if g.recentWrites(time.Minute) >= 80 || g.recentWrites(time.Hour) >= 500 {
			refuse(w, http.StatusForbidden, "You have exceeded a secondary rate limit.")
			return
		}
		handle(w, r)
	}
}

func invalid(w http.ResponseWriter, message string) {
	reply(w, http.StatusUnprocessableEntity, object{"message": "Validation Failed", "errors": []object{{"code": "custom", "message": message}}})
}

func isBot(login string) bool { return strings.HasSuffix(login, "[bot]") }

func (g gitHub) user(w http.ResponseWriter, r request) {
	if isBot(r.login) {
		refuse(w, http.StatusForbidden, "Resource not accessible by integration")
		return
	}
	reply(w, http.StatusOK, object{"login": r.login})
}

func (g gitHub) setStatus(w http.ResponseWriter, r request) {
	sha := r.PathValue("sha")
	switch {
	case slices.Contains(g.Unknown, sha):
		refuse(w, http.StatusUnprocessableEntity, "No commit found for SHA: "+sha)
	case !slices.Contains([]string{"pending", "success", "failure", "error"}, r.State):
		invalid(w, "state is not included in the list")
	case utf8.RuneCountInString(r.Description) > 140 || utf8.RuneCountInString(r.fields.Context) > 255:
		invalid(w, "description or context is too long")
	case strings.ContainsFunc(r.Description, func(c rune) bool { return c > 0xFFFF }):
		invalid(w, "description doesn't accept 4-byte Unicode")
	case len(g.States(sha, r.fields.Context)) >= 1000:
		invalid(w, "This SHA and context has reached the maximum number of statuses.")
	default:
		g.Statuses = append(g.Statuses, Status{SHA: sha, Name: r.fields.Context, State: r.State, Description: r.Description, Link: r.TargetURL})
		reply(w, http.StatusCreated, object{"id": len(g.Statuses)})
	}
}

func (g gitHub) statuses(w http.ResponseWriter, r request) {
	if slices.Contains(g.Unknown, r.PathValue("sha")) {
		refuse(w, http.StatusNotFound, "Not Found")
		return
	}
	replyPage(w, r.Request, g.latest(r.PathValue("sha"), func(id int, s Status) object {
		return object{"id": id, "context": s.Name, "state": s.State, "description": s.Description, "target_url": s.Link}
	}), "statuses")
}

func gitHubPull(p Pull) object {
	head := object{"sha": p.Head, "ref": p.Branch, "repo": object{"id": 1}}
	if p.Fork {
		head["repo"] = nil // as when the fork has been deleted
	}
	return object{
		"number": p.Number, "locked": p.Locked, "head": head, "base": object{"ref": p.Base, "repo": object{"id": 1}},
		"html_url": fmt.Sprintf("https://forge.example.com/%s/pull/%d", Repository, p.Number),
	}
}

func (g gitHub) pulls(w http.ResponseWriter, r request) {
	replyPage(w, r.Request, g.into(r.URL.Query().Get("base"), gitHubPull), "")
}

func (g gitHub) openPull(w http.ResponseWriter, r request) {
	if pull, ok := g.open(Pull{Branch: r.Head, Base: r.Base, Title: r.Title, Body: r.fields.Body}); ok {
		reply(w, http.StatusCreated, gitHubPull(pull))
	} else {
		invalid(w, "A pull request already exists for "+r.Head)
	}
}

func (g gitHub) comments(w http.ResponseWriter, r request) {
	replyPage(w, r.Request, g.on(r.number("number"), func(c Comment) object {
		user := object{"login": c.Author, "type": "User"}
		if isBot(c.Author) {
			user["type"] = "Bot"
		}
		return object{"id": c.ID, "body": c.Body, "user": user}
	}), "")
}

func (g gitHub) writeComment(w http.ResponseWriter, r request) {
	if utf8.RuneCountInString(r.fields.Body) > 65536 {
		invalid(w, "Body is too long (maximum is 65536 characters)")
		return
	}
	g.write(w, r)
}

// asApp admits only a JWT that the App signed, and that lasts no more than ten minutes.
func (g gitHub) asApp(answer func(*http.Request) object) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if g.App == nil {
			refuse(w, http.StatusNotFound, "Not Found")
			return
		}
		var claims jwt.RegisteredClaims
		_, err := jwt.ParseWithClaims(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), &claims,
			func(*jwt.Token) (any, error) { return g.App.Key, nil },
			jwt.WithValidMethods([]string{"RS256"}), jwt.WithIssuer(g.App.ID), jwt.WithIssuedAt(), jwt.WithExpirationRequired())
		switch id := r.PathValue("id"); {
		case err != nil || time.Until(claims.ExpiresAt.Time) > 10*time.Minute:
			refuse(w, http.StatusUnauthorized, "A JSON web token could not be decoded")
		case id != "" && id != fmt.Sprint(g.App.InstallationID):
			refuse(w, http.StatusNotFound, "Not Found")
		default:
			reply(w, http.StatusOK, answer(r))
		}
	}
}

func (g gitHub) issue(*http.Request) object {
	token := fmt.Sprintf("ghs_%0516d", len(g.App.Issued))
	if g.App.Issued == nil {
		g.App.Issued = map[string]time.Time{}
	}
	g.App.Issued[token], g.Logins[token] = time.Now(), g.App.Slug+"[bot]"
	return object{"token": token, "expires_at": time.Now().Add(time.Hour).UTC().Format(time.RFC3339)}
}
