package doctor

import (
	"context"
	"fmt"
	"slices"
	"sync"

	authentication "k8s.io/api/authentication/v1"
	authorization "k8s.io/api/authorization/v1"
	coordination "k8s.io/api/coordination/v1"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensions "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/sorsa-gitops/sorsa/internal/core/projection"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// cluster reads once what several checks need.
type cluster struct {
	Subject
	// api and user are set once connect has returned nil.
	api     client.Client
	user    string
	connect func() error

	heartbeats func() ([]heartbeat, error)
	services   func() ([]service, error)
}

func newCluster(ctx context.Context, s Subject) *cluster {
	c := &cluster{Subject: s}
	c.connect = sync.OnceValue(func() error { return c.signIn(ctx) })
	c.heartbeats = sync.OnceValues(func() ([]heartbeat, error) { return c.readHeartbeats(ctx) })
	c.services = sync.OnceValues(func() ([]service, error) { return c.readServices(ctx) })
	return c
}

func (c *cluster) signIn(ctx context.Context) (err error) {
	scheme := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(resource.AddToScheme, apiextensions.AddToScheme, coordination.AddToScheme,
		authentication.AddToScheme, authorization.AddToScheme, gatewayv1.Install)
	if err := builder.AddToScheme(scheme); err != nil {
		return err
	}
	// With the kinds given, the client needs no discovery, which would ignore the deadline.
	mapper := meta.NewDefaultRESTMapper(nil)
	mapper.Add(resource.GroupVersionKind, meta.RESTScopeNamespace)
	mapper.Add(coordination.SchemeGroupVersion.WithKind("Lease"), meta.RESTScopeNamespace)
	mapper.Add(apiextensions.SchemeGroupVersion.WithKind("CustomResourceDefinition"), meta.RESTScopeRoot)
	mapper.Add(authentication.SchemeGroupVersion.WithKind("SelfSubjectReview"), meta.RESTScopeRoot)
	mapper.Add(authorization.SchemeGroupVersion.WithKind("SelfSubjectAccessReview"), meta.RESTScopeRoot)
	mapper.AddSpecific(gatewayKind, gatewayKind.GroupVersion().WithResource("gateways"), gatewayKind.GroupVersion().WithResource("gateway"), meta.RESTScopeNamespace)
	if c.api, err = client.New(c.Loops.Cluster, client.Options{Scheme: scheme, Mapper: mapper}); err != nil {
		return err
	}
	// A review is a question: nothing is stored.
	var review authentication.SelfSubjectReview
	err = c.api.Create(ctx, &review)
	c.user = review.Status.UserInfo.Username
	return err
}

func (c *cluster) checkConnection(ctx context.Context) []Finding {
	switch err := c.connect(); {
	case err == nil:
		return ok("the API server answers, to the account " + c.user)
	case apierrors.IsUnauthorized(err), apierrors.IsForbidden(err):
		return fault("the API server refuses the credentials: "+err.Error(), "renew those in the kubeconfig; in a pod, delete the pod to get a new token")
	default:
		return fault(reason(ctx, err), "check --kubeconfig, and that no firewall or network policy stands before the API server")
	}
}

func (c *cluster) ifConnected(check func(context.Context) []Finding) func(context.Context) []Finding {
	return func(ctx context.Context) []Finding {
		if c.connect() != nil {
			return skipped("needs the cluster")
		}
		return check(ctx)
	}
}

// unreadable is the finding of a check that could not read something. The check rbac gives the fix for a missing right.
func unreadable(ctx context.Context, what string, err error) []Finding {
	if apierrors.IsForbidden(err) {
		return skipped("needs the right to read " + what)
	}
	return fault(fmt.Sprintf("cannot read %s: %s", what, reason(ctx, err)), "check the API server's health, and run doctor again")
}

const applyCRD = "helm upgrade with crd.enabled=true, or kubectl apply -k manifests/crd"

func (c *cluster) checkCRD(ctx context.Context) []Finding {
	var crd apiextensions.CustomResourceDefinition
	switch err := c.api.Get(ctx, client.ObjectKey{Name: resource.CRDName}, &crd); {
	case apierrors.IsNotFound(err):
		return fault(resource.CRDName+" is not installed", applyCRD)
	case err != nil:
		return unreadable(ctx, "the CRD", err)
	case crd.DeletionTimestamp != nil:
		return fault("it is being deleted, and every service with it", "when it has gone: "+applyCRD)
	case !apihelpers.IsCRDConditionTrue(&crd, apiextensions.Established) || !apihelpers.HasServedCRDVersion(&crd, resource.Version):
		return fault("it does not serve "+resource.Version, applyCRD)
	}
	switch lacking := projection.SchemaOf(&crd).Undeclared(); {
	case len(lacking) == 0:
		return ok("it has every field of this release")
	case hasConditions(&crd):
		return fault("it is older than this release, and lacks "+some(lacking), applyCRD)
	case c.hasOperator():
		return fault("it is ankka's, which has no room for the reports of sorsa's operator", applyCRD)
	default:
		return warning("it is ankka's, and lacks "+some(lacking), "leave those fields out of descriptors, or move to sorsa's operator and CRD")
	}
}

// hasConditions tells sorsa's CRD, of any release, from ankka's.
func hasConditions(crd *apiextensions.CustomResourceDefinition) bool {
	return slices.ContainsFunc(crd.Spec.Versions, func(version apiextensions.CustomResourceDefinitionVersion) bool {
		if version.Schema == nil || version.Schema.OpenAPIV3Schema == nil {
			return false
		}
		_, has := version.Schema.OpenAPIV3Schema.Properties["status"].Properties["conditions"]
		return has
	})
}

// service is what the checks use of one of this control plane's resources.
type service struct {
	name              string
	reported, exposed bool
	detail, route     string
}

func (c *cluster) readServices(ctx context.Context) (services []service, err error) {
	ours := client.MatchingLabels{projection.LabelOwner: projection.Owner(c.Loops.Source)}
	for next := ""; ; {
		var page resource.AnkkaServiceList
		if err := c.api.List(ctx, &page, ours, client.Limit(250), client.Continue(next)); err != nil {
			return nil, client.IgnoreNotFound(err) // without the CRD there are none
		}
		for _, live := range page.Items {
			services = append(services, service{
				name: live.Spec.ProjectID + "/" + live.Spec.ServiceName, reported: live.Status.Reported(), exposed: live.Spec.Exposed,
				detail: live.Status.Detail, route: live.Status.Route,
			})
		}
		if next = page.Continue; next == "" {
			return services, nil
		}
	}
}

// matching returns the names of the services that match, and the first of them.
func matching(services []service, match func(service) bool) (names []string, first service) {
	for _, s := range services {
		if match(s) {
			if names = append(names, s.name); len(names) == 1 {
				first = s
			}
		}
	}
	return names, first
}
