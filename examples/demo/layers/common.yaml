# Defaults for every service. A descriptor, at precedence 100, may override them.
precedence: 10
service:
  env:
    - {name: LOG_LEVEL, value: info}
  labels:
    app.kubernetes.io/part-of: demo
