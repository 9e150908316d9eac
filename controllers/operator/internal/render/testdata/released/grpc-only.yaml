metadata:
  annotations:
    ankka.thinkmorestupidless.com/restarts: "0"
    sorsa/template: db3244ca103760b2
  labels:
    ankka.thinkmorestupidless.com/formation: bootstrap
    ankka.thinkmorestupidless.com/project: shop
    ankka.thinkmorestupidless.com/service: cart
    app.kubernetes.io/managed-by: ankka
    app.kubernetes.io/name: cart
spec:
  containers:
  - env:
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
      value: "1"
    image: cart:1
    imagePullPolicy: IfNotPresent
    lifecycle:
      preStop:
        sleep:
          seconds: 5
    name: cart
    ports:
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
      periodSeconds: 5
      successThreshold: 1
      tcpSocket:
        port: 9090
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
  restartPolicy: Always
  schedulerName: default-scheduler
  securityContext: {}
  serviceAccount: cart
  serviceAccountName: cart
  terminationGracePeriodSeconds: 30
