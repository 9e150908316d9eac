package operator

import (
	"context"
	"crypto/rand"
	"fmt"
	"time"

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

// unwatchedClusterPeriod is how often a working Cluster is read if it lacks our label, and so is not watched.
const unwatchedClusterPeriod = 15 * time.Second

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
	foreign := parts != nil && parts.Foreign(p.service) != ""
	if parts != nil && !foreign && parts.Lost() == "" {
		err = p.provision(ctx, parts)
		p.judgeDatabase(parts)
	}
	switch database := p.found.Database; {
	case err != nil || !p.service.ProvisionsDatabase():
		return err
	case report.DatabaseReady(database), p.service.UsesDatabase(p.found.Deployment, p.found.CronJob):
		return nil
	case parts == nil:
		return &report.Obstacle{Reason: report.ReasonDatabaseFailed, Message: database.Detail, Permanent: true}
	case foreign:
		return &report.Obstacle{Reason: report.ReasonNameTaken, Message: database.Detail, Permanent: true}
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

// observeDatabase records the database's state, and writes nothing. It returns no parts
// if the service wants none, the cluster can have none, or they cannot be read.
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
		return nil, err
	case installed:
		p.judgeDatabase(parts)
	default:
		p.found.Database = &resource.DatabaseStatus{Phase: resource.PhaseFailed, Detail: noCloudNativePG}
	}
	return parts, nil
}

// judgeDatabase polls where no event may come: Secrets are not watched, nor is an object without our label.
func (p *pass) judgeDatabase(parts *report.DatabaseParts) {
	p.found.Database = report.Database(p.service, *parts, p.found.Now)
	if !report.DatabaseReady(p.found.Database) {
		p.poll()
	} else if parts.Cluster.GetLabels()[resource.LabelManagedBy] != resource.ManagedBy {
		p.lookAgainAt(p.found.Now.Add(unwatchedClusterPeriod))
	}
}

// findDatabase reads the objects that have the names of the service's database.
func (p *pass) findDatabase(ctx context.Context) (*report.DatabaseParts, error) {
	credentials, err := p.findSecret(ctx, p.service.CredentialsName())
	if err != nil {
		return nil, err
	}
	parts := &report.DatabaseParts{Credentials: credentials}
	find := func(kind, name string) (live *unstructured.Unstructured) {
		if err == nil {
			var found client.Object
			found, err = p.find(ctx, p.service.DatabaseObject(kind, name))
			live, _ = found.(*unstructured.Unstructured)
		}
		return live
	}
	parts.Role, parts.Database = find(render.KindDatabaseRole, p.service.Name), find(render.KindDatabase, p.service.Name)
	if parts.Cluster = find(render.KindCluster, render.DatabaseCluster); parts.Cluster == nil && err == nil {
		parts.Sibling, err = p.findSiblingDatabase(ctx)
		// The sibling may have made the Cluster, and then its Database, since the Cluster was read.
		parts.Cluster = find(render.KindCluster, render.DatabaseCluster)
	}
	return parts, err
}

// findSiblingDatabase returns the name of some Database that belongs in the project's Cluster, or "".
func (p *pass) findSiblingDatabase(ctx context.Context) (string, error) {
	databases := &unstructured.UnstructuredList{}
	databases.SetGroupVersionKind(render.CloudNativePG.WithKind(render.KindDatabase + "List"))
	if err := p.direct.List(ctx, databases, client.InNamespace(p.service.Namespace)); err != nil {
		return "", fmt.Errorf("list Databases: %w", err)
	}
	for _, database := range databases.Items {
		if cluster, _, _ := unstructured.NestedString(database.Object, "spec", "cluster", "name"); cluster == render.DatabaseCluster {
			return database.GetName(), nil
		}
	}
	return "", nil
}

// provision creates the missing parts, and never changes or deletes one. So an administrator
// can resize the Cluster, or make it beforehand. The Cluster comes first, which DatabaseParts.Lost relies on.
func (p *pass) provision(ctx context.Context, parts *report.DatabaseParts) (err error) {
	if parts.Cluster == nil {
		if parts.Cluster, err = p.createCluster(ctx); err != nil {
			return err
		}
	}
	if parts.Credentials == nil {
		fresh := p.service.Credentials(rand.Text())
		if err := p.create(ctx, fresh); err != nil {
			return err
		}
		parts.Credentials = fresh
	}
	role, database := p.service.DatabaseObjects()
	if parts.Role == nil {
		if err := p.create(ctx, role); err != nil {
			return err
		}
		parts.Role = role
	}
	if parts.Database == nil {
		if err := p.create(ctx, database); err != nil {
			return err
		}
		parts.Database = database
	}
	if p.service.AppliesSchema() {
		_, err = p.keep(ctx, p.service.Schema())
	}
	return err
}

// createCluster makes the ScheduledBackup first, so that a crash cannot leave a Cluster without
// one. It validates strictly, since the API server would drop a misspelt field of the template.
func (p *pass) createCluster(ctx context.Context) (*unstructured.Unstructured, error) {
	cluster, backup := p.service.ClusterObjects()
	strictly := client.FieldValidation(metav1.FieldValidationStrict)
	if backup != nil {
		// It exists already if the error is a stale one.
		if err := p.create(ctx, backup, strictly); err != nil && !isStale(err) {
			return nil, err
		}
	}
	if err := p.create(ctx, cluster, strictly); err != nil {
		return nil, err
	}
	return cluster, nil
}
