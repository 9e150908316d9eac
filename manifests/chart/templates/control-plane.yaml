{{- if regexMatch "^[a-z]+://[^/]*:[^/]*@" .Values.repo }}
{{- fail "repo must hold no password, since anyone who may read the Deployment would see it: put it in a Secret, and name that in flags.git-token-file" }}
{{- end }}
{{- /* Not Chart.yaml's kubeVersion, which also refuses an API server that was built without its version. */}}
{{- if regexMatch "^v1\\.[12]?[0-9]\\." .Capabilities.KubeVersion.Version }}
{{- fail "sorsa needs Kubernetes 1.30 or later" }}
{{- end }}
{{- $volumes := dict }}
{{- $ownToken := not (hasKey .Values.flags "token-file") }}
{{- $scheme := hasKey .Values.flags "tls-cert-file" | ternary ", scheme: HTTPS" "" }}
{{- $flags := merge (dict) .Values.flags (pick .Values "repo" "branch" "path" "environment") (dict
  "namespace-prefix" .Values.namespacePrefix "data-dir" "/var/lib/sorsa" "listen" ":8080" "token-file" "/etc/sorsa/token") }}
{{- if $ownToken }}
apiVersion: v1
kind: Secret
metadata:
  name: sorsa
  namespace: {{ quote .Release.Namespace }}
data:
  token: {{ lookup "v1" "Secret" .Release.Namespace "sorsa" | dig "data" "token" (randAlphaNum 40 | b64enc) }}
{{- end }}
{{- if not .Values.storage.existingClaim }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: sorsa
  namespace: {{ quote .Release.Namespace }}
  annotations:
    helm.sh/resource-policy: keep
spec:
  accessModes: [ReadWriteOnce]
  {{- with .Values.storage.className }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: {storage: {{ .Values.storage.size }}}
{{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: sorsa
  namespace: {{ quote .Release.Namespace }}
  labels:
    app.kubernetes.io/name: sorsa
  {{- with .Values.service.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: sorsa
  ports:
    - {name: http, port: 8080, targetPort: http}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: sorsa
  namespace: {{ quote .Release.Namespace }}
  labels:
    app.kubernetes.io/name: sorsa
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels:
      app.kubernetes.io/name: sorsa
  template:
    {{- include "sorsa.pod" (dict "name" "sorsa" "own" .Values "all" .Values "security" (dict "fsGroupChangePolicy" "OnRootMismatch")) | nindent 4 }}
      enableServiceLinks: false
      containers:
        - name: sorsa
          {{- include "sorsa.image" . | nindent 10 }}
          command: [/usr/local/bin/sorsa, run]
          env:
            {{- range $flag, $value := $flags }}
            - name: SORSA_{{ upper $flag | replace "-" "_" }}
              value: {{ include "sorsa.text" (dict "value" $value "volumes" $volumes) | quote }}
            {{- end }}
            {{- include "sorsa.env" .Values.env | indent 12 }}
          ports:
            - {name: http, containerPort: 8080}
          startupProbe:
            httpGet: {path: /livez, port: http{{ $scheme }}}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /livez, port: http{{ $scheme }}}
            periodSeconds: 20
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http{{ $scheme }}}
            periodSeconds: 5
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /var/lib/sorsa}
            {{- if $ownToken }}
            - {name: credentials, mountPath: /etc/sorsa, readOnly: true}
            {{- end }}
            - {name: tmp, mountPath: /tmp}
            {{- include "sorsa.mounts" $volumes | indent 12 }}
      volumes:
        - name: data
          persistentVolumeClaim: {claimName: {{ .Values.storage.existingClaim | default "sorsa" | quote }}}
        {{- if $ownToken }}
        - name: credentials
          secret: {secretName: sorsa, defaultMode: 0440}
        {{- end }}
        - name: tmp
          emptyDir: {sizeLimit: 256Mi}
        {{- include "sorsa.volumes" $volumes | indent 8 }}
