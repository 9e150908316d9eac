// Package run holds the commands that write to a cluster: run and reconcile.
package run

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	"k8s.io/klog/v2"
	runtimelog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/sorsa-gitops/sorsa/controllers"
	"github.com/sorsa-gitops/sorsa/gitsource"
	"github.com/sorsa-gitops/sorsa/internal/cli/term"
	"github.com/sorsa-gitops/sorsa/internal/kubeconfig"
	"github.com/sorsa-gitops/sorsa/internal/logging"
	"github.com/sorsa-gitops/sorsa/internal/metrics"
	"github.com/sorsa-gitops/sorsa/internal/pace"
	"github.com/sorsa-gitops/sorsa/internal/repo/document"
	"github.com/sorsa-gitops/sorsa/internal/secret"
	"github.com/sorsa-gitops/sorsa/internal/server"
	"github.com/sorsa-gitops/sorsa/internal/statestore"
	"github.com/sorsa-gitops/sorsa/internal/version"
	"github.com/sorsa-gitops/sorsa/journal"
)

// firstContact is how long after a start requests may wait for the cluster to answer, so that a
// quick restart does not show every service as unconfirmed. Reading the journal counts towards it.
const firstContact = 1500 * time.Millisecond

// gcPercent trades some CPU during a fleet-wide change, when the API server is the
// limit anyway, for a much lower peak of memory. At rest nothing is allocated.
const gcPercent = 40

// Command returns the run command.
func Command() *cobra.Command {
	var o options
	cmd := &cobra.Command{
		Use:   "run --repo URL",
		Short: "Run the control plane",
		Long: `Follow a branch, record each commit in the journal, write its services to the
cluster, and serve the API and the console.

Every flag has a variable: --data-dir is SORSA_DATA_DIR.`,
		Example: `  sorsa run --repo https://git.example.com/acme/deploy.git --git-token-file token
  sorsa run --repo ./deploy --environment staging --data-dir /var/lib/sorsa`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := fromEnvironment(cmd.Flags()); err != nil {
				return err
			}
			p, err := o.configure(cmd.Context())
			if err != nil {
				return err
			}
			return p.run(cmd.Context())
		},
	}
	o.addFlags(cmd.Flags())
	return cmd
}

// process is the configuration of each part of a control plane.
type process struct {
	dataDir string
	git     gitsource.Options
	loops   controllers.Config
	server  server.Config
	lease   *controllers.Lease
}

// configure checks all that can be checked before anything is opened.
func (o *options) configure(ctx context.Context) (*process, error) {
	scope, err := o.check()
	if err != nil {
		return nil, err
	}
	logger, err := logging.New(os.Stderr, o.logFormat, o.logLevel)
	if err != nil {
		return nil, term.Usagef("%w", err)
	}
	routeLibraryLogs(logger)
	cluster, namespace, err := kubeconfig.Load(o.kubeconfig)
	if err != nil {
		return nil, err
	}
	gitToken, err := secret.Checked("--git-token-file", o.gitTokenFile, "SORSA_GIT_TOKEN")
	if err != nil {
		return nil, err
	}

	prompt := make(chan struct{}, 1)
	p := &process{
		dataDir: o.dataDir,
		git:     o.git,
		loops: controllers.Config{
			Logger: logger, Source: o.source(), Scope: scope, Interval: o.interval, Prompt: prompt,
			Since: o.since, RequireSignatures: o.git.TrustedKeysFile != "", AcceptCommit: o.acceptCommit,
			Cluster: cluster, Adopt: o.adopt, FailureGrace: o.failureGrace,
			Retain: time.Duration(o.retain), ArchiveDir: o.archiveDir,
		},
		server: server.Config{Logger: logger, Listen: o.listen, PublicURL: strings.TrimRight(o.forge.publicURL, "/"), PublicBadges: o.publicBadges, Sync: func() { pace.Nudge(prompt) }},
	}
	p.git.Dir, p.git.MaxFileSize = filepath.Join(o.dataDir, "git"), document.MaxSize
	if gitToken != nil {
		p.git.Token = func(context.Context) (string, error) { return gitToken() }
	}
	if err := o.loadReceivers(p); err != nil {
		return nil, err
	}
	trust, err := secret.Trust("--ca-file", o.git.CAFile)
	if err != nil {
		return nil, err
	}
	if p.server.Peers, err = o.peers.connect(trust); err != nil {
		return nil, err
	}
	if err := o.access.configure(ctx, &p.server, trust); err != nil {
		return nil, err
	}
	if p.loops.Prometheus, err = o.prometheus.client(); err != nil {
		return nil, err
	}
	if p.loops.Upstream, err = o.connectUpstream(trust); err != nil {
		return nil, err
	}
	if o.leaderElect {
		p.lease = &controllers.Lease{Cluster: cluster, Namespace: cmp.Or(o.leaseNamespace, namespace), Name: o.leaseName(), Logger: logger}
	}
	return p, o.forge.connect(p)
}

