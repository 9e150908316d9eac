# Only repo is required. docs/install.md has examples.

# The deployment repository: an https or ssh URL, with no password in it.
# repo: https://git.example.com/acme/deploy.git
branch: main
# The folder of the repository that holds projects/.
path: "."
# Which of sorsa.yaml's environments this cluster is.
environment: default
# Each project's namespace is PREFIX-PROJECT. Both programs get this.
namespacePrefix: ankka

# sorsa has no public image: make image builds one, and PUSH=1 pushes it.
image:
  repository: sorsa
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Any other flag of sorsa run, without its dashes. A flag that takes a file takes a key of a
# Secret or a ConfigMap in the release's namespace, which is mounted for it:
#
#   git-token-file: {secret: forge, key: token}
#   known-hosts-file: {configMap: git-hosts, key: known_hosts}
#   projects: [shop, team-*]
#
# Without token-file, the chart makes a token and keeps it through upgrades.
flags:
  log-format: json

# Other variables: a value, or {secret: NAME, key: KEY}.
env:
  # Collect harder near the limit below, in a change to thousands of services. Raise the two together.
  GOMEMLIMIT: 400MiB
resources:
  requests: {cpu: 50m, memory: 128Mi}
  limits: {cpu: "2", memory: 512Mi}

# The journal's volume, which outlasts helm uninstall.
storage:
  size: 5Gi
  # Empty means the cluster's default class.
  className: ""
  # A claim of your own, in place of the chart's.
  existingClaim: ""

service:
  type: ClusterIP
  annotations: {}

podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""

# Of both pods. Where the platform assigns IDs, as OpenShift does, set the three to null.
podSecurityContext:
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532

crd:
  # Turn off if ankka, or another release of this chart, has installed it. It outlasts helm uninstall.
  enabled: true

operator:
  # Turn off beside ankka's own operator.
  enabled: true
  # Flags of sorsa-operator, written as above. Without age-key-file, the keys are
  # keys.txt in the Secret sorsa-age-keys, if there is one.
  flags:
    log-format: json
  env: {}
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {cpu: "1", memory: 512Mi}
  podAnnotations: {}
  podLabels: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""
