metadata:
  annotations:
    ankka.thinkmorestupidless.com/restarts: "0"
    sorsa/template: d477032d40bb235a
  labels:
    ankka.thinkmorestupidless.com/formation: bootstrap
    ankka.thinkmorestupidless.com/project: shop
    ankka.thinkmorestupidless.com/service: cart
    app.kubernetes.io/managed-by: ankka
    app.kubernetes.io/name: cart
spec:
  containers:
  - env:
    - name: PORT
      value: "3000"
    image: cart:1
    imagePullPolicy: IfNotPresent
    lifecycle:
      preStop:
        sleep:
          seconds: 5
    name: cart
    ports:
    - containerPort: 3000
      name: http
      protocol: TCP
    readinessProbe:
      failureThreshold: 3
      periodSeconds: 5
      successThreshold: 1
      tcpSocket:
        port: 3000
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
    - --
    env:
    - name: PORT
      value: "3000"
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
    - --
    env:
    - name: PORT
      value: "3000"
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
