package render

import (
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// Account returns the identity of the service's pods.
func (s Service) Account() *corev1.ServiceAccount {
	account := &corev1.ServiceAccount{ObjectMeta: s.ownedMeta(s.Pod().AccountName())}
	if s.Spec.ServiceAccount != nil {
		annotate(&account.ObjectMeta, s.Spec.ServiceAccount.Annotations)
	}
	return account
}

// PeerAccess returns the account's right to list pods, and whether it should have that. It is
// how the instances of an ankka service find each other.
func (s Service) PeerAccess() (objects []client.Object, wanted bool) {
	peers := s.Name + "-peers"
	return []client.Object{
		&rbacv1.Role{
			ObjectMeta: s.ownedMeta(peers),
			Rules: []rbacv1.PolicyRule{{
				APIGroups: []string{corev1.GroupName},
				Resources: []string{"pods"},
				Verbs:     []string{"get", "list", "watch"},
			}},
		},
		&rbacv1.RoleBinding{
			ObjectMeta: s.ownedMeta(peers),
			RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: peers},
			Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Name: s.Pod().AccountName(), Namespace: s.Namespace}},
		},
	}, s.Spec.Hosting != resource.HostingContainer
}
