apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: sorsa
  namespace: sorsa-system
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 5Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: sorsa
  namespace: sorsa-system
  labels:
    app.kubernetes.io/name: sorsa
spec:
  # There is no other pod to send to, and one that is not ready can still say why.
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: sorsa
  ports:
    - {name: http, port: 8080, targetPort: http}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: sorsa
  namespace: sorsa-system
  labels:
    app.kubernetes.io/name: sorsa
spec:
  replicas: 1
  # One process holds the journal's lock, so the old pod must go first.
  strategy: {type: Recreate}
  selector:
    matchLabels:
      app.kubernetes.io/name: sorsa
  template:
    metadata:
      labels:
        app.kubernetes.io/name: sorsa
    spec:
      serviceAccountName: sorsa
      # The Service would otherwise set SORSA_* variables of its own.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: sorsa
          image: sorsa
          imagePullPolicy: IfNotPresent
          command: [/usr/local/bin/sorsa, run]
          # Variables, not arguments, so that sorsa doctor in this container has the same settings.
          env:
            - {name: SORSA_DATA_DIR, value: /var/lib/sorsa}
            - {name: SORSA_LISTEN, value: ":8080"}
            - {name: SORSA_LOG_FORMAT, value: json}
            - {name: SORSA_TOKEN_FILE, value: /etc/sorsa/token}
            # Collect harder near the limit below, in a change to thousands of services at once.
            - {name: GOMEMLIMIT, value: 400MiB}
          envFrom:
            - configMapRef: {name: sorsa}
          ports:
            - {name: http, containerPort: 8080}
          # Not /healthz, which fails on a full disk: restarts would hide the status that says so.
          startupProbe:
            httpGet: {path: /livez, port: http}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /livez, port: http}
            periodSeconds: 20
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
          resources:
            requests: {cpu: 50m, memory: 128Mi}
            limits: {cpu: "2", memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /var/lib/sorsa}
            - {name: credentials, mountPath: /etc/sorsa, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: data
          persistentVolumeClaim: {claimName: sorsa}
        # Files, not variables, so that a rotated credential needs no restart.
        - name: credentials
          secret: {secretName: sorsa, defaultMode: 0440}
        - name: tmp
          emptyDir: {sizeLimit: 256Mi}
