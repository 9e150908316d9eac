metadata:
  annotations:
    ankka.thinkmorestupidless.com/restarts: "0"
    sorsa/template: 087aaeaf84a433f7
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
      value: "8080"
    image: cart:1
    imagePullPolicy: IfNotPresent
    lifecycle:
      preStop:
        sleep:
          seconds: 5
    name: cart
    ports:
    - containerPort: 8080
      name: http
      protocol: TCP
    readinessProbe:
      failureThreshold: 3
      httpGet:
        path: /up
        port: 8080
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
  dnsPolicy: ClusterFirst
  enableServiceLinks: false
  restartPolicy: Always
  schedulerName: default-scheduler
  securityContext: {}
  serviceAccount: cart
  serviceAccountName: cart
  terminationGracePeriodSeconds: 30
