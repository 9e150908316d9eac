services:
  storefront:
    exposed: true
