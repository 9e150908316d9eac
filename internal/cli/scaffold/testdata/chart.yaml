---
# Source: library/templates/account.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: catalog
  labels: {helm.sh/chart: library-1.2.0, app.kubernetes.io/managed-by: Helm}
  annotations: {iam.example.com/role: catalog}
automountServiceAccountToken: false
---
# Source: library/templates/empty.yaml
---
apiVersion: v1
kind: Secret
metadata: {name: catalog-keys}
stringData: {token: marker-of-a-secret}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {REGION: north, FEATURE: "on", TEMPLATE: "$(not a variable)"}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: catalog-files}
data:
  app.yaml: |
    shelves: 12
  .start.sh: |
    #!/bin/sh
    exec /app/catalog
binaryData: {logo.bin: /wD+}
---
apiVersion: v1
kind: Service
metadata:
  name: catalog
  labels: {app.kubernetes.io/name: library}
spec:
  selector: {app.kubernetes.io/name: library, component: catalog}
  ports:
    - {name: http, port: 80, targetPort: web}
    - {name: rpc, port: 5000, appProtocol: grpc}
    - {name: stats, port: 8125, protocol: UDP}
    - {name: metrics, port: 9100, targetPort: metrics}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: library-catalog
  labels: {helm.sh/chart: library-1.2.0, team: books}
spec:
  replicas: 4
  progressDeadlineSeconds: 300
  strategy: {rollingUpdate: {maxSurge: 50%, maxUnavailable: 1}}
  selector:
    matchLabels: {app.kubernetes.io/name: library, component: catalog}
  template:
    metadata:
      labels: {app.kubernetes.io/name: library, component: catalog, team: books}
      annotations: {checksum/config: abc, prometheus.io/scrape: "true"}
    spec:
      serviceAccountName: catalog
      imagePullSecrets: [{name: registry}]
      terminationGracePeriodSeconds: 60
      securityContext: {runAsNonRoot: true, runAsUser: 1000660000, fsGroup: 2000}
      nodeSelector: {pool: books}
      tolerations: [{operator: Exists}]
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector: {matchLabels: {app.kubernetes.io/name: library, component: catalog}}
      initContainers:
        - name: warm
          image: registry.example.com/tools:3
          command: [sh, -c, "until nc -z db 5432; do\n  sleep 1\ndone\n"]
          volumeMounts: [{name: shared, mountPath: /shared}]
          securityContext: &locked {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
      containers:
        - name: exporter
          image: registry.example.com/exporter:2
          ports: [{name: metrics, containerPort: 9100}]
          envFrom: [{configMapRef: {name: settings}, prefix: X_}]
          securityContext: *locked
        - name: catalog
          image: registry.example.com/catalog:latest
          command: [/etc/catalog/start.sh]
          args: [--port, "8080"]
          workingDir: /srv
          ports: [{name: web, containerPort: 8080}, {containerPort: 5000}, {name: debug, containerPort: 6060}]
          envFrom: [{secretRef: {name: catalog-keys}}]
          env:
            - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
            - {name: ADVERTISE, value: "$(POD_IP):8080"}
            - {name: REGION, valueFrom: {configMapKeyRef: {name: settings, key: REGION}}}
            - {name: TOKEN, valueFrom: {secretKeyRef: {name: catalog-keys, key: token}}}
            - {name: EXTRA, valueFrom: {secretKeyRef: {name: extra, key: value, optional: true}}}
            - {name: EMPTY}
          resources:
            requests: {cpu: 0.25, memory: 100M, ephemeral-storage: 1Gi}
            limits: {memory: 256Mi}
          startupProbe: {tcpSocket: {port: web}, failureThreshold: 30, periodSeconds: 2}
          readinessProbe:
            httpGet: {path: /ready, port: web, httpHeaders: [{name: X-Probe, value: "yes"}]}
            successThreshold: 2
          livenessProbe: {grpc: {port: 5000, service: live}, timeoutSeconds: 3, terminationGracePeriodSeconds: 9}
          lifecycle: {preStop: {exec: {command: [/app/drain]}}}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL], add: [NET_BIND_SERVICE]}
          volumeMounts:
            - {name: files, mountPath: /etc/catalog/}
            - {name: keys, mountPath: /etc/token, subPath: token, readOnly: true}
            - {name: tmp, mountPath: /tmp}
            - {name: memory, mountPath: /dev/shm}
            - {name: shared, mountPath: /shared}
      volumes:
        - name: files
          configMap:
            name: catalog-files
            items: [{key: app.yaml, path: app.yaml}, {key: .start.sh, path: start.sh, mode: 0755}, {key: logo.bin, path: img/logo.bin}]
        - {name: keys, secret: {secretName: catalog-keys}}
        - {name: tmp, emptyDir: {}}
        - {name: memory, emptyDir: {medium: Memory}}
        - {name: shared, emptyDir: {}}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: catalog}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: library-catalog}
  minReplicas: 2
  maxReplicas: 20
  metrics:
    - {type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 60}}}
    - type: External
      external:
        metric: {name: pending, selector: {matchLabels: {queue: loans}}}
        target: {type: AverageValue, averageValue: "20"}
  behavior: {scaleDown: {stabilizationWindowSeconds: 120}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: catalog}
spec: {maxUnavailable: 1, selector: {matchLabels: {component: catalog}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: loans}
spec:
  replicas: 0
  selector: {matchLabels: {component: loans}}
  template:
    metadata: {labels: {component: loans, team: books}}
    spec:
      imagePullSecrets: [{name: registry}]
      nodeSelector: {pool: books}
      initContainers:
        - {name: migrate, image: "registry.example.com/loans:7", command: [migrate], args: [up], envFrom: [{configMapRef: {name: settings}}]}
      containers:
        - {name: app, image: "registry.example.com/loans:7", envFrom: [{configMapRef: {name: settings}}]}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: overdue}
spec:
  schedule: "0 3 * * *"
  timeZone: Europe/Helsinki
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      template:
        metadata: {labels: {team: books}}
        spec:
          restartPolicy: Never
          imagePullSecrets: [{name: registry}]
          nodeSelector: {pool: books}
          containers:
            - name: overdue
              image: registry.example.com/loans:7
              args: [remind]
              env: [{name: REGION, value: north}]
