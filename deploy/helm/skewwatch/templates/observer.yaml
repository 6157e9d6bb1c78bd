{{- if .Values.observer.enabled }}
{{- include "skewwatch.statefulSet" (dict "root" . "role" "observer" "name" (print (include "skewwatch.name" .) "-observer") "values" .Values.observer "replicas" 1) }}
{{- else if .Values.observer.config }}
{{- fail "observer.config is set, but nothing would watch it: set observer.enabled too." }}
{{- end }}
