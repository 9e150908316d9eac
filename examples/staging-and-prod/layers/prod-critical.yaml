# Above every other file, so no descriptor can undo it.
precedence: 200
match:
  environment: prod
  projectLabels: {tier: critical}
service:
  resources:
    instanceType: large
remove:
  env: [DEBUG]
