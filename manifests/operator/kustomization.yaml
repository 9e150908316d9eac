# sorsa-operator. It needs the namespace sorsa-system, and the definition in ../crd.
# Name your image in an overlay:
#
#   images: [{name: sorsa, newName: registry.example.com/sorsa, newTag: v1.0.0}]
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - rbac.yaml
  - deployment.yaml
