# Serves the API and the console over TLS, from the Secret sorsa-tls. In an overlay:
#
#   components: [../manifests/tls]
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: sorsa, namespace: sorsa-system}
      spec:
        template:
          spec:
            containers:
              - name: sorsa
                env:
                  - {name: SORSA_TLS_CERT_FILE, value: /etc/secrets/sorsa-tls/tls.crt}
                  - {name: SORSA_TLS_KEY_FILE, value: /etc/secrets/sorsa-tls/tls.key}
                startupProbe: {httpGet: {scheme: HTTPS}}
                livenessProbe: {httpGet: {scheme: HTTPS}}
                readinessProbe: {httpGet: {scheme: HTTPS}}
                volumeMounts:
                  - {name: files-0, mountPath: /etc/secrets/sorsa-tls, readOnly: true}
            volumes:
              - name: files-0
                secret: {secretName: sorsa-tls, defaultMode: 0440}
