name: cart
service:
  image: registry.example.com/cart:1.5.0
  runtime: 0.14.0
  env:
    - {name: DEBUG, value: "true"}
    - name: PAYMENTS_TOKEN
      secretKeyRef: {name: payments, key: token}
  resources:
    instanceType: medium
