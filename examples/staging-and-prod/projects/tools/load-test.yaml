name: load-test
service:
  image: registry.example.com/load-test:0.9.1
  http: false
  database: none
