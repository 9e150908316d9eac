platform:
  version: 0.14.0
  protocol: "1.22"
environments:
  staging:
    platform: {baseDomain: staging.example.com}
  prod:
    platform: {baseDomain: apps.example.com}
organizations:
  acme: {disabled: false}
