package operator

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/sorsa-gitops/sorsa/controllers/operator/internal/render"
	"github.com/sorsa-gitops/sorsa/controllers/operator/internal/report"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// Objects are written by update, not by server-side apply. An apply leaves alone what
// others have added, such as a variable set by kubectl, and those edits must be undone too.
// An update also fails if the object has changed since it was read, which is what makes it
// safe to carry over the autoscaler's count of instances.

// keep makes the live object what it should be, and returns it.
func (p *pass) keep(ctx context.Context, want client.Object) (client.Object, error) {
	live, err := p.findOwn(ctx, want)
	if err != nil {
		return nil, err
	}
	return p.write(ctx, live, want)
}

// findOwn is find for an object that the service means to write. If it may not, the error is that obstacle.
func (p *pass) findOwn(ctx context.Context, like client.Object) (client.Object, error) {
	live, err := p.find(ctx, like)
	if live == nil {
		return nil, err
	}
	if taken := p.claim(live); taken != nil {
		return nil, taken
	}
	return live, nil
}

// find returns the live object with the kind and name of like, or nil. The cache lacks
// objects without our label, so only the API server can say that there is none.
func (p *pass) find(ctx context.Context, like client.Object) (client.Object, error) {
	live, key := emptyLike(like), client.ObjectKeyFromObject(like)
	err := p.cached.Get(ctx, key, live)
	if apierrors.IsNotFound(err) {
		err = p.direct.Get(ctx, key, live)
	}
	if err != nil {
		return nil, describe("read", like, client.IgnoreNotFound(err))
	}
	return live, nil
}

// findSecret returns a Secret's metadata, or nil. It asks for no more, so that no password is ever read back.
func (p *pass) findSecret(ctx context.Context, name string) (metav1.Object, error) {
	secret := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"}}
	switch err := p.direct.Get(ctx, client.ObjectKey{Namespace: p.service.Namespace, Name: name}, secret); {
	case apierrors.IsNotFound(err):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("read Secret %s: %w", name, err)
	}
	return secret, nil
}

// owns tells whether an object is the service's. One that has lost its reference, as in a
// restore from a backup, is known by its labels. What a project shares names no service.
func (p *pass) owns(live client.Object) bool {
	if owner := metav1.GetControllerOf(live); owner != nil {
		return owner.UID == p.service.UID
	}
	labels := live.GetLabels()
	service, named := labels[resource.LabelService]
	return labels[resource.LabelManagedBy] == resource.ManagedBy && (!named || service == p.service.Name)
}

// confirmOwner comes before an object without a reference is adopted or deleted. A deletion
// with --cascade=orphan strips the references, perhaps before the cache shows that deletion,
// and the garbage collector would take whatever got its reference back.
func (p *pass) confirmOwner(ctx context.Context, live client.Object) error {
	if metav1.GetControllerOf(live) != nil {
		return nil
	}
	owner := &resource.AnkkaService{}
	err := p.direct.Get(ctx, p.key(), owner)
	if err == nil && (owner.UID != p.service.UID || owner.DeletionTimestamp != nil) {
		err = errStale
	}
	return describe("read", p.service.AnkkaService, staleIfOvertaken(err))
}

// claim returns why the service may not write an object, or nil if it may.
func (p *pass) claim(live client.Object) *report.Obstacle {
	owner, ours := metav1.GetControllerOf(live), p.owns(live)
	predecessor := !ours && owner != nil && owner.Kind == resource.Kind && owner.Name == p.service.Name
	if ours && live.GetDeletionTimestamp() == nil {
		return nil
	}
	p.poll()
	if ours || predecessor {
		// Taking it over would race the garbage collector, which could delete it after we said Ready.
		return waitingForDeletion(nameOf(live))
	}
	return nameTaken(nameOf(live))
}

func waitingForDeletion(name string) *report.Obstacle {
	return &report.Obstacle{Reason: report.ReasonWaitingForDeletion, Message: "waiting for the previous " + name + " to be deleted"}
}

func nameTaken(name string) *report.Obstacle {
	return &report.Obstacle{
		Reason:    report.ReasonNameTaken,
		Message:   name + " exists and is not this service's, so it is left alone: delete it, or rename the service",
		Permanent: true,
	}
}

