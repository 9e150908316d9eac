package operator

import (
	"context"
	"crypto/rand"
	"fmt"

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
	parts, err := p.observeDatabase(ctx)
	if err == nil && parts != nil {
		err = p.provision(ctx, parts)
		p.judgeDatabase(parts)
	}
	switch database := p.found.Database; {
	case err != nil || !p.service.ProvisionsDatabase():
		return err
	case report.DatabaseReady(database), p.service.UsesDatabase(p.found.Deployment):
		return nil
	case parts == nil:
		return &report.Obstacle{Reason: report.ReasonDatabaseFailed, Message: database.Detail, Permanent: true}
	default:
		return &report.Obstacle{Reason: report.ReasonWaitingForDatabase, Message: "waiting for the database: " + database.Detail}
	}
}

// holdDatabase reports on the database of a spec that did not get as far as keepDatabase.
func (p *pass) holdDatabase(ctx context.Context) (err error) {
	if p.found.Database == nil {
		_, err = p.observeDatabase(ctx)
	}
	return err
}

// observeDatabase records how the database stands, and writes nothing. It returns no parts
// if the service wants none, or the cluster can have none.
func (p *pass) observeDatabase(ctx context.Context) (*report.DatabaseParts, error) {
	if !p.service.ProvisionsDatabase() {
		if p.service.SuppliesDatabase() {
			p.found.Database = &resource.DatabaseStatus{Phase: resource.PhaseSupplied}
		}
		return nil, nil
	}
	var parts *report.DatabaseParts
	installed, err := p.databases.installed()
	if installed {
		parts, err = p.findDatabase(ctx)
	}
	switch {
	case err != nil:
		p.found.Database = &resource.DatabaseStatus{Phase: resource.PhaseWaiting, Detail: "its state cannot be read: see the operator's log"}
	case installed:
		p.judgeDatabase(parts)
	default:
		p.found.Database = &resource.DatabaseStatus{Phase: resource.PhaseFailed, Detail: noCloudNativePG}
	}
	return parts, err
}

func (p *pass) judgeDatabase(parts *report.DatabaseParts) {
	p.found.Database = report.Database(p.service, *parts, p.found.Now)
	if parts.Missing() == "" && !report.DatabaseReady(p.found.Database) {
		p.poll() // An object that was made beforehand lacks our label, and is not watched.
	}
}

// databaseObject pairs a wanted object with the place of the live one among the parts.
type databaseObject struct {
	want *unstructured.Unstructured
	live **unstructured.Unstructured
}

func (p *pass) databaseObjects(parts *report.DatabaseParts) []databaseObject {
	cluster, role, database := p.service.DatabaseObjects()
	return []databaseObject{{cluster, &parts.Cluster}, {role, &parts.Role}, {database, &parts.Database}}
}

// findDatabase asks for the Secret's metadata alone, so that no password is ever read back.
func (p *pass) findDatabase(ctx context.Context) (*report.DatabaseParts, error) {
	parts := &report.DatabaseParts{}
	secret := &metav1.PartialObjectMetadata{}
	secret.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("Secret"))
	key := client.ObjectKey{Namespace: p.service.Namespace, Name: p.service.CredentialsName()}
	if err := p.direct.Get(ctx, key, secret); err == nil {
		parts.Credentials = secret
	} else if !apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("read Secret %s: %w", key.Name, err)
	}
	for _, object := range p.databaseObjects(parts) {
		live, err := p.find(ctx, object.want)
		if err != nil {
			return nil, err
		}
		*object.live, _ = live.(*unstructured.Unstructured)
	}
	return parts, nil
}

// provision creates the missing parts, and never changes or deletes one. So an
// administrator can resize the cluster, or make it beforehand.
func (p *pass) provision(ctx context.Context, parts *report.DatabaseParts) error {
	if parts.Credentials == nil {
		fresh := p.service.Credentials(rand.Text())
		if err := p.create(ctx, fresh); err != nil {
			return err
		}
		parts.Credentials = fresh
	}
	for _, object := range p.databaseObjects(parts) {
		if *object.live != nil {
			continue
		}
		if err := p.create(ctx, object.want); err != nil {
			return err
		}
		*object.live = object.want
	}
	if !p.service.AppliesSchema() {
		return nil
	}
	_, err := p.keep(ctx, p.service.Schema())
	return err
}
