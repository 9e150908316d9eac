package render

import (
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Access returns the identity of the service's pods, and its right to list pods, which is
// how the instances of an ankka service find each other.
func (s Service) Access() []client.Object {
	peers := s.Name + "-peers"
	return []client.Object{
		&corev1.ServiceAccount{ObjectMeta: s.ownedMeta(s.Pod().AccountName())},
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
	}
}
