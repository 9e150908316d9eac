apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: ankkaservices.ankka.thinkmorestupidless.com
spec:
  group: ankka.thinkmorestupidless.com
  names:
    kind: AnkkaService
    listKind: AnkkaServiceList
    plural: ankkaservices
    shortNames:
    - asvc
    singular: ankkaservice
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.lifecycle
      name: Status
      type: string
    - jsonPath: .status.readyInstances
      name: Ready
      type: integer
    - jsonPath: .status.desiredInstances
      name: Desired
      type: integer
    - jsonPath: .spec.generation
      name: Gen
      type: integer
    - jsonPath: .spec.image
      name: Image
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.route
      name: Route
      priority: 1
      type: string
    - jsonPath: .status.canary.state
      name: Canary
      priority: 1
      type: string
    - jsonPath: .status.database.phase
      name: Database
      priority: 1
      type: string
    - jsonPath: .status.detail
      name: Detail
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: 'AnkkaService is one service of one project: what should run,
          and what does.'
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: Spec is what should run. A field is a pointer where its absence
              differs from its zero.
            properties:
              annotations:
                additionalProperties:
                  type: string
                description: Annotations are put on the service's Deployment and pods.
                type: object
              args:
                description: Arguments, in place of the image's own. Here and in command,
                  $(NAME) cites a variable.
                items:
                  type: string
                type: array
              autoscaling:
                description: Autoscaling bounds the number of instances.
                properties:
                  maxInstances:
                    description: MaxInstances is the highest count that scaling may
                      choose. Absent means 10.
                    type: integer
                  minInstances:
                    description: MinInstances is the fixed count, or with scaling
                      the lowest. Absent means 1.
                    type: integer
                  targetCpuPercent:
                    description: TargetCPUPercent is recorded but has no effect. Use
                      scaling.cpuPercent.
                    type: integer
                type: object
              buckets:
                description: Buckets are the service's named buckets.
                items:
                  description: Bucket is a named bucket, provisioned unless it is
                    supplied.
                  properties:
                    exposure:
                      enum:
                      - private
                      - signed
                      - public
                      type: string
                    name:
                      type: string
                    origins:
                      description: Origins are the browser origins that a signed bucket
                        admits.
                      items:
                        type: string
                      type: array
                    supplied:
                      description: SuppliedBucket locates a bucket that is managed
                        elsewhere.
                      properties:
                        bucket:
                          type: string
                        credential:
                          description: Credential names the Secret that holds the
                            key.
                          type: string
                        endpoint:
                          type: string
                        region:
                          type: string
                      type: object
                  required:
                  - name
                  type: object
                type: array
              callers:
                description: Callers lists the services that may call a web-hosted
                  service.
                items:
                  type: string
                type: array
              canary:
                description: Canary runs a second version beside this one.
                properties:
                  commit:
                    description: Commit is the commit that asked for the version.
                      The operator does not read it.
                    type: string
                  digest:
                    description: Digest names the canary's version. The operator only
                      repeats it in the status.
                    type: string
                  spec:
                    description: |-
                      Spec is the spec that the service will have if the canary is promoted. Its projectId,
                      serviceName, paused, exposed and customHostnames are ignored in favour of the stable's.
                    properties:
                      annotations:
                        additionalProperties:
                          type: string
                        type: object
                      args:
                        items:
                          type: string
                        type: array
                      autoscaling:
                        properties:
                          maxInstances:
                            type: integer
                          minInstances:
                            type: integer
                          targetCpuPercent:
                            type: integer
                        type: object
                      buckets:
                        items:
                          properties:
                            exposure:
                              enum:
                              - private
                              - signed
                              - public
                              type: string
                            name:
                              type: string
                            origins:
                              items:
                                type: string
                              type: array
                            supplied:
                              properties:
                                bucket:
                                  type: string
                                credential:
                                  type: string
                                endpoint:
                                  type: string
                                region:
                                  type: string
                              type: object
                          required:
                          - name
                          type: object
                        type: array
                      callers:
                        items:
                          type: string
                        type: array
                      command:
                        items:
                          type: string
                        type: array
                      cpuMillis:
                        type: integer
                      customHostnames:
                        items:
                          type: string
                        type: array
                      database:
                        enum:
                        - platform
                        - supplied
                        - none
                        type: string
                      databaseCluster:
                        type: string
                      env:
                        items:
                          properties:
                            name:
                              type: string
                            sealed:
                              type: string
                            secretKey:
                              type: string
                            secretName:
                              type: string
                            value:
                              type: string
                          required:
                          - name
                          type: object
                        type: array
                      envFrom:
                        items:
                          properties:
                            configMap:
                              type: string
                            prefix:
                              type: string
                            secret:
                              type: string
                          type: object
                        type: array
                      exposeObjectStorage:
                        type: boolean
                      exposed:
                        type: boolean
                      files:
                        additionalProperties:
                          properties:
                            binary:
                              type: string
                            content:
                              type: string
                            executable:
                              type: boolean
                            key:
                              type: string
                            scratch:
                              type: boolean
                            sealed:
                              type: string
                            secret:
                              type: string
                          type: object
                        type: object
                      generation:
                        format: int64
                        type: integer
                      grpcPort:
                        maximum: 65535
                        minimum: 1
                        type: integer
                      hosting:
                        enum:
                        - embedded
                        - process
                        - wasm
                        - web
                        - container
                        type: string
                      image:
                        type: string
                      imagePullSecret:
                        type: string
                      init:
                        items:
                          properties:
                            command:
                              items:
                                type: string
                              minItems: 1
                              type: array
                            image:
                              type: string
                            name:
                              type: string
                            once:
                              type: boolean
                            retries:
                              minimum: 0
                              type: integer
                            timeout:
                              pattern: ^(0|(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h))+)$
                              type: string
                          required:
                          - command
                          - name
                          type: object
                        type: array
                      instanceType:
                        type: string
                      labels:
                        additionalProperties:
                          type: string
                        type: object
                      liveness:
                        properties:
                          command:
                            items:
                              type: string
                            type: array
                          failureThreshold:
                            minimum: 1
                            type: integer
                          grpc:
                            type: boolean
                          grpcService:
                            type: string
                          headers:
                            additionalProperties:
                              type: string
                            type: object
                          https:
                            type: boolean
                          initialDelay:
                            pattern: ^(0|(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h))+)$
                            type: string
                          path:
                            type: string
                          period:
                            pattern: ^(0|(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h))+)$
                            type: string
                          port:
                            maximum: 65535
                            minimum: 1
                            type: integer
                          successThreshold:
                            minimum: 1
                            type: integer
                          timeout:
                            pattern: ^(0|(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h))+)$
                            type: string
                        type: object
                      memoryMiB:
                        type: integer
                      mounts:
                        items:
                          properties:
                            path:
                              type: string
                            service:
                              type: string
                          required:
                          - path
                          - service
                          type: object
                        type: array
                      objectStorageCredential:
                        type: boolean
                      objectStorageMove:
                        properties:
                          generation:
                            type: integer
                          writePauseBound:
                            type: string
                        type: object
                      objectStorageOrigins:
                        items:
                          type: string
                        type: array
                      objectStorageSettingsGeneration:
                        type: integer
                      objectStorageVersionAgeDays:
                        minimum: 1
                        type: integer
                      paused:
                        type: boolean
                      pod:
                        type: object
                        x-kubernetes-map-type: atomic
                        x-kubernetes-preserve-unknown-fields: true
                      port:
                        maximum: 65535
                        minimum: 1
                        type: integer
                      ports:
                        items:
                          properties:
                            name:
                              type: string
                            port:
                              maximum: 65535
                              minimum: 1
                              type: integer
                            protocol:
                              enum:
                              - http
                              - grpc
                              - tcp
                              - udp
                              type: string
                            targetPort:
                              maximum: 65535
                              minimum: 1
                              type: integer
                          required:
                          - name
                          - port
                          type: object
                        type: array
                      processCpuMillis:
                        type: integer
                      processMemoryMiB:
                        type: integer
                      processPort:
                        maximum: 65535
                        minimum: 1
                        type: integer
                      progressDeadlineSeconds:
                        type: integer
                      projectId:
                        type: string
                      provisionBroker:
                        type: boolean
                      provisionDatabase:
                        type: boolean
                      provisionObjectStorage:
                        type: boolean
                      readiness:
                        properties:
                          command:
                            items:
                              type: string
                            type: array
                          failureThreshold:
                            minimum: 1
                            type: integer
                          grpc:
                            type: boolean
                          grpcService:
                            type: string
                          headers:
                            additionalProperties:
                              type: string
                            type: object
                          https:
                            type: boolean
                          initialDelay:
                            pattern: ^(0|(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h))+)$
                            type: string
                          path:
                            type: string
                          period:
                            pattern: ^(0|(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h))+)$
                            type: string
                          port:
                            maximum: 65535
                            minimum: 1
                            type: integer
                          successThreshold:
                            minimum: 1
                            type: integer
                          timeout:
                            pattern: ^(0|(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h))+)$
                            type: string
                        type: object
                      resources:
                        properties:
                          limits:
                            additionalProperties:
                              type: string
                            type: object
                          requests:
                            additionalProperties:
                              type: string
                            type: object
                        type: object
                      restarts:
                        minimum: 0
                        type: integer
                      rollout:
                        properties:
                          failureThreshold:
                            minimum: 1
                            type: integer
                          maxExtra:
                            minimum: 0
                            type: integer
                          maxUnavailable:
                            minimum: 0
                            type: integer
                        type: object
                      scaling:
                        properties:
                          cpuPercent:
                            minimum: 1
                            type: integer
                          memoryPercent:
                            minimum: 1
                            type: integer
                          metrics:
                            items:
                              properties:
                                name:
                                  type: string
                                selector:
                                  additionalProperties:
                                    type: string
                                  type: object
                                target:
                                  exclusiveMinimum: true
                                  minimum: 0
                                  type: number
                              required:
                              - name
                              - target
                              type: object
                            type: array
                          queues:
                            items:
                              properties:
                                name:
                                  type: string
                                perInstance:
                                  minimum: 1
                                  type: integer
                                selector:
                                  additionalProperties:
                                    type: string
                                  type: object
                              required:
                              - name
                              - perInstance
                              type: object
                            type: array
                          schedules:
                            items:
                              properties:
                                days:
                                  type: string
                                from:
                                  type: string
                                minimum:
                                  minimum: 1
                                  type: integer
                                timezone:
                                  type: string
                                to:
                                  type: string
                              required:
                              - from
                              - minimum
                              - to
                              type: object
                            type: array
                          stabilization:
                            properties:
                              down:
                                pattern: ^(0|(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h))+)$
                                type: string
                              up:
                                pattern: ^(0|(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h))+)$
                                type: string
                            type: object
                        type: object
                      schedule:
                        properties:
                          cron:
                            type: string
                          retries:
                            minimum: 0
                            type: integer
                          timeout:
                            pattern: ^(0|(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h))+)$
                            type: string
                          timezone:
                            type: string
                        required:
                        - cron
                        type: object
                      security:
                        properties:
                          capabilities:
                            items:
                              type: string
                            type: array
                          readOnly:
                            type: boolean
                          restricted:
                            type: boolean
                          user:
                            minimum: 0
                            type: integer
                        type: object
                      serviceAccount:
                        properties:
                          annotations:
                            additionalProperties:
                              type: string
                            type: object
                        type: object
                      serviceName:
                        type: string
                      startup:
                        properties:
                          command:
                            items:
                              type: string
                            type: array
                          failureThreshold:
                            minimum: 1
                            type: integer
                          grpc:
                            type: boolean
                          grpcService:
                            type: string
                          headers:
                            additionalProperties:
                              type: string
                            type: object
                          https:
                            type: boolean
                          initialDelay:
                            pattern: ^(0|(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h))+)$
                            type: string
                          path:
                            type: string
                          period:
                            pattern: ^(0|(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h))+)$
                            type: string
                          port:
                            maximum: 65535
                            minimum: 1
                            type: integer
                          successThreshold:
                            minimum: 1
                            type: integer
                          timeout:
                            pattern: ^(0|(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h))+)$
                            type: string
                        type: object
                      stopTimeout:
                        pattern: ^(0|(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h))+)$
                        type: string
                      storageCredentialGeneration:
                        type: integer
                    required:
                    - generation
                    - image
                    - projectId
                    - serviceName
                    type: object
                  until:
                    description: |-
                      Until is when the operator stops the canary unless this time is moved on, so that it does
                      not go on serving while nobody judges it. Absent means never.
                    format: date-time
                    type: string
                  weight:
                    description: Weight is the percentage of requests that the canary
                      should get.
                    maximum: 100
                    minimum: 1
                    type: integer
                required:
                - digest
                - spec
                - weight
                type: object
              command:
                description: The program to run and its first arguments, in place
                  of the image's entrypoint. No shell is involved.
                items:
                  type: string
                type: array
              cpuMillis:
                description: CPUMillis is both the request and the limit of an instance,
                  in millicores.
                type: integer
              customHostnames:
                description: CustomHostnames are further hostnames of an exposed service.
                items:
                  type: string
                type: array
              database:
                description: Database says who provides the database, if anyone does.
                enum:
                - platform
                - supplied
                - none
                type: string
              databaseCluster:
                description: DatabaseCluster names a database cluster to use in place
                  of the project's own.
                type: string
              env:
                description: Env holds the workload's variables, in order.
                items:
                  description: EnvVar is a variable, with a value, a sealed value,
                    or the key of a Secret that holds one.
                  properties:
                    name:
                      type: string
                    sealed:
                      description: Sealed is the value, sealed with age for the operator.
                      type: string
                    secretKey:
                      type: string
                    secretName:
                      type: string
                    value:
                      description: Value may be empty, which is not the same as having
                        none.
                      type: string
                  required:
                  - name
                  type: object
                type: array
              envFrom:
                description: Secrets or ConfigMaps whose keys all become variables.
                  env wins over them.
                items:
                  description: EnvSource gives a variable for each key of a Secret
                    or of a ConfigMap.
                  properties:
                    configMap:
                      description: In place of secret, the name of a ConfigMap that
                        is managed elsewhere.
                      type: string
                    prefix:
                      description: Text to put before each name.
                      type: string
                    secret:
                      description: The Secret's name.
                      type: string
                  type: object
                type: array
              exposeObjectStorage:
                description: ExposeObjectStorage lets the internet reach that bucket
                  with signed URLs.
                type: boolean
              exposed:
                description: Exposed routes the service's hostname to it through the
                  gateway.
                type: boolean
              files:
                additionalProperties:
                  description: File is what is mounted at one path. It has one of
                    Content, Binary, Sealed, Secret and Scratch.
                  properties:
                    binary:
                      description: The file's bytes, in base64.
                      type: string
                    content:
                      description: The file's text.
                      type: string
                    executable:
                      description: 'With from, content or binary: whether the file
                        can be run.'
                      type: boolean
                    key:
                      description: 'With secret: the one key to mount, as a file.'
                      type: string
                    scratch:
                      description: An empty, writable folder that lasts as long as
                        the pod.
                      type: boolean
                    sealed:
                      description: The file's content, sealed with age for the operator.
                      type: string
                    secret:
                      description: A Secret to mount as a folder, with a file for
                        each key.
                      type: string
                  type: object
                description: Files and folders to mount, by path. Layers merge them
                  by path.
                type: object
              generation:
                description: |-
                  Generation is the control plane's count of deployments and restarts. It is not
                  metadata.generation, and raising it alone replaces no pod.
                format: int64
                type: integer
              grpcPort:
                description: GRPCPort is where the service answers gRPC. Absent means
                  that it serves none.
                maximum: 65535
                minimum: 1
                type: integer
              hosting:
                default: embedded
                description: Hosting says what kind of program the image holds.
                enum:
                - embedded
                - process
                - wasm
                - web
                - container
                type: string
              image:
                description: Image is the container image to run.
                type: string
              imagePullSecret:
                description: The Secret that holds the registry's credentials.
                type: string
              init:
                description: Init lists commands that run in order before the workload.
                items:
                  description: InitStep is a command that must succeed before the
                    workload starts.
                  properties:
                    command:
                      description: The program and its arguments. No shell is involved.
                      items:
                        type: string
                      minItems: 1
                      type: array
                    image:
                      description: The image to run the step in, if it is not the
                        service's.
                      type: string
                    name:
                      description: The step's name in status.
                      type: string
                    once:
                      description: Runs the step as one Job for each new version,
                        before any of its pods, and not in every pod.
                      type: boolean
                    retries:
                      description: How many further attempts follow a failed one.
                      minimum: 0
                      type: integer
                    timeout:
                      description: How long one attempt may take. Without it, only
                        the rollout's deadline limits the step.
                      pattern: ^(0|(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h))+)$
                      type: string
                  required:
                  - command
                  - name
                  type: object
                type: array
              instanceType:
                description: InstanceType is the name of the size, for people. Only
                  the numbers are used.
                type: string
              labels:
                additionalProperties:
                  type: string
                description: Labels are put on the service's objects and pods.
                type: object
              liveness:
                description: Restarts a container that fails it.
                properties:
                  command:
                    description: A program to run in the container, and its arguments.
                    items:
                      type: string
                    type: array
                  failureThreshold:
                    description: How many checks in a row must fail. Without it, 3.
                    minimum: 1
                    type: integer
                  grpc:
                    description: Whether to call the gRPC health service.
                    type: boolean
                  grpcService:
                    description: The service to name in that call.
                    type: string
                  headers:
                    additionalProperties:
                      type: string
                    description: Headers of the GET.
                    type: object
                  https:
                    description: Whether the GET uses TLS. The certificate is not
                      checked.
                    type: boolean
                  initialDelay:
                    description: How long after the start the first check is made.
                    pattern: ^(0|(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h))+)$
                    type: string
                  path:
                    description: The path to GET. With no path, grpc or command, the
                      probe opens a TCP connection.
                    type: string
                  period:
                    description: The time between checks. Without it 10s, or 5s for
                      the readiness of ankka's hostings.
                    pattern: ^(0|(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h))+)$
                    type: string
                  port:
                    description: The container's port to probe. Without it, the port
                      that the image serves on.
                    maximum: 65535
                    minimum: 1
                    type: integer
                  successThreshold:
                    description: How many checks in a row must pass. Without it, 1;
                      only readiness may have more.
                    minimum: 1
                    type: integer
                  timeout:
                    description: How long one check may take. Without it, 1s.
                    pattern: ^(0|(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h))+)$
                    type: string
                type: object
              memoryMiB:
                description: MemoryMiB is both the request and the limit of an instance.
                type: integer
              mounts:
                description: Mounts hand paths of a web-hosted service to other services
                  of its project.
                items:
                  description: Mount hands the requests under a path to another service.
                  properties:
                    path:
                      type: string
                    service:
                      type: string
                  required:
                  - path
                  - service
                  type: object
                type: array
              objectStorageCredential:
                description: ObjectStorageCredential asks for a key to the bucket.
                  Absent means true.
                type: boolean
              objectStorageMove:
                description: ObjectStorageMove asks for the bucket to be moved to
                  another store.
                properties:
                  generation:
                    type: integer
                  writePauseBound:
                    type: string
                type: object
              objectStorageOrigins:
                description: ObjectStorageOrigins are the browser origins that the
                  bucket admits.
                items:
                  type: string
                type: array
              objectStorageSettingsGeneration:
                description: ObjectStorageSettingsGeneration counts requests to set
                  the bucket up again.
                type: integer
              objectStorageVersionAgeDays:
                description: ObjectStorageVersionAgeDays is how long replaced versions
                  of an object are kept.
                minimum: 1
                type: integer
              paused:
                description: Paused keeps the service's objects but runs no instance.
                type: boolean
              pod:
                description: A strategic merge patch of the pod template, for what
                  no other field says. It cannot change the selector's labels or the
                  account.
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-preserve-unknown-fields: true
              port:
                description: Port is where the service answers HTTP. Absent means
                  that it serves none.
                maximum: 65535
                minimum: 1
                type: integer
              ports:
                description: The ports of a container service, in place of port.
                items:
                  description: Port is one port of a container service.
                  properties:
                    name:
                      description: The port's name in the Service.
                      type: string
                    port:
                      description: The port that callers use.
                      maximum: 65535
                      minimum: 1
                      type: integer
                    protocol:
                      description: What the port speaks. An exposed service is routed
                        to its first http port and its first grpc port. Absent means
                        http.
                      enum:
                      - http
                      - grpc
                      - tcp
                      - udp
                      type: string
                    targetPort:
                      description: The port that the program listens on, if it is
                        another.
                      maximum: 65535
                      minimum: 1
                      type: integer
                  required:
                  - name
                  - port
                  type: object
                type: array
              processCpuMillis:
                description: ProcessCPUMillis sizes the container that runs beside
                  a sidecar.
                type: integer
              processMemoryMiB:
                description: ProcessMemoryMiB sizes the container that runs beside
                  a sidecar.
                type: integer
              processPort:
                description: ProcessPort is where a web-hosted program listens. It
                  is told so in PORT.
                maximum: 65535
                minimum: 1
                type: integer
              progressDeadlineSeconds:
                description: ProgressDeadlineSeconds is how long a rollout may make
                  no progress. Absent means 600.
                type: integer
              projectId:
                description: ProjectID names the project that the service belongs
                  to.
                type: string
              provisionBroker:
                description: |-
                  ProvisionBroker asks for an account on the installation's broker, if it has one.
                  Absent means true.
                type: boolean
              provisionDatabase:
                description: ProvisionDatabase asks for a database in the project's
                  cluster. Absent means true.
                type: boolean
              provisionObjectStorage:
                description: ProvisionObjectStorage asks for a bucket.
                type: boolean
              readiness:
                description: Says whether an instance can take requests. Without it,
                  ankka's own probe; for a container service with a port, TCP.
                properties:
                  command:
                    description: A program to run in the container, and its arguments.
                    items:
                      type: string
                    type: array
                  failureThreshold:
                    description: How many checks in a row must fail. Without it, 3.
                    minimum: 1
                    type: integer
                  grpc:
                    description: Whether to call the gRPC health service.
                    type: boolean
                  grpcService:
                    description: The service to name in that call.
                    type: string
                  headers:
                    additionalProperties:
                      type: string
                    description: Headers of the GET.
                    type: object
                  https:
                    description: Whether the GET uses TLS. The certificate is not
                      checked.
                    type: boolean
                  initialDelay:
                    description: How long after the start the first check is made.
                    pattern: ^(0|(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h))+)$
                    type: string
                  path:
                    description: The path to GET. With no path, grpc or command, the
                      probe opens a TCP connection.
                    type: string
                  period:
                    description: The time between checks. Without it 10s, or 5s for
                      the readiness of ankka's hostings.
                    pattern: ^(0|(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h))+)$
                    type: string
                  port:
                    description: The container's port to probe. Without it, the port
                      that the image serves on.
                    maximum: 65535
                    minimum: 1
                    type: integer
                  successThreshold:
                    description: How many checks in a row must pass. Without it, 1;
                      only readiness may have more.
                    minimum: 1
                    type: integer
                  timeout:
                    description: How long one check may take. Without it, 1s.
                    pattern: ^(0|(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h))+)$
                    type: string
                type: object
              resources:
                description: Resources sizes an instance, in place of cpuMillis and
                  memoryMiB.
                properties:
                  limits:
                    additionalProperties:
                      description: Quantity is an amount as Kubernetes writes it,
                        such as 100m or 64Mi.
                      type: string
                    description: 'The most that an instance may use, such as memory:
                      128Mi.'
                    type: object
                  requests:
                    additionalProperties:
                      description: Quantity is an amount as Kubernetes writes it,
                        such as 100m or 64Mi.
                      type: string
                    description: 'What an instance is guaranteed, such as cpu: 100m.
                      With limits, it takes the place of instanceType.'
                    type: object
                type: object
              restarts:
                description: Restarts counts requests to restart. Any change replaces
                  the pods.
                minimum: 0
                type: integer
              rollout:
                description: Rollout paces the replacement of instances.
                properties:
                  failureThreshold:
                    description: FailureThreshold is how many failures of new instances
                      fail the rollout. Absent means 3.
                    minimum: 1
                    type: integer
                  maxExtra:
                    description: MaxExtra is how many may run beyond the wanted number.
                      Absent means 1.
                    minimum: 0
                    type: integer
                  maxUnavailable:
                    description: MaxUnavailable is how many instances may be missing
                      meanwhile. Absent means 0.
                    minimum: 0
                    type: integer
                type: object
              scaling:
                description: What moves the number of instances between minInstances
                  and maxInstances. The signal that asks for most wins.
                properties:
                  cpuPercent:
                    description: The average use of the requested CPU to aim for.
                    minimum: 1
                    type: integer
                  memoryPercent:
                    description: The average use of the requested memory to aim for.
                    minimum: 1
                    type: integer
                  metrics:
                    description: Metrics that each instance reports, from the custom
                      metrics API.
                    items:
                      description: Metric is a measure that each instance reports.
                      properties:
                        name:
                          description: The metric's name.
                          type: string
                        selector:
                          additionalProperties:
                            type: string
                          description: Labels that pick one series of the metric.
                          type: object
                        target:
                          description: The average per instance to aim for, above
                            0.
                          exclusiveMinimum: true
                          minimum: 0
                          type: number
                      required:
                      - name
                      - target
                      type: object
                    type: array
                  queues:
                    description: Backlogs that the instances share, from the external
                      metrics API.
                    items:
                      description: Queue is a backlog that the instances share.
                      properties:
                        name:
                          description: The name of the metric that gives the queue's
                            depth.
                          type: string
                        perInstance:
                          description: The depth that one instance can handle.
                          minimum: 1
                          type: integer
                        selector:
                          additionalProperties:
                            type: string
                          description: Labels that pick one series of the metric.
                          type: object
                      required:
                      - name
                      - perInstance
                      type: object
                    type: array
                  schedules:
                    description: Recurring windows in which the lowest number of instances
                      is raised.
                    items:
                      description: Schedule raises the lowest number of instances
                        during a recurring window.
                      properties:
                        days:
                          description: 'The days on which the window opens: daily,
                            weekdays, weekends, or days such as mon,wed-fri. Absent
                            means daily.'
                          type: string
                        from:
                          description: When the window opens, as HH:MM.
                          type: string
                        minimum:
                          description: The fewest instances in the window. maxInstances
                            caps it.
                          minimum: 1
                          type: integer
                        timezone:
                          description: An IANA time zone, such as Europe/Helsinki.
                            Absent means UTC.
                          type: string
                        to:
                          description: When it closes. A time that is not after from
                            is on the next day.
                          type: string
                      required:
                      - from
                      - minimum
                      - to
                      type: object
                    type: array
                  stabilization:
                    description: How long a signal must hold before it is followed;
                      at most 1h.
                    properties:
                      down:
                        description: Before removing instances. Absent means 5m.
                        pattern: ^(0|(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h))+)$
                        type: string
                      up:
                        description: Before adding instances. Absent means 1m.
                        pattern: ^(0|(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h))+)$
                        type: string
                    type: object
                type: object
              schedule:
                description: Runs a container service to completion at set times,
                  as a CronJob.
                properties:
                  cron:
                    description: When to run, as Kubernetes' CronJob takes it, such
                      as 0 3 * * *.
                    type: string
                  retries:
                    description: How many further pods follow a failed one in the
                      same run.
                    minimum: 0
                    type: integer
                  timeout:
                    description: How long one run may take, with its retries.
                    pattern: ^(0|(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h))+)$
                    type: string
                  timezone:
                    description: An IANA time zone, such as Europe/Helsinki. Absent
                      means UTC.
                    type: string
                required:
                - cron
                type: object
              security:
                description: What the containers may do.
                properties:
                  capabilities:
                    description: Linux capabilities to add, such as NET_BIND_SERVICE.
                    items:
                      type: string
                    type: array
                  readOnly:
                    description: Whether the root file system is read-only.
                    type: boolean
                  restricted:
                    description: Whether every container meets Pod Security's restricted
                      level.
                    type: boolean
                  user:
                    description: The user, group and fsGroup to run as.
                    minimum: 0
                    type: integer
                type: object
              serviceAccount:
                description: Additions to the service's own account.
                properties:
                  annotations:
                    additionalProperties:
                      type: string
                    description: Annotations, such as the one that gives a cloud role.
                    type: object
                type: object
              serviceName:
                description: ServiceName is the service's name within its project.
                type: string
              startup:
                description: Holds back the other probes until it passes, and restarts
                  a container that fails it.
                properties:
                  command:
                    description: A program to run in the container, and its arguments.
                    items:
                      type: string
                    type: array
                  failureThreshold:
                    description: How many checks in a row must fail. Without it, 3.
                    minimum: 1
                    type: integer
                  grpc:
                    description: Whether to call the gRPC health service.
                    type: boolean
                  grpcService:
                    description: The service to name in that call.
                    type: string
                  headers:
                    additionalProperties:
                      type: string
                    description: Headers of the GET.
                    type: object
                  https:
                    description: Whether the GET uses TLS. The certificate is not
                      checked.
                    type: boolean
                  initialDelay:
                    description: How long after the start the first check is made.
                    pattern: ^(0|(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h))+)$
                    type: string
                  path:
                    description: The path to GET. With no path, grpc or command, the
                      probe opens a TCP connection.
                    type: string
                  period:
                    description: The time between checks. Without it 10s, or 5s for
                      the readiness of ankka's hostings.
                    pattern: ^(0|(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h))+)$
                    type: string
                  port:
                    description: The container's port to probe. Without it, the port
                      that the image serves on.
                    maximum: 65535
                    minimum: 1
                    type: integer
                  successThreshold:
                    description: How many checks in a row must pass. Without it, 1;
                      only readiness may have more.
                    minimum: 1
                    type: integer
                  timeout:
                    description: How long one check may take. Without it, 1s.
                    pattern: ^(0|(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h))+)$
                    type: string
                type: object
              stopTimeout:
                description: How long an instance has to stop before it is killed.
                  Without it, 30s.
                pattern: ^(0|(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h))+)$
                type: string
              storageCredentialGeneration:
                description: StorageCredentialGeneration counts requests for a new
                  key to the bucket.
                type: integer
            required:
            - generation
            - image
            - projectId
            - serviceName
            type: object
          status:
            default:
              observedGeneration: -1
            description: |-
              Status is the operator's report. Until the first one, observedGeneration is -1,
              so that tools which follow the kstatus convention see a resource in progress.
            properties:
              broker:
                description: Broker is reported only by ankka's operator.
                properties:
                  detail:
                    type: string
                  phase:
                    description: Phase is how far the provisioning of a database,
                      a broker account or a bucket has come.
                    enum:
                    - Supplied
                    - Waiting
                    - Provisioned
                    - Recovered
                    - Failed
                    type: string
                  recovered:
                    type: boolean
                type: object
              canary:
                description: Canary is present while the spec has a canary, and until
                  all that ran it is deleted.
                properties:
                  backends:
                    description: Backends is present while the service's route splits
                      requests.
                    properties:
                      canary:
                        type: string
                      ports:
                        description: Ports are the ports of both that the route uses.
                        items:
                          type: integer
                        type: array
                      stable:
                        type: string
                    required:
                    - canary
                    - stable
                    type: object
                  desiredInstances:
                    type: integer
                  detail:
                    description: Detail tells a person why the canary is not serving.
                    type: string
                  digest:
                    description: Digest and Generation are those of the canary that
                      the report describes.
                    type: string
                  generation:
                    format: int64
                    type: integer
                  pods:
                    description: Pods are the canary's pods, and StablePods the stable's,
                      oldest first.
                    items:
                      description: PodStatus names a pod, as the label pod does in
                        Prometheus.
                      properties:
                        name:
                          type: string
                        readySince:
                          description: ReadySince is absent while the pod is not ready.
                          format: date-time
                          type: string
                      required:
                      - name
                      type: object
                    type: array
                  readyInstances:
                    type: integer
                  rollout:
                    description: Rollout is the operator's memory of pods that have
                      yet to become ready.
                    properties:
                      complete:
                        description: Complete means that every instance has been ready
                          with this template.
                        type: boolean
                      startedAt:
                        description: StartedAt is when the operator began on this
                          template, or on this generation of it.
                        format: date-time
                        type: string
                      stuckSince:
                        description: StuckSince is when a new pod was first seen unable
                          to start a container, while one still is.
                        format: date-time
                        type: string
                      template:
                        description: Template identifies the pod template, as the
                          pods' annotation sorsa/template does.
                        type: string
                    required:
                    - startedAt
                    - template
                    type: object
                  stablePods:
                    items:
                      description: PodStatus names a pod, as the label pod does in
                        Prometheus.
                      properties:
                        name:
                          type: string
                        readySince:
                          description: ReadySince is absent while the pod is not ready.
                          format: date-time
                          type: string
                      required:
                      - name
                      type: object
                    type: array
                  state:
                    description: CanaryState is how far a canary has come.
                    enum:
                    - Pending
                    - Serving
                    - Failed
                    - Impossible
                    - Promoting
                    - Removing
                    type: string
                  weight:
                    description: |-
                      Weight is the percentage of requests that the canary gets now: the route's weight if there
                      are backends, or else its share of the ready pods.
                    type: integer
                  withdrawnAt:
                    description: WithdrawnAt is when the operator took the requests
                      from pods that it has yet to delete.
                    format: date-time
                    type: string
                required:
                - state
                type: object
              conditions:
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              database:
                description: DatabaseStatus describes a service's database.
                properties:
                  cluster:
                    type: string
                  detail:
                    type: string
                  name:
                    type: string
                  phase:
                    description: Phase is how far the provisioning of a database,
                      a broker account or a bucket has come.
                    enum:
                    - Supplied
                    - Waiting
                    - Provisioned
                    - Recovered
                    - Failed
                    type: string
                  recovered:
                    description: Recovered means that an earlier service of this name
                      left the database behind.
                    type: boolean
                type: object
              desiredInstances:
                type: integer
              detail:
                description: Detail tells a person why the service is not ready.
                type: string
              generation:
                description: Generation is the spec.generation that the report describes.
                format: int64
                type: integer
              grants:
                description: Grants is reported only by ankka's operator.
                type: string
              hostnames:
                description: Hostnames says whether each custom hostname of an exposed
                  service is served.
                items:
                  description: HostnameStatus describes one custom hostname.
                  properties:
                    hostname:
                      type: string
                    reason:
                      type: string
                    state:
                      enum:
                      - pending
                      - serving
                      - rejected
                      type: string
                  type: object
                type: array
              init:
                description: Init shows how far the init steps of the wanted version
                  have come.
                items:
                  description: InitStepStatus describes one init step.
                  properties:
                    detail:
                      description: Detail says how a failed step ended, with its last
                        output.
                      type: string
                    name:
                      type: string
                    state:
                      description: StepState is how far an init step has come.
                      enum:
                      - pending
                      - running
                      - complete
                      - failed
                      type: string
                  required:
                  - name
                  - state
                  type: object
                type: array
              installationModels:
                description: InstallationModels is reported only by ankka's operator.
                properties:
                  detail:
                    type: string
                  models:
                    items:
                      description: ModelStatus identifies one served model.
                      properties:
                        digest:
                          type: string
                        name:
                          type: string
                      type: object
                    type: array
                  phase:
                    enum:
                    - Ready
                    - Waiting
                    - Failed
                    type: string
                type: object
              lastTransitionTime:
                description: LastTransitionTime is when the lifecycle last changed,
                  in RFC 3339 form.
                type: string
              lifecycle:
                description: Lifecycle sums the report up. It is absent until an operator
                  has reported.
                enum:
                - NotDeployed
                - UpdateInProgress
                - Ready
                - PartiallyReady
                - Unavailable
                - Paused
                - Failed
                type: string
              objectStorage:
                description: ObjectStorage is reported only by ankka's operator.
                properties:
                  bucket:
                    type: string
                  credentialGeneration:
                    type: integer
                  detail:
                    type: string
                  location:
                    type: string
                  move:
                    description: MoveStatus describes a bucket's move to another store.
                    properties:
                      copied:
                        type: integer
                      counted:
                        type: integer
                      detail:
                        type: string
                      failedObject:
                        type: string
                      generation:
                        type: integer
                      pauseBound:
                        type: string
                      pauseStartedAt:
                        type: string
                      startedAt:
                        type: string
                      state:
                        enum:
                        - Requested
                        - Copying
                        - Pausing
                        - Verifying
                        - Switched
                        - Failed
                        type: string
                      verified:
                        type: integer
                    type: object
                  phase:
                    description: Phase is how far the provisioning of a database,
                      a broker account or a bucket has come.
                    enum:
                    - Supplied
                    - Waiting
                    - Provisioned
                    - Recovered
                    - Failed
                    type: string
                  publicAddress:
                    type: string
                  recovered:
                    type: boolean
                  softDeleteDays:
                    type: integer
                  store:
                    type: string
                type: object
              observedGeneration:
                description: ObservedGeneration is the metadata.generation that the
                  report describes.
                format: int64
                type: integer
              ranOnce:
                description: |-
                  RanOnce identifies the last 100 versions whose init steps with once have succeeded, so
                  that going back to one does not run them again.
                items:
                  type: string
                type: array
              readyInstances:
                type: integer
              rollout:
                description: Rollout is the operator's memory of the wanted version's
                  rollout.
                properties:
                  complete:
                    description: Complete means that every instance has been ready
                      with this template.
                    type: boolean
                  startedAt:
                    description: StartedAt is when the operator began on this template,
                      or on this generation of it.
                    format: date-time
                    type: string
                  stuckSince:
                    description: StuckSince is when a new pod was first seen unable
                      to start a container, while one still is.
                    format: date-time
                    type: string
                  template:
                    description: Template identifies the pod template, as the pods'
                      annotation sorsa/template does.
                    type: string
                required:
                - startedAt
                - template
                type: object
              route:
                description: |-
                  Route is the gateway's answer for an exposed service: accepted, pending, or
                  "rejected: " and the reason.
                type: string
              routeHostnames:
                description: |-
                  RouteHostnames are the hostnames that the route has: the one under the base
                  domain first, then the custom ones.
                items:
                  type: string
                type: array
              schedule:
                description: Schedule is present for a service that runs on a schedule.
                properties:
                  lastRun:
                    description: LastRun is absent until a run has begun.
                    properties:
                      detail:
                        description: Detail says why the run failed, or why it cannot
                          start.
                        type: string
                      finishedAt:
                        format: date-time
                        type: string
                      job:
                        description: Job names the run's Job.
                        type: string
                      startedAt:
                        format: date-time
                        type: string
                      state:
                        description: RunState is how far a run has come.
                        enum:
                        - running
                        - succeeded
                        - failed
                        type: string
                    required:
                    - job
                    - startedAt
                    - state
                    type: object
                  lastSuccessAt:
                    description: LastSuccessAt is when a run last succeeded.
                    format: date-time
                    type: string
                type: object
              sizeHeldUntil:
                description: SizeHeldUntil is when the autoscaler may remove instances
                  again, after a canary.
                format: date-time
                type: string
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
