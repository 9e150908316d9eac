package testbed

import (
	"errors"
	"path/filepath"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/utils/ptr"
)

// Identity is someone a program can run as.
type Identity struct {
	// User is the name in RequestFilter.User.
	User string
	// Kubeconfig is the path of a kubeconfig with the user's token.
	Kubeconfig string
}

// ServiceAccount returns the identity of an existing ServiceAccount, so that a
// program has only the rights that were granted to it.
func (c *Cluster) ServiceAccount(t T, namespace, name string) Identity {
	t.Helper()
	const week = 7 * 24 * 60 * 60
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: ptr.To[int64](week)}}
	Must(t, c.Client.SubResource("token").Create(t.Context(), account, request))

	config, err := clientcmd.LoadFromFile(c.Kubeconfig)
	Must(t, err)
	for _, user := range config.AuthInfos {
		user.Token = request.Status.Token
	}
	path := filepath.Join(t.TempDir(), "kubeconfig")
	Must(t, clientcmd.WriteToFile(*config, path))
	return Identity{User: "system:serviceaccount:" + namespace + ":" + name, Kubeconfig: path}
}

// NewUser returns a new identity with the rights of the given ClusterRoles, such
// as "cluster-admin". It tells one process's requests from others' on a shared cluster.
func (c *Cluster) NewUser(t T, clusterRoles ...string) Identity {
	t.Helper()
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, GenerateName: "user-"}}
	Must(t, c.Client.Create(t.Context(), account))
	identity := c.ServiceAccount(t, account.Namespace, account.Name)
	for _, role := range clusterRoles {
		c.bind(t, identity.User, role)
	}
	c.awaitAuthorizer(t, identity.User)
	return identity
}

func (c *Cluster) bind(t T, user, clusterRole string) {
	t.Helper()
	Must(t, c.Client.Create(t.Context(), &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "testbed-"},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: clusterRole},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: user}},
	}))
}

// awaitAuthorizer waits until the user's bindings are in force. The authorizer
// learns of bindings in order, so it is enough to see a last, harmless one work.
func (c *Cluster) awaitAuthorizer(t T, user string) {
	t.Helper()
	c.bind(t, user, "system:public-info-viewer")
	Eventually(t, "the rights of "+user, func() error {
		// Without groups, only a binding that names the user can allow this.
		review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
			User:                  user,
			NonResourceAttributes: &authorizationv1.NonResourceAttributes{Verb: "get", Path: "/version"},
		}}
		if err := c.Client.Create(t.Context(), review); err != nil || review.Status.Allowed {
			return err
		}
		return errors.New("not yet allowed")
	})
}
