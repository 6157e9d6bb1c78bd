{{- if .Values.podMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "skewwatch.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "skewwatch.monitoringLabels" . | nindent 4 }}
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      {{- include "skewwatch.selector" . | nindent 6 }}
  podMetricsEndpoints:
    - {{ merge (dict "port" "metrics" "interval" .Values.podMonitor.interval) .Values.podMonitor.endpoint | toJson }}
{{- end }}
