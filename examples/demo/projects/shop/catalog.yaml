name: catalog
service:
  image: registry.example.com/catalog:2.0.1
  database: none
  env:
    - {name: LOG_LEVEL, value: debug}
