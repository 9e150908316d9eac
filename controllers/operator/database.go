package operator

import (
	"context"
	"crypto/rand"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sorsa-gitops/sorsa/controllers/operator/internal/render"
	"github.com/sorsa-gitops/sorsa/controllers/operator/internal/report"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

const noCloudNativePG = "the service asks for a database, and the cluster has no CloudNativePG 1.30 or later: " +
	`install it, or set "database": "none" in the descriptor (provisionDatabase: false in the resource), ` +
	"or supply a database with ANKKA_DB_* variables"

func databaseAPI() *optionalAPI {
	api := &optionalAPI{name: "CloudNativePG", version: render.CloudNativePG, kinds: map[string]client.Object{}}
	for _, kind := range []string{render.KindCluster, render.KindDatabaseRole, render.KindDatabase} {
		object := &unstructured.Unstructured{}
		object.SetGroupVersionKind(api.version.WithKind(kind))
		api.kinds[kind] = object
	}
	return api
}

// keepDatabase holds the workload back until its database first works: pods that started
// sooner would crash, and fail the rollout. Later trouble only shows in the status, so that
// a failover neither blocks a release nor rolls one back.
func (p *pass) keepDatabase(ctx context.Context) error {
	if !p.service.ProvisionsDatabase() {
		if p.service.SuppliesDatabase() {
			p.found.Database = &resource.DatabaseStatus{Phase: resource.PhaseSupplied}
		}
		return nil
	}
	installed, err := p.databases.installed()
	if err != nil {
		return err
	}
	database := &resource.DatabaseStatus{Phase: resource.PhaseFailed, Detail: noCloudNativePG}
	if installed {
		if database, err = p.provision(ctx); err != nil {
			return err
		}
	}
	p.found.Database = database
	switch {
	case report.DatabaseReady(database), p.service.UsesDatabase(p.found.Deployment):
		return nil
	case !installed:
		return &report.Obstacle{Reason: report.ReasonDatabaseFailed, Message: database.Detail, Permanent: true}
	default:
		return &report.Obstacle{Reason: report.ReasonWaitingForDatabase, Message: "waiting for the database: " + database.Detail}
	}
}

// provision creates what is missing, and never changes or deletes anything. So an
// administrator can resize the cluster, or make it beforehand.
func (p *pass) provision(ctx context.Context) (_ *resource.DatabaseStatus, err error) {
	var parts report.DatabaseParts
	if parts.Credentials, err = p.credentials(ctx); err != nil {
		return nil, err
	}
	cluster, role, database := p.service.DatabaseObjects()
	if parts.Cluster, err = p.createOnce(ctx, cluster); err != nil {
		return nil, err
	}
	if parts.Role, err = p.createOnce(ctx, role); err != nil {
		return nil, err
	}
	if parts.Database, err = p.createOnce(ctx, database); err != nil {
		return nil, err
	}
	if p.service.AppliesSchema() {
		if _, err := p.keep(ctx, p.service.Schema()); err != nil {
			return nil, err
		}
	}
	status := report.Database(p.service, parts, p.found.Now)
	if !report.DatabaseReady(status) {
		p.poll() // An object that was made beforehand lacks our label, and is not watched.
	}
	return status, nil
}

// credentials asks for the Secret's metadata alone, so that no password is ever read back.
func (p *pass) credentials(ctx context.Context) (metav1.Object, error) {
	fresh := p.service.Credentials(rand.Text())
	live := &metav1.PartialObjectMetadata{}
	live.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("Secret"))
	err := p.direct.Get(ctx, client.ObjectKeyFromObject(fresh), live)
	if apierrors.IsNotFound(err) {
		return fresh, p.create(ctx, fresh)
	}
	return live, describe("read", fresh, err)
}

func (p *pass) createOnce(ctx context.Context, want *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	switch live, err := p.find(ctx, want); {
	case err != nil:
		return nil, err
	case live == nil:
		return want, p.create(ctx, want)
	default:
		return live.(*unstructured.Unstructured), nil
	}
}
