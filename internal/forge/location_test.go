package forge_test

import (
	"strings"
	"testing"

	"github.com/sorsa-gitops/sorsa/internal/forge"
)

func TestLocate(t *testing.T) {
	type given = forge.Location
	for _, c := range []struct {
		url   string
		given given
		want  string
	}{
		{"https://github.com/acme/deploy.git", given{}, "github https://api.github.com acme/deploy"},
		{"https://x:secret@GitHub.com/acme/deploy/", given{}, "github https://api.github.com acme/deploy"},
		{"git@github.com:acme/deploy.git", given{}, "github https://api.github.com acme/deploy"},
		{"ssh://git@ssh.github.com:443/acme/deploy.git", given{}, "github https://api.github.com acme/deploy"},
		{"acme@acme.ghe.com:acme/deploy.git", given{}, "github https://api.acme.ghe.com acme/deploy"},
		{"https://github.example.com/acme/deploy", given{}, "github https://github.example.com/api/v3 acme/deploy"},
		{"https://gitlab.com/acme/ops/deploy.git", given{}, "gitlab https://gitlab.com/api/v4 acme/ops/deploy"},
		{"ssh://git@gitlab.example.com:2222/acme/deploy.git", given{}, "gitlab https://gitlab.example.com/api/v4 acme/deploy"},
		{"https://example.com/lab/acme/ops/deploy", given{API: "https://example.com/lab/api/v4/"}, "gitlab https://example.com/lab/api/v4 acme/ops/deploy"},
		{"https://codeberg.org/acme/deploy.git", given{}, "gitea https://codeberg.org/api/v1 acme/deploy"},
		{"http://127.0.0.1:3000/git/acme/deploy.git", given{Kind: "forgejo"}, "gitea http://127.0.0.1:3000/git/api/v1 acme/deploy"},
		{"/srv/deploy.git", given{Kind: "gitea", API: "http://127.0.0.1:3000", Repository: "acme/deploy"}, "gitea http://127.0.0.1:3000/api/v1 acme/deploy"},
		{"/srv/deploy.git", given{Kind: "github", API: "http://127.0.0.1:3000", Repository: "acme/deploy"}, "github http://127.0.0.1:3000 acme/deploy"},
		{"/srv/deploy.git", given{API: "https://gitlab.com", Repository: "1234"}, "gitlab https://gitlab.com/api/v4 1234"},
	} {
		got, err := forge.Locate(c.url, c.given)
		must(t, err)
		equal(t, c.url, string(got.Kind)+" "+got.API+" "+got.Repository, c.want)
	}
}

func TestLocateNamesTheFlagToSetAndNoCredential(t *testing.T) {
	type given = forge.Location
	for _, c := range []struct {
		url   string
		given given
		want  string
	}{
		{"https://x:secret@git.example.com/acme/deploy", given{}, "set --forge to"},
		{"https://github.com/acme/deploy", given{Kind: "bitbucket"}, `unknown forge "bitbucket"`},
		{"file:///srv/acme/deploy.git", given{Kind: "gitea"}, "set --forge-url"},
		{"/srv/acme/deploy.git", given{API: "https://gitea.com"}, "set --forge-repo"},
		{"https://github.com/deploy", given{}, "set --forge-repo"},
		{"https://github.com/acme/deploy", given{Repository: "acme/.."}, "set --forge-repo"},
		{"https://github.com/acme/deploy", given{Repository: "acme/deploy?x"}, "set --forge-repo"},
		{"https://github.com/acme/deploy", given{API: "api.github.com"}, "must be an http or https URL"},
		{"https://github.com/acme/deploy", given{API: "https://secret@api.github.com"}, "no credentials"},
		{"https://github.com/acme/deploy", given{API: "https://api.github.com?token=secret"}, "no credentials"},
	} {
		_, err := forge.Locate(c.url, c.given)
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s with %+v: got %v, want %q", c.url, c.given, err, c.want)
		}
	}
}

func TestATokenIsSentOnlyToItsOwnForge(t *testing.T) {
	hosted := forge.Location{Kind: forge.GitHub, API: "https://api.github.com", Repository: "acme/deploy"}
	for gitURL, want := range map[string]bool{
		"https://github.com/acme/deploy.git":         true,
		"http://github.com/acme/deploy.git":          false,
		"https://me:own@github.com/acme/deploy.git":  false,
		"https://mirror.example.com/acme/deploy.git": false,
		"git@github.com:acme/deploy.git":             false,
	} {
		equal(t, gitURL, hosted.Serves(gitURL), want)
	}
}
