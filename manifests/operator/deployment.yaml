apiVersion: apps/v1
kind: Deployment
metadata:
  name: sorsa-operator
  namespace: sorsa-system
  labels:
    app.kubernetes.io/name: sorsa-operator
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: sorsa-operator
  template:
    metadata:
      labels:
        app.kubernetes.io/name: sorsa-operator
    spec:
      serviceAccountName: sorsa-operator
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: sorsa-operator
          image: sorsa
          imagePullPolicy: IfNotPresent
          command: [/usr/local/bin/sorsa-operator]
          args:
            - --listen=:8080
            - --log-format=json
            # The same as the control plane's. A resource in any other namespace is not run.
            - --namespace-prefix=ankka
            # The old and the new pod overlap during an upgrade.
            - --leader-elect
          env:
            # Services' init steps run under a copy of this program, from this pod's image.
            - name: SORSA_POD_NAME
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
          ports:
            - {name: http, containerPort: 8080}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 20
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
          resources:
            requests: {cpu: 50m, memory: 128Mi}
            limits: {cpu: "1", memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            # The default --age-key-file is keys.txt in here.
            - {name: age-keys, mountPath: /etc/sorsa/age, readOnly: true}
      volumes:
        - name: age-keys
          secret: {secretName: sorsa-age-keys, optional: true, defaultMode: 0440}
