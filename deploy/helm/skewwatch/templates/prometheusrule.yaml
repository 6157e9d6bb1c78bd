{{- if .Values.prometheusRule.enabled }}
{{- $groups := list }}
{{- if .Values.prometheusRule.file }}
  {{- $groups = (fromYaml .Values.prometheusRule.file).groups | required "prometheusRule.file is not a rule file: it has no groups." }}
{{- else }}
  {{- range $path, $_ := .Files.Glob (print (include "skewwatch.files" .) "/alerts/*.rules.yml") }}
    {{- $groups = concat $groups ($.Files.Get $path | fromYaml).groups }}
  {{- end }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "skewwatch.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "skewwatch.monitoringLabels" . | nindent 4 }}
spec:
  groups:
    {{- toYaml $groups | nindent 4 }}
{{- end }}
