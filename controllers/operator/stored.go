package operator

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// cronJobLag allows for a run that Kubernetes starts from a template just replaced.
const cronJobLag = 10 * time.Second

func (p *pass) keepFiles(ctx context.Context) (err error) {
	if files := p.service.Files(); files != nil {
		_, err = p.keepStored(ctx, files)
	}
	return err
}

// keepStored makes an immutable ConfigMap. The cache has it without its content, so the one
// write that it can need later, to adopt it, starts from the API server's copy.
func (p *pass) keepStored(ctx context.Context, want *corev1.ConfigMap) (client.Object, error) {
	live, key := &corev1.ConfigMap{}, client.ObjectKeyFromObject(want)
	err := p.cached.Get(ctx, key, live)
	if err == nil && metav1.IsControlledBy(live, p.service) && ptr.Deref(live.Immutable, false) && live.DeletionTimestamp == nil {
		return live, nil
	}
	live = &corev1.ConfigMap{}
	switch err := p.direct.Get(ctx, key, live); {
	case apierrors.IsNotFound(err):
		return p.write(ctx, nil, want)
	case err != nil:
		return nil, describe("read", want, err)
	}
	if taken := p.claim(live); taken != nil {
		return nil, taken
	}
	return p.write(ctx, live, want)
}

// collectStored deletes the ConfigMaps that no pod has or will get, and with them their Secrets.
func (p *pass) collectStored(ctx context.Context) error {
	var all corev1.ConfigMapList
	if err := p.list(ctx, &all); err != nil {
		return err
	}
	inUse, known := p.found.StoredInUse()
	unused := slices.DeleteFunc(all.Items, func(c corev1.ConfigMap) bool { return !p.service.IsStored(&c) || slices.Contains(inUse, c.Name) })
	if len(unused) == 0 || !known {
		return nil
	}
	if rollout := p.service.Status.Rollout; p.service.Scheduled() && !p.service.Spec.Paused {
		justChanged := rollout == nil || rollout.Template != p.found.Template || p.found.Now.Sub(rollout.StartedAt.Time) < cronJobLag
		if justChanged {
			p.poll()
			return nil
		}
	}
	var err error
	for i := range unused {
		err = errors.Join(err, p.discard(ctx, unused[i].DeepCopy()))
	}
	return err
}