// routeLibraryLogs keeps the Kubernetes libraries to the one format. Their info
// messages, such as that a watch ended, become debug messages: the loops log those things more clearly.
func routeLibraryLogs(logger *slog.Logger) {
	library := logging.ForLibraries(logger).V(int(slog.LevelInfo - slog.LevelDebug))
	klog.SetLoggerWithOptions(library, klog.ContextualLogger(true))
	runtimelog.SetLogger(library)
}

func (p *process) run(ctx context.Context) (err error) {
	serveBy := time.Now().Add(firstContact)
	// The journal comes first: its lock guards the whole data directory.
	events, err := journal.Open(filepath.Join(p.dataDir, "journal"), journal.Options{Logger: p.loops.Logger})
	if err != nil {
		return err
	}
	// A journal that has failed says so again as it closes, and once is enough.
	defer func() { err = cmp.Or(err, events.Close()) }()
	if lost := events.Lost(); lost > 0 {
		p.loops.Logger.Warn("the end of the journal is damaged, and its last events are lost; catching up with Git and the cluster", "lost", lost)
	}
	if err := statestore.Rebuild(ctx, events, p.loops.Logger); err != nil {
		return err
	}
	store, err := statestore.Open(events, time.Now)
	if err != nil {
		return err
	}
	if os.Getenv("GOGC") == "" { // not before: nearly all that loading allocates is kept
		debug.SetGCPercent(gcPercent)
	}
	defer store.LogFailures(p.loops.Logger)()
	if err := store.Follow(p.loops.Source, p.loops.Adopt); err != nil {
		return fmt.Errorf("%w: correct the flags, or give --adopt to move its services", err)
	}
	p.loops.GitCredentials = func(ctx context.Context) string { return credentialsDigest(ctx, p.git) }
	if p.loops.Git, err = gitsource.Open(p.git); err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, p.loops.Git.Close()) }()

	store.SetLive(func(live *statestore.Live) { live.Standby = p.lease != nil })
	p.loops.Store, p.loops.Metrics = store, metrics.New(store)
	p.server.Store, p.server.Metrics = store, p.loops.Metrics.Handler()
	p.server.Contains = p.contains
	api, err := server.Listen(p.server)
	if err != nil {
		return err
	}
	p.loops.Logger.Info("started", "version", version.String(), "listen", api.Addr(),
		"repository", gitsource.Redact(p.git.URL), "branch", p.git.Branch, "environment", p.loops.Source.Environment)

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return p.lead(ctx) })
	group.Go(func() error {
		contact, cancel := context.WithDeadline(ctx, serveBy)
		defer cancel()
		store.AwaitLive(contact, statestore.Live.ClusterTried)
		return api.Serve(ctx)
	})
	return group.Wait()
}

// contains asks the clone, and says no if that cannot tell.
func (p *process) contains(tip, sha string) bool {
	full, err := p.loops.Git.Resolve(sha)
	if err != nil || !strings.HasPrefix(full, sha) { // a branch's name resolves too
		return false
	}
	base, err := p.loops.Git.MergeBase(tip, full)
	return err == nil && base == full
}

func (p *process) lead(ctx context.Context) error {
	if p.lease == nil {
		return controllers.Run(ctx, p.loops)
	}
	return p.lease.Lead(ctx, func(ctx context.Context) error {
		p.loops.Store.SetLive(func(live *statestore.Live) { live.Standby = false })
		return controllers.Run(ctx, p.loops)
	})
}
