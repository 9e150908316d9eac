# All of sorsa: the CRD, the control plane and the operator. With ankka's own
# operator and CRD, use control-plane/ alone. docs/getting-started.md has an overlay.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - crd
  - control-plane
  - operator
