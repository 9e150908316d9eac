# WARNING: deleting this definition deletes every service and its pods. To remove sorsa and
# keep them running, follow "Uninstall" in docs/install.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ankka.thinkmorestupidless.com_ankkaservices.yaml
