{{- if .Values.observer.enabled }}
{{- $observer := deepCopy .Values.observer }}
{{- /* A pod cannot reach the node's time daemon. */}}
{{- $_ := set $observer "config" (merge ($observer.config | default dict) (dict "clock" (dict "daemon" "none"))) }}
{{- include "skewwatch.statefulSet" (dict "root" . "role" "observer" "name" (print (include "skewwatch.name" .) "-observer") "values" $observer "replicas" 1) }}
{{- else if .Values.observer.config }}
{{- fail "observer.config is set, but nothing would watch it: set observer.enabled too." }}
{{- end }}
