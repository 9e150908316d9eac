apiVersion: v1
kind: Namespace
metadata:
  name: sorsa-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
