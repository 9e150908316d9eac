# Below a descriptor's precedence of 100, so a service may choose otherwise.
precedence: 10
service:
  env:
    - {name: LOG_LEVEL, value: info}
