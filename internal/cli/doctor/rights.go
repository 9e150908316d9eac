package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"

	authorization "k8s.io/api/authorization/v1"
	coordination "k8s.io/api/coordination/v1"
	apiextensions "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// A right is one rule of manifests/control-plane/rbac.yaml, to which a test keeps these equal.
type right struct {
	group, resource, name, namespace string
	verbs                            []string
	// loss says what happens without it, and state how bad that is.
	loss  string
	state State
}

var clusterRights = []right{
	{group: resource.Group, resource: resource.Plural, verbs: []string{"get", "list", "watch", "create", "patch", "delete"},
		state: Fault, loss: "services cannot follow Git"},
	{resource: "namespaces", verbs: []string{"create", "patch"},
		state: Fault, loss: "projects get no namespace"},
	{group: apiextensions.GroupName, resource: "customresourcedefinitions", name: resource.CRDName, verbs: []string{"get", "list", "watch"},
		state: Fault, loss: "the CRD cannot be followed"},
	{group: coordination.GroupName, resource: "leases", verbs: []string{"list", "watch"},
		state: Fault, loss: "an operator that stops is not noticed"},
	{group: gatewayv1.GroupName, resource: "gateways", verbs: []string{"get"},
		state: Warning, loss: "doctor cannot check the gateway"},
}

func electionRight(namespace string) right {
	return right{group: coordination.GroupName, resource: "leases", namespace: namespace, verbs: []string{"get", "create", "update"},
		state: Fault, loss: "no instance can lead in " + namespace}
}

const applyRights = "helm upgrade, or kubectl apply the rbac.yaml in manifests/"

func (c *cluster) checkRights(ctx context.Context) (findings []Finding) {
	rights := slices.Clone(clusterRights)
	if c.Lease != nil {
		rights = append(rights, electionRight(c.Lease.Namespace))
	}
	for _, r := range rights {
		denied, err := c.denied(ctx, r)
		if err != nil {
			return fault("cannot ask what the account may do: "+reason(ctx, err), "check the API server's health, and run doctor again")
		}
		if len(denied) > 0 {
			findings = append(findings, Finding{
				State: r.state, Detail: fmt.Sprintf("%s may not %s %s, so %s", c.user, strings.Join(denied, ", "), r.resource, r.loss),
				Fix: applyRights + "control-plane, and run as the account that it names",
			})
		}
	}
	// Only an administrator may ask what another account can do, so the operator's rights show only once one is missed.
	services, _ := c.services() // the check of the operator reports an error
	if names, first := matching(services, lacksARight); len(names) > 0 {
		findings = append(findings, fault(fmt.Sprintf("the operator lacks a right for %s: %s", some(names), first.detail), applyRights+"operator")...)
	}
	return orOK(findings, "the account has every right that the control plane needs")
}

// lacksARight knows RBAC's refusal from a quota's or a policy's.
func lacksARight(s service) bool { return strings.Contains(s.detail, `is forbidden: User "`) }

func (c *cluster) denied(ctx context.Context, r right) (verbs []string, err error) {
	for _, verb := range r.verbs {
		review := authorization.SelfSubjectAccessReview{Spec: authorization.SelfSubjectAccessReviewSpec{
			ResourceAttributes: &authorization.ResourceAttributes{Group: r.group, Resource: r.resource, Name: r.name, Namespace: r.namespace, Verb: verb},
		}}
		if err := c.api.Create(ctx, &review); err != nil {
			return nil, err
		}
		if !review.Status.Allowed {
			verbs = append(verbs, verb)
		}
	}
	return verbs, nil
}
