metadata:
  annotations:
    ankka.thinkmorestupidless.com/restarts: "2"
    note: b
    sorsa/template: cced58fd895d9cc5
  labels:
    ankka.thinkmorestupidless.com/formation: bootstrap
    ankka.thinkmorestupidless.com/project: shop
    ankka.thinkmorestupidless.com/service: cart
    app.kubernetes.io/managed-by: ankka
    app.kubernetes.io/name: cart
    team: a
spec:
  containers:
  - env:
    - name: A
    - name: B
      valueFrom:
        secretKeyRef:
          key: k
          name: s
    - name: ANTHROPIC_API_KEY
      valueFrom:
        secretKeyRef:
          key: a
          name: s
    - name: ANKKA_HTTP_PORT
      value: "9000"
    - name: ANKKA_GRPC_PORT
      value: "9090"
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
      value: "2"
    envFrom:
    - secretRef:
        name: cart-db
    image: cart:1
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
    - containerPort: 9090
      name: grpc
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
        cpu: "1"
        memory: 1Gi
      requests:
        cpu: "1"
        memory: 1Gi
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: File
  dnsPolicy: ClusterFirst
  enableServiceLinks: false
  imagePullSecrets:
  - name: registry
  restartPolicy: Always
  schedulerName: default-scheduler
  securityContext: {}
  serviceAccount: cart
  serviceAccountName: cart
  terminationGracePeriodSeconds: 30
