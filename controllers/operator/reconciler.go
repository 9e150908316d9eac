package operator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/sorsa-gitops/sorsa/controllers/operator/internal/render"
	"github.com/sorsa-gitops/sorsa/controllers/operator/internal/report"
	"github.com/sorsa-gitops/sorsa/internal/podtemplate"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

const (
	// staleRetry is a fallback: the event that the cache had yet to see starts a pass too.
	staleRetry = time.Second
	// pollPeriod applies while a service waits on an object that is not watched.
	pollPeriod = 5 * time.Second
	// These bound the reports of progress, over all services.
	progressPerSecond, progressBurst = 3, 30
)

type reconciler struct {
	// cached reads from the cache, and writes. direct reads from the API server.
	cached          client.Client
	direct          client.Reader
	events          events.EventRecorder
	platform        *render.Platform
	namespacePrefix string
	keyFile         string
	databases       *optionalAPI
	gateway         *gateway
	overruled       overruled
	// progress paces the reports that only say how far a rollout is.
	progress *rate.Limiter
}

func newReconciler(mgr manager.Manager, platform *render.Platform, opts options) *reconciler {
	return &reconciler{
		cached:          mgr.GetClient(),
		direct:          mgr.GetAPIReader(),
		events:          mgr.GetEventRecorder(programName),
		platform:        platform,
		namespacePrefix: opts.namespacePrefix,
		keyFile:         opts.keyFile,
		progress:        rate.NewLimiter(progressPerSecond, progressBurst),
		databases:       databaseAPI(),
		gateway:         newGateway(mgr.GetAPIReader(), platform),
	}
}

// pass is one reconciliation of one service.
type pass struct {
	*reconciler
	service render.Service
	found   report.Findings
	// again is when to reconcile again even if no watched object changes. It is zero if never.
	again time.Time
	// refused means that a write was turned down as invalid. No event tells when the
	// admission policy behind that is mended, so the write is retried on a timer.
	refused bool
}

func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	if r.namespacePrefix != "" && !strings.HasPrefix(request.Namespace, r.namespacePrefix+"-") {
		return reconcile.Result{}, nil
	}
	service := &resource.AnkkaService{}
	if err := r.cached.Get(ctx, request.NamespacedName, service); err != nil || service.DeletionTimestamp != nil {
		// The garbage collector does all that a deletion needs.
		r.overruled.forget(request.NamespacedName)
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	p := &pass{
		reconciler: r,
		service:    render.Service{AnkkaService: service, Platform: r.platform},
		found:      report.Findings{Now: time.Now(), Canary: report.Canary{Status: service.Status.Canary}},
	}
	switch err := p.run(ctx); {
	case errors.Is(ctx.Err(), context.Canceled):
		return reconcile.Result{}, nil
	case isStale(err):
		return reconcile.Result{RequeueAfter: staleRetry}, nil
	case err != nil || p.again.IsZero():
		return reconcile.Result{}, err
	default:
		return reconcile.Result{RequeueAfter: max(time.Until(p.again), time.Millisecond)}, nil
	}
}

// run returns an error if the pass should be repeated soon. A pass that finds the cache
// behind the cluster reports nothing, since nothing that it saw can be trusted.
func (p *pass) run(ctx context.Context) error {
	taken, err := p.observe(ctx)
	switch {
	case err != nil && p.service.Spec.Paused:
		return err // A workload that cannot be read would pass for one that has stopped.
	case err != nil:
		p.found.Database = p.service.Status.Database
		err = p.note(err)
		return errors.Join(err, p.note(p.keepRoute(ctx)), p.report(ctx))
	}
	if taken != nil {
		p.found.Obstacle = taken
	} else {
		err = p.note(p.converge(ctx))
	}
	if p.found.Obstacle != nil && !isStale(err) {
		err = errors.Join(err, p.note(p.holdWorkload(ctx)), p.note(p.holdDatabase(ctx)))
	}
	if !isStale(err) {
		err = errors.Join(err, p.keepCanary(ctx))
	}
	// A canary's files and Jobs look unused to the stable.
	if p.found.Obstacle == nil && p.service.Spec.Canary == nil && p.found.Canary.Status == nil {
		p.collect(ctx)
	}
	if !isStale(err) {
		err = errors.Join(err, p.note(p.keepRoute(ctx)))
	}
	if isStale(err) {
		return err
	}
	return errors.Join(err, p.report(ctx))
}

// converge takes each concern in turn, in the order in which pods depend on them.
func (p *pass) converge(ctx context.Context) error {
	if err := cmp.Or(p.service.Check(), p.service.CheckSelector(p.found.Deployment)); err != nil {
		return cannotRun(err)
	}
	p.found.Replicas = p.service.Replicas(p.live())
	p.lookAgainAt(p.service.NextScheduleChange(p.found.Now))
	p.identify(ctx)
	return inTurn(ctx, p.keepSealed, p.keepFiles, p.keepDatabase, p.keepAccess, p.runOnce, p.keepAddresses, p.keepWorkload, p.keepBudget)
}

