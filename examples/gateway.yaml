# A Gateway for sorsa's routes, under the name that sorsa-operator expects by default.
# It needs the Gateway API, Traefik with its Gateway provider, and the two TLS Secrets.
# For another implementation, change gatewayClassName. See docs/routes.md.
apiVersion: v1
kind: Namespace
metadata:
  name: ankka-gateway
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata:
  name: ankka
  namespace: ankka-gateway
spec:
  gatewayClassName: traefik
  listeners:
    # Every exposed service, at <service>-<project>.apps.example.com.
    - name: https
      hostname: "*.apps.example.com"
      protocol: HTTPS
      # Traefik wants the port of one of its entry points here, which may not be the public one.
      port: 443
      tls:
        certificateRefs: [{name: apps-tls}]
      # By default a listener takes routes only from its own namespace.
      # The control plane puts this label on each project's namespace.
      allowedRoutes: &projects
        namespaces:
          from: Selector
          selector:
            matchLabels: {app.kubernetes.io/managed-by: ankka}
    # A hostname of a service's own, with its own certificate, on the same port.
    - name: shop
      hostname: shop.example.com
      protocol: HTTPS
      port: 443
      tls:
        certificateRefs: [{name: shop-tls}]
      allowedRoutes: *projects
