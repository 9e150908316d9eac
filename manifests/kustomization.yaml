# All of sorsa: the CRD, the control plane and the operator. With ankka's own
# operator and CRD, use control-plane/ alone. docs/install.md has an overlay.
#
# WARNING: kubectl delete -k on this folder deletes every service, and the journal. To keep
# services running, follow "Uninstall" in docs/install.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - crd
  - control-plane
  - operator
