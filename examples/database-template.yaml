# For sorsa-operator --database-template: what each project's database starts with.
# The operator sets the names and the namespace. See docs/databases.md.
apiVersion: postgresql.cnpg.io/v1
kind: Cluster
spec:
  instances: 3
  storage:
    size: 20Gi
  backup:
    volumeSnapshot:
      className: snapshots
      labels:
        example.com/project: ${NAMESPACE}
---
apiVersion: postgresql.cnpg.io/v1
kind: ScheduledBackup
spec:
  schedule: "0 0 3 * * *"   # CloudNativePG's first field is seconds
  method: volumeSnapshot