func cannotRun(err error) *report.Obstacle {
	return &report.Obstacle{Reason: report.ReasonCannotRun, Message: err.Error(), Permanent: true}
}

// identify notes which pods are those of the wanted version, and reads why any do not start. The service must have passed Check.
func (p *pass) identify(ctx context.Context) {
	pods, _ := p.service.Pod().Pods() // Check reports the error.
	p.found.Template, p.found.Containers = podtemplate.ID(&pods.Main), pods.AllContainers()
	if pods.Once != nil { // Without such steps, the annotation could only be the spec's own.
		p.found.OnceVersion = pods.Main.Annotations[podtemplate.AnnotationOnce]
	}
	p.readEvents(ctx)
}

// inTurn takes steps until one fails.
func inTurn(ctx context.Context, steps ...func(context.Context) error) error {
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

// collect deletes what no version needs any more. A failure here is no obstacle to the wanted
// version, so it is logged and tried again, and does not show in the status.
func (p *pass) collect(ctx context.Context) {
	if err := errors.Join(p.collectOnceJobs(ctx), p.collectStored(ctx)); err != nil {
		p.poll()
		if !isStale(err) && ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "cannot delete an unused object")
		}
	}
}

// note records the first error of a pass as its obstacle, and returns those worth a retry.
func (p *pass) note(err error) error {
	if err == nil {
		return nil
	}
	obstacle := p.obstacleOf(err)
	if p.found.Obstacle == nil {
		p.found.Obstacle = obstacle
	}
	if obstacle.Reason == report.ReasonRetrying {
		return err
	}
	return nil
}

// obstacleOf says what an error means for the service, and remembers a refusal.
func (p *pass) obstacleOf(err error) *report.Obstacle {
	if obstacle, ok := errors.AsType[*report.Obstacle](err); ok {
		return obstacle
	}
	switch {
	case apierrors.IsInvalid(err), apierrors.IsRequestEntityTooLargeError(err):
		p.refused = true
		return cannotRun(err)
	case apierrors.IsForbidden(err), apierrors.IsBadRequest(err):
		// A quota, a policy or a missing right, any of which may change while the spec does not.
		return &report.Obstacle{Reason: report.ReasonRetrying, Message: err.Error()}
	case webhookTrouble.MatchString(err.Error()):
		return &report.Obstacle{Reason: report.ReasonRetrying, Message: webhookTrouble.FindString(err.Error())}
	default:
		// Such an error may differ each time, and each new status would start another pass.
		return &report.Obstacle{Reason: report.ReasonRetrying, Message: "a request to the cluster failed: see the operator's log"}
	}
}

// webhookTrouble matches an error up to the end of a webhook's denial, or up to the name of one
// that could not be called. What follows that name differs from one attempt to the next.
var webhookTrouble = regexp.MustCompile(`^.*?(?:failed calling webhook "[^"]*"|admission webhook "[^"]*" denied.*)`)

// errStale says that the cache was behind the cluster.
var errStale = errors.New("changed since it was read")

func isStale(err error) bool { return errors.Is(err, errStale) }

func (p *pass) lookAgainAt(t time.Time) { p.again = report.Earliest(p.again, t) }

func (p *pass) poll() { p.lookAgainAt(p.found.Now.Add(pollPeriod)) }

// report is the only place where a status is written.
func (p *pass) report(ctx context.Context) error {
	result := report.Of(p.service, p.found)
	p.lookAgainAt(result.Recheck)
	if p.refused {
		p.lookAgainAt(report.NextAttempt(&result.Status, p.found.Now))
	}
	previous := p.service.Status
	if equality.Semantic.DeepEqual(previous, result.Status) {
		return nil
	}
	// In a change to the whole fleet, reports of progress would take the API server's time from the rollouts.
	if p.found.Obstacle == nil && report.OnlyProgress(&previous, &result.Status) && !p.progress.Allow() {
		p.poll()
		return nil
	}
	// An update names the version that it replaces, so a report on an older spec is refused.
	next := p.service.DeepCopy()
	next.Status = result.Status
	if err := p.cached.Status().Update(ctx, next); err != nil {
		return fmt.Errorf("write the status: %w", staleIfOvertaken(err))
	}
	for _, event := range report.Events(&previous, result) {
		kind := corev1.EventTypeNormal
		if event.Warning {
			kind = corev1.EventTypeWarning
		}
		p.announce(ctx, kind, string(event.Reason), nil, event.Message)
	}
	return nil
}
