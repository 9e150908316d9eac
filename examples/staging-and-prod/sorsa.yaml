platform:
  version: 0.14.0
  protocol: "1.22"
environments:
  staging:
    platform: {baseDomain: staging.example.com}
    release: {bake: 30m}
  prod:
    platform: {baseDomain: apps.example.com}
    # Run prod's control plane with --upstream, and the address of staging's.
    release:
      after: staging
      waves: [1, 10%, 50%]
      bake: 10m
      windows:
        - {days: mon-thu, from: "09:00", to: "16:00", timezone: Europe/Helsinki}
      freezes:
        - {from: "2026-12-23T00:00", to: "2027-01-04T09:00", timezone: Europe/Helsinki, reason: Holidays}
organizations:
  acme: {disabled: false}
