apiVersion: v1
kind: PersistentVolumeClaim
metadata: {namespace: $NAMESPACE, name: data}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 1Gi}}
---
apiVersion: v1
kind: Service
metadata: {namespace: $NAMESPACE, name: probe}
spec:
  selector: {app: probe}
  ports: [{port: 8080}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {namespace: $NAMESPACE, name: probe}
spec:
  selector: {matchLabels: {app: probe}}
  template:
    metadata: {labels: {app: probe}}
    spec:
      securityContext: {runAsUser: 65532, fsGroup: 65532, seccompProfile: {type: RuntimeDefault}}
      volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]
      initContainers:
        - name: greet
          image: registry.example.com/busybox:1
          command: [/bin/busybox, sh, -c, echo hello >/data/greeting]
          volumeMounts: [{name: data, mountPath: /data}]
      containers:
        - name: probe
          image: registry.example.com/probe:1
          env: [{name: GIT_URL, value: $GIT_URL}]
          resources: {requests: {cpu: 10m}, limits: {cpu: 500m, memory: 64Mi}}
          volumeMounts: [{name: data, mountPath: /data}]
          readinessProbe: {httpGet: {path: /greeting, port: 8080}, periodSeconds: 1}
