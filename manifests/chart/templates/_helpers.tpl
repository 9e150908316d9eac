{{/*
A namespace holds one release, so names within it are fixed. Names of the whole cluster end
with this, so that releases in other namespaces do not collide.
*/}}
{{- define "sorsa.suffix" -}}
{{- if ne .Release.Namespace "sorsa-system" }}-{{ .Release.Namespace }}{{ end -}}
{{- end }}

{{- define "sorsa.image" -}}
{{- with .Values.image -}}
image: {{ list .repository .tag | compact | join ":" | quote }}
imagePullPolicy: {{ .pullPolicy }}
{{- end }}
{{- end }}

{{/*
sorsa.text gives .value as a flag takes it. A key of a Secret or a ConfigMap becomes a path, and
its volume is added to .volumes, by folder. Files, so that a rotated credential needs no restart.
*/}}
{{- define "sorsa.text" -}}
{{- $v := .value -}}
{{- if kindIs "string" $v -}}
  {{- $v -}}
{{- else if kindIs "slice" $v -}}
  {{- range $i, $item := $v -}}
    {{- if $i }},{{ end -}}
    {{- $text := include "sorsa.text" (dict "value" $item "volumes" $.volumes) -}}
    {{- /* A flag reads its list as CSV, and an LDAP group has commas in its name. */ -}}
    {{- if regexMatch `[,"]` $text }}"{{ replace `"` `""` $text }}"{{ else }}{{ $text }}{{ end -}}
  {{- end -}}
{{- else if not (kindIs "map" $v) -}}
  {{- /* Printed plainly, a long number would get an exponent. */ -}}
  {{- toJson $v -}}
{{- else if and $v.key $v.secret -}}
  {{- $folder := print "/etc/secrets/" $v.secret -}}
  {{- $_ := set .volumes $folder (dict "secret" (dict "secretName" $v.secret "defaultMode" 0440)) -}}
  {{- $folder }}/{{ $v.key -}}
{{- else if and $v.key $v.configMap -}}
  {{- $folder := print "/etc/configmaps/" $v.configMap -}}
  {{- $_ := set .volumes $folder (dict "configMap" (dict "name" $v.configMap)) -}}
  {{- $folder }}/{{ $v.key -}}
{{- else -}}
  {{- range $i, $name := keys $v | sortAlpha -}}
    {{- if $i }},{{ end -}}
    {{- $name }}={{ include "sorsa.text" (dict "value" (get $v $name) "volumes" $.volumes) -}}
  {{- end -}}
{{- end -}}
{{- end }}

{{- define "sorsa.mounts" -}}
{{- range $i, $folder := keys . | sortAlpha }}
- {name: files-{{ $i }}, mountPath: {{ $folder }}, readOnly: true}
{{- end }}
{{- end }}

{{- define "sorsa.volumes" -}}
{{- range $i, $folder := keys . | sortAlpha }}
- {{ set (get $ $folder) "name" (print "files-" $i) | toJson }}
{{- end }}
{{- end }}

{{- define "sorsa.env" -}}
{{- range $name, $v := . }}
{{- if kindIs "map" $v }}
- {name: {{ quote $name }}, valueFrom: {secretKeyRef: {name: {{ quote $v.secret }}, key: {{ quote $v.key }}}}}
{{- else }}
- {name: {{ quote $name }}, value: {{ include "sorsa.text" (dict "value" $v) | quote }}}
{{- end }}
{{- end }}
{{- end }}

{{/* sorsa.pod opens the pod template of the program .name, from its own values .own. */}}
{{- define "sorsa.pod" -}}
metadata:
  labels: {{ merge (dict "app.kubernetes.io/name" .name) .own.podLabels | toJson }}
  {{- with .own.podAnnotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  serviceAccountName: {{ .name }}
  securityContext: {{ merge (dict) .all.podSecurityContext (.security | default dict) (dict "runAsNonRoot" true "seccompProfile" (dict "type" "RuntimeDefault")) | toJson }}
  {{- range $field, $value := merge (pick .own "nodeSelector" "tolerations" "affinity" "priorityClassName") (pick .all "imagePullSecrets") }}
  {{- if $value }}
  {{ $field }}: {{ toJson $value }}
  {{- end }}
  {{- end }}
{{- end }}