// write creates or updates an object if it has to, and returns it as it then is.
func (p *pass) write(ctx context.Context, live, want client.Object) (client.Object, error) {
	var next client.Object
	if live == nil {
		next = want.DeepCopyObject().(client.Object)
		if err := p.create(ctx, next); err != nil {
			return nil, err
		}
	} else {
		next = render.Merge(live, want)
		if equality.Semantic.DeepEqual(live, next) || p.overruled.holds(p.key(), live, next) {
			return live, nil
		}
		if err := p.confirmOwner(ctx, live); err != nil {
			return nil, err
		}
		if err := p.cached.Update(ctx, next); err != nil {
			return nil, describe("update", next, staleIfOvertaken(err))
		}
		p.wrote(ctx, "updated", next)
	}
	p.overruled.learn(p.key(), next, render.Merge(next, want))
	return next, nil
}

func (p *pass) create(ctx context.Context, object client.Object, options ...client.CreateOption) error {
	switch err := p.cached.Create(ctx, object, options...); {
	case apierrors.IsAlreadyExists(err):
		return describe("create", object, errStale)
	case err != nil:
		return describe("create", object, err)
	}
	p.wrote(ctx, "created", object)
	return nil
}

// remove deletes the service's object with the kind and name of like, if there is one.
func (p *pass) remove(ctx context.Context, like client.Object) error {
	live := emptyLike(like)
	if err := p.cached.Get(ctx, client.ObjectKeyFromObject(like), live); err != nil {
		return describe("read", like, client.IgnoreNotFound(err))
	}
	return p.discard(ctx, live)
}

// discard deletes a live object if it is still as it was read, and names the service by its
// reference or its label. The managed-by label alone is enough to adopt by, not to delete by.
func (p *pass) discard(ctx context.Context, live client.Object) error {
	named := metav1.GetControllerOf(live) != nil || live.GetLabels()[resource.LabelService] != ""
	if !named || !p.owns(live) || live.GetDeletionTimestamp() != nil {
		return nil
	}
	if err := p.confirmOwner(ctx, live); err != nil {
		return err
	}
	return p.delete(ctx, live)
}

// delete deletes an object if it is still as it was read. Without the policy, a Job would leave its pods.
func (p *pass) delete(ctx context.Context, live client.Object) error {
	asRead := client.Preconditions{UID: new(live.GetUID()), ResourceVersion: new(live.GetResourceVersion())}
	if err := p.cached.Delete(ctx, live, asRead, client.PropagationPolicy(metav1.DeletePropagationBackground)); err != nil {
		return describe("delete", live, staleIfOvertaken(err))
	}
	p.wrote(ctx, "deleted", live)
	return nil
}

// wrote logs a write. A write that repairs drift also gets an Event.
func (p *pass) wrote(ctx context.Context, verb string, object client.Object) {
	message := verb + " " + nameOf(object)
	if report.AtRest(p.service.AnkkaService) {
		p.announce(ctx, corev1.EventTypeNormal, "Reconciled", object, message+" to match the spec")
	} else {
		log.FromContext(ctx).Info(message)
	}
}

func (p *pass) announce(ctx context.Context, kind, reason string, related runtime.Object, message string) {
	log.FromContext(ctx).Info(message, "reason", reason)
	p.events.Eventf(p.service.AnkkaService, related, kind, reason, "Reconcile", "%s", message)
}

func (p *pass) key() client.ObjectKey { return client.ObjectKeyFromObject(p.service) }

func staleIfOvertaken(err error) error {
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return errors.Join(errStale, err)
	}
	return err
}

func describe(verb string, object client.Object, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s %s: %w", verb, nameOf(object), inOrder(err))
}

// inOrder sorts the faults of an invalid object. The API server lists those of a map in a
// new order each time, and each new status would start another pass.
func inOrder(err error) error {
	refusal, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || !apierrors.IsInvalid(err) || refusal.ErrStatus.Details == nil || len(refusal.ErrStatus.Details.Causes) < 2 {
		return err
	}
	status := refusal.ErrStatus
	var faults []string
	for _, cause := range status.Details.Causes {
		faults = append(faults, strings.TrimPrefix(cause.Field+": "+cause.Message, ": "))
	}
	slices.Sort(faults)
	status.Message = "it is invalid: " + strings.Join(slices.Compact(faults), "; ")
	return &apierrors.StatusError{ErrStatus: status}
}

func nameOf(object client.Object) string {
	if untyped, ok := object.(*unstructured.Unstructured); ok {
		return untyped.GetKind() + " " + object.GetName()
	}
	return reflect.TypeOf(object).Elem().Name() + " " + object.GetName()
}

func emptyLike(object client.Object) client.Object {
	empty := reflect.New(reflect.TypeOf(object).Elem()).Interface().(client.Object)
	empty.GetObjectKind().SetGroupVersionKind(object.GetObjectKind().GroupVersionKind())
	return empty
}
