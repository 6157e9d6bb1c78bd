{{- if .Values.dashboards.enabled }}
{{- range $path, $_ := .Files.Glob (print (include "skewwatch.files" .) "/dashboards/*.json") }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "skewwatch.name" $ }}-{{ base $path | trimSuffix ".json" }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "skewwatch.labels" $ | nindent 4 }}
    {{- range $label, $value := $.Values.dashboards.labels }}
    {{ quote $label }}: {{ quote $value }}
    {{- end }}
  annotations: {{ toJson $.Values.dashboards.annotations }}
data:
  {{- /* Grafana's sidecar puts every chart's dashboards in one folder, so the file's name must be ours alone. */}}
  skewwatch-{{ base $path }}: {{ $.Files.Get $path | toJson }}
{{- end }}
{{- end }}
