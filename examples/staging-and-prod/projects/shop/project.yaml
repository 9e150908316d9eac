organization: acme
labels:
  tier: critical
service:
  imagePullSecret: registry
