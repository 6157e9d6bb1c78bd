{{- if .Values.dashboards.enabled }}
{{- range $path, $_ := .Files.Glob (print (include "skewwatch.files" .) "/dashboards/*.json") }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "skewwatch.name" $ }}-{{ base $path | trimPrefix "skewwatch-" | trimSuffix ".json" }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "skewwatch.labels" $ | nindent 4 }}
    {{- range $label, $value := $.Values.dashboards.labels }}
    {{ quote $label }}: {{ quote $value }}
    {{- end }}
  annotations: {{ toJson $.Values.dashboards.annotations }}
data:
  {{ base $path }}: {{ $.Files.Get $path | toJson }}
{{- end }}
{{- end }}
