# The control plane can write specs and make namespaces. It cannot make a workload,
# read a Secret, write a status, or delete a namespace.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: sorsa
  namespace: sorsa-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: sorsa
rules:
  - apiGroups: [ankka.thinkmorestupidless.com]
    resources: [ankkaservices]
    verbs: [get, list, watch, create, patch, delete]
  # patch labels a project's namespace that was made beforehand, for its Secrets.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [create, patch]
  # To tell which fields the installed definition takes.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [ankkaservices.ankka.thinkmorestupidless.com]
    verbs: [get, list, watch]
  # To see whether sorsa's operator, in whichever namespace, still renews its Lease.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [list, watch]
  # Only for sorsa doctor, to see whether the operator's Gateway works.
  - apiGroups: [gateway.networking.k8s.io]
    resources: [gateways]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: sorsa
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: sorsa}
subjects:
  - {kind: ServiceAccount, name: sorsa, namespace: sorsa-system}
---
# Only for --leader-elect.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: sorsa
  namespace: sorsa-system
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: sorsa
  namespace: sorsa-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: sorsa}
subjects:
  - {kind: ServiceAccount, name: sorsa, namespace: sorsa-system}
