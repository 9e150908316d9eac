services:
  cart:
    service:
      # Staging runs the descriptor's image; production stays here until it is promoted.
      image: registry.example.com/cart:1.4.2
      resources:
        autoscaling: {minInstances: 3}
  storefront:
    exposed: true
    release: {needs: [cart]}
