{{- if .Values.operator.enabled }}
{{- $volumes := dict }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: sorsa-operator
  namespace: {{ quote .Release.Namespace }}
  labels:
    app.kubernetes.io/name: sorsa-operator
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: sorsa-operator
  template:
    {{- include "sorsa.pod" (dict "name" "sorsa-operator" "own" .Values.operator "all" .Values) | nindent 4 }}
      containers:
        - name: sorsa-operator
          {{- include "sorsa.image" . | nindent 10 }}
          command: [/usr/local/bin/sorsa-operator]
          args:
            - --listen=:8080
            {{- range $flag, $value := .Values.operator.flags }}
            - {{ print "--" $flag "=" (include "sorsa.text" (dict "value" $value "volumes" $volumes)) | quote }}
            {{- end }}
            - --namespace-prefix={{ .Values.namespacePrefix }}
            - --leader-elect
          env:
            - name: SORSA_POD_NAME
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
            {{- include "sorsa.env" .Values.operator.env | indent 12 }}
          ports:
            - {name: http, containerPort: 8080}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 20
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
          resources: {{ toJson .Values.operator.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: age-keys, mountPath: /etc/sorsa/age, readOnly: true}
            {{- include "sorsa.mounts" $volumes | indent 12 }}
      volumes:
        - name: age-keys
          secret: {secretName: sorsa-age-keys, optional: true, defaultMode: 0440}
        {{- include "sorsa.volumes" $volumes | indent 8 }}
{{- end }}
