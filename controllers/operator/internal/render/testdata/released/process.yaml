metadata:
  annotations:
    ankka.thinkmorestupidless.com/restarts: "0"
    sorsa/template: d1c7fd682298a5b8
  labels:
    ankka.thinkmorestupidless.com/formation: bootstrap
    ankka.thinkmorestupidless.com/project: shop
    ankka.thinkmorestupidless.com/service: cart
    app.kubernetes.io/managed-by: ankka
    app.kubernetes.io/name: cart
spec:
  containers:
  - env:
    - name: ANTHROPIC_API_KEY
      valueFrom:
        secretKeyRef:
          key: a
          name: s
    - name: ANKKA_HTTP_PORT
      value: "9000"
    - name: ANKKA_CLUSTER_MODE
      value: kubernetes
    - name: POD_IP
      valueFrom:
        fieldRef:
          apiVersion: v1
          fieldPath: status.podIP
    - name: ANKKA_CLUSTER_SERVICE
      value: cart
    - name: ANKKA_CLUSTER_POD_SELECTOR
      value: ankka.thinkmorestupidless.com/formation=bootstrap,ankka.thinkmorestupidless.com/project=shop,ankka.thinkmorestupidless.com/service=cart,app.kubernetes.io/managed-by=ankka,app.kubernetes.io/name=cart
    - name: ANKKA_CLUSTER_CONTACT_POINTS
      value: "1"
    - name: ANKKA_PROCESS_ADDRESS
      value: 127.0.0.1:9010
    - name: ANKKA_SIDECAR_PORT
      value: "9011"
    envFrom:
    - secretRef:
        name: cart-db
    image: sidecar:1
    imagePullPolicy: IfNotPresent
    lifecycle:
      preStop:
        sleep:
          seconds: 5
    name: cart
    ports:
    - containerPort: 9000
      name: http
      protocol: TCP
    - containerPort: 7626
      name: management
      protocol: TCP
    - containerPort: 17355
      name: remoting
      protocol: TCP
    readinessProbe:
      failureThreshold: 3
      httpGet:
        path: /ready
        port: 7626
        scheme: HTTP
      periodSeconds: 5
      successThreshold: 1
      timeoutSeconds: 1
    resources:
      limits:
        cpu: 500m
        memory: 512Mi
      requests:
        cpu: 500m
        memory: 512Mi
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: File
  - env:
    - name: A
    - name: B
      valueFrom:
        secretKeyRef:
          key: k
          name: s
    - name: ANKKA_PROCESS_PORT
      value: "9010"
    - name: ANKKA_SIDECAR_ADDRESS
      value: 127.0.0.1:9011
    image: cart:1
    imagePullPolicy: IfNotPresent
    lifecycle:
      preStop:
        sleep:
          seconds: 5
    name: cart-app
    resources:
      limits:
        cpu: 250m
        memory: 256Mi
      requests:
        cpu: 250m
        memory: 256Mi
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: File
  dnsPolicy: ClusterFirst
  enableServiceLinks: false
  initContainers:
  - command:
    - /usr/local/bin/sorsa-operator
    - init-step
    - install
    - /.sorsa/runner
    image: sorsa:1
    imagePullPolicy: IfNotPresent
    name: sorsa-runner
    resources:
      limits:
        cpu: 500m
        memory: 512Mi
      requests:
        cpu: 500m
        memory: 512Mi
    securityContext:
      allowPrivilegeEscalation: false
      capabilities:
        drop:
        - ALL
      readOnlyRootFilesystem: true
      runAsNonRoot: true
      runAsUser: 65532
      seccompProfile:
        type: RuntimeDefault
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: File
    volumeMounts:
    - mountPath: /.sorsa
      name: sorsa-runner
  - args:
    - db
    - --run
    command:
    - /.sorsa/runner
    - init-step
    - run
    - --record=/.sorsa/migrate.failed
    - --retries=3
    - --timeout=30s
    - --redact=B
    - --
    env:
    - name: A
    - name: B
      valueFrom:
        secretKeyRef:
          key: k
          name: s
    - name: ANKKA_PROCESS_PORT
      value: "9010"
    - name: ANKKA_SIDECAR_ADDRESS
      value: 127.0.0.1:9011
    image: cart:1
    imagePullPolicy: IfNotPresent
    name: migrate
    resources:
      limits:
        cpu: 500m
        memory: 512Mi
      requests:
        cpu: 500m
        memory: 512Mi
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: File
    volumeMounts:
    - mountPath: /.sorsa
      name: sorsa-runner
  - args:
    - seed
    command:
    - /.sorsa/runner
    - init-step
    - run
    - --record=/.sorsa/cart-step-2.failed
    - --retries=0
    - --redact=B
    - --
    env:
    - name: A
    - name: B
      valueFrom:
        secretKeyRef:
          key: k
          name: s
    - name: ANKKA_PROCESS_PORT
      value: "9010"
    - name: ANKKA_SIDECAR_ADDRESS
      value: 127.0.0.1:9011
    image: cart:1
    imagePullPolicy: IfNotPresent
    name: cart-step-2
    resources:
      limits:
        cpu: 500m
        memory: 512Mi
      requests:
        cpu: 500m
        memory: 512Mi
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: File
    volumeMounts:
    - mountPath: /.sorsa
      name: sorsa-runner
  restartPolicy: Always
  schedulerName: default-scheduler
  securityContext: {}
  serviceAccount: cart
  serviceAccountName: cart
  terminationGracePeriodSeconds: 30
  volumes:
  - emptyDir: {}
    name: sorsa-runner
