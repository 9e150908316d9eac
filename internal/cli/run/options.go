package run

import (
	"errors"
	"fmt"
	"os"
	"path"
	"regexp"
	"strings"
	"time"

	"github.com/prometheus/common/model"
	"github.com/spf13/pflag"

	"github.com/sorsa-gitops/sorsa/gitsource"
	"github.com/sorsa-gitops/sorsa/internal/cli/term"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/projection"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/kubeconfig"
	"github.com/sorsa-gitops/sorsa/internal/repo/resolve"
)

const prefixUsage = "each project's namespace is PREFIX-PROJECT"

// retention is the value of --retain. Unlike a time.Duration, it may be written in days, weeks and years.
type retention model.Duration

func (r *retention) Type() string { return "duration" }

func (r *retention) String() string {
	if *r == 0 {
		return "" // or the help would name 0s as the default
	}
	return model.Duration(*r).String()
}

func (r *retention) Set(text string) error {
	if (*model.Duration)(r).Set(text) != nil {
		return errors.New("write a whole number and a unit, such as 36h, 90d, 12w or 1y")
	}
	if count, isMinutes := strings.CutSuffix(text, "m"); isMinutes && strings.Trim(count, "0123456789") == "" {
		return errors.New("m means minutes, so nearly all history would go: write months in days, such as 180d, or add 0s if you mean minutes")
	}
	return nil
}

// options are the flags of run.
type options struct {
	git          gitsource.Options
	gitTokenFile string
	path         string
	environment  string
	projects     []string
	interval     time.Duration
	since        string
	acceptCommit string
	dataDir      string
	retain       retention
	archiveDir   string

	kubeconfig      string
	namespacePrefix string
	adopt           bool
	failureGrace    time.Duration
	leaderElect     bool
	leaseNamespace  string

	upstream          string
	upstreamTokenFile string

	listen       string
	publicBadges bool
	logLevel     string
	logFormat    string
	notifyFile   string

	access     accessOptions
	peers      peerOptions
	prometheus prometheusOptions
	forge      forgeOptions
}

func (o *options) addFlags(flags *pflag.FlagSet) {
	flags.SortFlags = false
	flags.StringVar(&o.git.URL, "repo", "", "URL or local path of the Git repository (required)")
	flags.StringVar(&o.git.Branch, "branch", "main", "branch to follow")
	flags.StringVar(&o.path, "path", ".", "folder of the repository that holds projects/")
	flags.StringVar(&o.environment, "environment", resolve.DefaultEnvironment, "environment to serve")
	flags.StringSliceVar(&o.projects, "projects", nil, "projects to serve, such as shop,team-*,!legacy (default: all)")
	flags.DurationVar(&o.interval, "interval", 10*time.Second, "time between fetches")
	flags.StringVar(&o.since, "since", "", "revision from which an empty journal imports history (default: the tip)")
	flags.StringVar(&o.dataDir, "data-dir", ".sorsa", "folder for the journal and the clone")
	flags.Var(&o.retain, "retain", "how long the journal keeps events, such as 90d, 12w or 1y (default: for ever)")
	flags.StringVar(&o.archiveDir, "archive-dir", "", "folder to which events are copied before they are pruned")

	flags.StringVar(&o.git.Username, "git-username", "", "user name for Git over HTTPS")
	flags.StringVar(&o.gitTokenFile, "git-token-file", "", "file with a token for Git over HTTPS (or set SORSA_GIT_TOKEN)")
	flags.StringVar(&o.git.SSHKeyFile, "ssh-key-file", "", "file with a private key for Git over SSH")
	flags.StringVar(&o.git.KnownHostsFile, "known-hosts-file", "", "file with the SSH host keys to trust")
	flags.StringVar(&o.git.CAFile, "ca-file", "", "file with more certificate authorities to trust, in PEM")
	flags.StringVar(&o.git.ProxyURL, "proxy", "", "URL of a proxy for Git and the forge")
	flags.DurationVar(&o.git.Timeout, "git-timeout", time.Minute, "how long the Git server may be silent")
	flags.StringVar(&o.git.TrustedKeysFile, "trusted-keys", "", "file with the SSH and OpenPGP keys that must have signed each commit")
	flags.StringVar(&o.acceptCommit, "accept-commit", "", "full SHA of an unverified or force-pushed commit that you have reviewed")

	flags.StringVar(&o.kubeconfig, "kubeconfig", "", kubeconfig.Usage)
	flags.StringVar(&o.namespacePrefix, "namespace-prefix", projection.DefaultPrefix, prefixUsage)
	flags.BoolVar(&o.adopt, "adopt", false, "take over resources that Git describes and another wrote")
	flags.DurationVar(&o.failureGrace, "failure-grace", 15*time.Second, "how long a Failed report must stand before a commit fails")
	flags.BoolVar(&o.leaderElect, "leader-elect", false, "write only while holding a Lease, so that a standby can take over")
	flags.StringVar(&o.leaseNamespace, "leader-elect-namespace", "", "namespace of the Lease (default: the pod's, or the kubeconfig's)")

	flags.StringVar(&o.upstream, "upstream", "", "URL of the control plane of the environment that release.after names")
	flags.StringVar(&o.upstreamTokenFile, "upstream-token-file", "", "file with a token that may read it (or set SORSA_UPSTREAM_TOKEN)")

	flags.StringVar(&o.listen, "listen", "127.0.0.1:8080", "address of the API and the console; beyond loopback it needs a token or sign-in")
	o.access.addFlags(flags)
	flags.BoolVar(&o.publicBadges, "public-badges", false, "serve badges to anyone")
	o.peers.addFlags(flags)
	o.forge.addFlags(flags)
	o.prometheus.addFlags(flags)
	flags.StringVar(&o.notifyFile, "notify-file", "", "file that lists the chats and webhooks to send notices to")
	flags.StringVar(&o.logLevel, "log-level", "info", "debug, info, warn or error")
	flags.StringVar(&o.logFormat, "log-format", "text", "text or json")
}

