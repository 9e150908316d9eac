package run

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/sorsa-gitops/sorsa/controllers"
	"github.com/sorsa-gitops/sorsa/gitsource"
	"github.com/sorsa-gitops/sorsa/internal/cli/term"
	"github.com/sorsa-gitops/sorsa/internal/forge"
	"github.com/sorsa-gitops/sorsa/internal/pace"
	"github.com/sorsa-gitops/sorsa/internal/secret"
	"github.com/sorsa-gitops/sorsa/internal/web"
)

// ReviewWorkerCommand returns the hidden command by which run plans a pull request in a process of its own.
func ReviewWorkerCommand() *cobra.Command {
	return &cobra.Command{
		Use:    controllers.ReviewWorkerCommand,
		Short:  "Plan one pull request for the 'sorsa run' that started this process",
		Hidden: true,
		Args:   cobra.NoArgs,
		Run:    func(*cobra.Command, []string) { controllers.ReviewWorker() },
	}
}

// forgeOptions are the flags that concern a forge.
type forgeOptions struct {
	location  forge.Location
	tokenFile string
	app       forge.AppConfig

	publicURL      string
	statusName     string
	reviews        bool
	reviewInterval time.Duration
	hookSecretFile string
}

func (o *forgeOptions) addFlags(flags *pflag.FlagSet) {
	flags.StringVar((*string)(&o.location.Kind), "forge", "", "github, gitlab, or gitea (for Forgejo too) (default: from --repo)")
	flags.StringVar(&o.location.API, "forge-url", "", "root of the forge's API (default: from --repo)")
	flags.StringVar(&o.location.Repository, "forge-repo", "", "OWNER/NAME of the repository on the forge (default: from --repo)")
	flags.StringVar(&o.tokenFile, "forge-token-file", "", "file with a token for commit statuses and plan comments (or set SORSA_FORGE_TOKEN)")
	flags.StringVar(&o.app.ID, "github-app-id", "", "ID of a GitHub App to act as, in place of a token")
	flags.Int64Var(&o.app.InstallationID, "github-app-installation-id", 0, "ID of the App's installation (default: the repository's)")
	flags.StringVar(&o.app.KeyFile, "github-app-key-file", "", "file with the App's private key, in PEM")
	flags.StringVar(&o.publicURL, "public-url", "", "URL at which people reach the console, for links and for sign-in")
	flags.StringVar(&o.statusName, "status-name", "", "name of the commit statuses (default: sorsa/ENVIRONMENT)")
	flags.BoolVar(&o.reviews, "reviews", true, "plan each open pull request, in a comment and a status")
	flags.DurationVar(&o.reviewInterval, "review-interval", time.Minute, "time between listings of the open pull requests")
	flags.StringVar(&o.hookSecretFile, "webhook-secret-file", "", "file with the secret that webhooks must be signed with (or set SORSA_WEBHOOK_SECRET)")
}

// connect sets p.loops.Forge, p.server.Hooks and, for a GitHub App, p.git.Token. It does no network I/O.
func (o *forgeOptions) connect(p *process) error {
	token, err := secret.Checked("--forge-token-file", o.tokenFile, "SORSA_FORGE_TOKEN")
	if err != nil {
		return err
	}
	hookSecret, err := secret.Checked("--webhook-secret-file", o.hookSecretFile, "SORSA_WEBHOOK_SECRET")
	if err != nil {
		return err
	}
	if err := o.check(token != nil); err != nil {
		return err
	}

	prompt := make(chan struct{}, 1)
	if hookSecret != nil {
		p.server.Hooks = forge.Webhook{Secret: hookSecret, Push: p.server.Sync, PullRequest: func() { pace.Nudge(prompt) }}
	}
	if token == nil && o.app.ID == "" {
		return nil
	}
	p.loops.Forge = &controllers.Forge{
		StatusName: cmp.Or(o.statusName, "sorsa/"+p.loops.Source.Environment), PublicURL: strings.TrimRight(o.publicURL, "/"),
		Reviews: o.reviews, ReviewInterval: o.reviewInterval, ReviewPrompt: prompt,
	}
	if p.loops.Scope != nil && o.statusName == "" {
		p.loops.Logger.Warn("instances that split an environment with --projects overwrite each other's statuses: give each its own --status-name")
	}
	p.loops.Forge.Client, err = o.client(p, token)
	return err
}

// statusNames are safe inside the hidden marker of a comment.
var statusNames = regexp.MustCompile(`^[\w./:-]{0,100}$`)

func (o *forgeOptions) check(hasToken bool) error {
	hasApp := o.app.ID != "" || o.app.KeyFile != "" || o.app.InstallationID != 0
	switch {
	case hasApp && (o.app.ID == "" || o.app.KeyFile == ""):
		return term.Usagef("a GitHub App needs both --github-app-id and --github-app-key-file")
	case hasApp && hasToken:
		return term.Usagef("give a forge token or a GitHub App, and not both")
	case !hasApp && !hasToken && o.location != forge.Location{}:
		return term.Usagef("a forge needs --forge-token-file, SORSA_FORGE_TOKEN or a GitHub App")
	case o.publicURL != "" && !web.IsPlain(o.publicURL):
		return term.Usagef("--public-url must be like https://sorsa.example.com, with no credentials, query or fragment")
	case !statusNames.MatchString(o.statusName):
		return term.Usagef("--status-name may have up to 100 letters, digits and the characters . / : _ -")
	case o.reviewInterval <= 0:
		return term.Usagef("--review-interval must be above 0; --reviews=false turns reviews off")
	}
	return nil
}

func (o *forgeOptions) client(p *process, token secret.Reader) (forge.Forge, error) {
	git, given := &p.git, o.location
	if o.app.ID != "" {
		given.Kind = cmp.Or(given.Kind, forge.GitHub)
	}
	location, err := forge.Locate(git.URL, given)
	if err != nil {
		return nil, term.Usagef("%v", err)
	}
	transport, err := forgeTransport(git)
	if err != nil {
		return nil, err
	}
	config := forge.Config{Location: location, Token: token, Transport: transport}
	if o.app.ID != "" {
		o.app.Transport = transport
		if config.App, err = forge.NewApp(location, o.app); err != nil {
			return nil, fmt.Errorf("--github-app-key-file: %w", err)
		}
		// The App's token serves Git too, unless Git has its own or is some other host's mirror.
		if git.Token == nil && location.Serves(git.URL) {
			git.Token, git.Username = config.App.Token, forge.AppUsername
			p.loops.Forge.GitApp = config.App
		}
	}
	return forge.New(config)
}

// forgeTransport reaches the forge as Git does, since the two are nearly always one server.
func forgeTransport(git *gitsource.Options) (http.RoundTripper, error) {
	trust, err := secret.Trust("--ca-file", git.CAFile)
	transport := web.Transport(trust)
	if proxy, err := url.Parse(git.ProxyURL); err == nil && proxy.Host != "" { // Git refuses a bad one
		transport.Proxy = http.ProxyURL(proxy)
	}
	return transport, err
}
