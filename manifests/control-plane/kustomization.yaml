# The control plane. It reads its settings (SORSA_REPO and the other variables of
# `sorsa run`) from the ConfigMap sorsa, and its credentials from the Secret sorsa.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - rbac.yaml
  - deployment.yaml