// fromEnvironment gives each flag that was not set the value of its SORSA_ variable.
func fromEnvironment(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		name := "SORSA_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		if value := os.Getenv(name); value != "" && !flag.Changed && err == nil {
			if flag.Value.Set(value) != nil {
				err = term.Usagef("%s must be a %s, as for --%s", name, flag.Value.Type(), flag.Name)
			}
		}
	})
	return err
}

var fullSHA = regexp.MustCompile(`^[0-9a-f]{40}$`)

// check refuses flags that cannot work, and puts the rest in their one form.
func (o *options) check() (manifest.Scope, error) {
	o.path = path.Clean(strings.TrimPrefix(o.path, "/"))
	o.acceptCommit = strings.ToLower(o.acceptCommit)
	switch {
	case o.git.URL == "":
		return nil, term.Usagef("--repo is required")
	case o.path == ".." || strings.HasPrefix(o.path, "../"):
		return nil, term.Usagef("--path %s leads out of the repository", o.path)
	case o.interval <= 0 || o.git.Timeout <= 0:
		return nil, term.Usagef("--interval and --git-timeout must be above 0")
	case o.failureGrace < 0:
		return nil, term.Usagef("--failure-grace must not be negative")
	case o.archiveDir != "" && o.retain == 0:
		return nil, term.Usagef("--archive-dir has no meaning without --retain")
	case o.acceptCommit != "" && !fullSHA.MatchString(o.acceptCommit):
		return nil, term.Usagef("--accept-commit needs all 40 digits of the SHA")
	case o.acceptCommit != "" && o.git.TrustedKeysFile == "":
		return nil, term.Usagef("--accept-commit has no meaning without --trusted-keys")
	}
	if err := projection.CheckPrefix(o.namespacePrefix); err != nil {
		return nil, term.Usagef("--namespace-prefix %v", err)
	}
	scope, err := manifest.ParseScope(o.projects)
	if err != nil {
		return nil, term.Usagef("--projects: %v", err)
	}
	return scope, nil
}

func (o *options) source() state.Source {
	return state.Source{
		Repository: gitsource.Identity(o.git.URL), Branch: o.git.Branch, Path: o.path,
		Environment: o.environment, NamespacePrefix: o.namespacePrefix,
	}
}

// leaseName differs between instances that may write at the same time.
func (o *options) leaseName() string {
	source := o.source()
	source.Environment = fmt.Sprintf("%s %s %q", source.Environment, o.namespacePrefix, o.projects)
	return "sorsa-" + projection.Owner(source)[:16]
}
