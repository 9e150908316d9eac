name: cart
service:
  image: registry.example.com/cart:1.4.2
  database: none
  resources:
    autoscaling:
      minInstances: 2
