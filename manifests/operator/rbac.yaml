apiVersion: v1
kind: ServiceAccount
metadata:
  name: sorsa-operator
  namespace: sorsa-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: sorsa-operator
rules:
  # It reads specs, and can write nothing of a resource but its status.
  - apiGroups: [ankka.thinkmorestupidless.com]
    resources: [ankkaservices]
    verbs: [get, list, watch]
  - apiGroups: [ankka.thinkmorestupidless.com]
    resources: [ankkaservices/status]
    verbs: [update]
  # The garbage collector deletes these. But where owner references are enforced, it takes
  # the right to delete to put one back, as after a restore from a backup.
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get, list, watch, create, update, delete]
  - apiGroups: [""]
    resources: [serviceaccounts]
    verbs: [get, list, watch, create, update, delete]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles, rolebindings]
    verbs: [get, list, watch, create, update, delete]
  # These come and go with a field of the spec.
  - apiGroups: [""]
    resources: [services]
    verbs: [get, list, watch, create, update, delete]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [get, list, watch, create, update, delete]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, list, watch, create, update, delete]
  - apiGroups: [batch]
    resources: [cronjobs]
    verbs: [get, list, watch, create, update, delete]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list, watch, create, delete]
  # A service's files, the owner of its sealed values, and the copy of --schema-configmap.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch, create, update, delete]
  - apiGroups: [gateway.networking.k8s.io]
    resources: [httproutes]
    verbs: [get, list, watch, create, update, delete]
  # A route's own status does not show that its Gateway is gone, or a listener broken.
  - apiGroups: [gateway.networking.k8s.io]
    resources: [gateways]
    verbs: [get, list, watch]
  # To notice the Gateway API or CloudNativePG come or go, without polling.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames:
      - httproutes.gateway.networking.k8s.io
      - clusters.postgresql.cnpg.io
      - databaseroles.postgresql.cnpg.io
      - databases.postgresql.cnpg.io
    verbs: [list, watch]
  # This is also all that it can grant to a service: it may not escalate or bind.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch]
  # To say why a pod does not exist or start, and to see which files are still in use.
  - apiGroups: [apps]
    resources: [replicasets]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
  # To open a sealed value only in its own project's namespace.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
  # Data and credentials are made once. It can neither change nor delete them.
  - apiGroups: [postgresql.cnpg.io]
    resources: [clusters, databaseroles, databases]
    verbs: [get, list, watch, create]
  - apiGroups: [postgresql.cnpg.io]
    resources: [scheduledbackups]
    verbs: [create]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, create]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: sorsa-operator
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: sorsa-operator}
subjects:
  - {kind: ServiceAccount, name: sorsa-operator, namespace: sorsa-system}
---
# For the heartbeat, whose name follows --namespace-prefix, and for --leader-elect.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: sorsa-operator
  namespace: sorsa-system
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create, patch]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [sorsa-operator]
    verbs: [get, update]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: sorsa-operator
  namespace: sorsa-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: sorsa-operator}
subjects:
  - {kind: ServiceAccount, name: sorsa-operator, namespace: sorsa-system}
---
# Kubernetes adds these two to its own roles, so whoever has view, edit or admin in a
# namespace can read its services, and with the last two set an emergency override.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: sorsa-view-services
  labels:
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [ankka.thinkmorestupidless.com]
    resources: [ankkaservices]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: sorsa-override-services
  labels:
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [ankka.thinkmorestupidless.com]
    resources: [ankkaservices]
    verbs: [patch, update]
