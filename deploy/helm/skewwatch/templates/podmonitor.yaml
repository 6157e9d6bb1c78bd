{{- if .Values.podMonitor.enabled }}
{{- /* The rules tell daemons apart by their targets' labels, so those must outlive a pod. */}}
{{- $role := "__meta_kubernetes_pod_label_app_kubernetes_io_component" }}
{{- $agent := dict "sourceLabels" (list $role "__meta_kubernetes_pod_node_name") "regex" "agent;(.+)" "replacement" (print "${1}:" .Values.agent.port) }}
{{- $instance := dict "action" "replace" "targetLabel" "instance" }}
{{- $stable := list (merge $agent $instance) }}
{{- range $component := list "hub" "observer" }}
  {{- $address := printf "${1}.%s-%s.%s.svc:%v" (include "skewwatch.name" $) $component $.Release.Namespace (get $.Values $component).port }}
  {{- $stable = append $stable (merge (dict "sourceLabels" (list $role "__meta_kubernetes_pod_name") "regex" (print $component ";(.+)") "replacement" $address) $instance) }}
{{- end }}
{{- $stable = append $stable (dict "action" "labeldrop" "regex" "pod") }}
{{- $relabelings := concat $stable (.Values.podMonitor.endpoint.relabelings | default list) }}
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
    - {{ merge (dict "port" "metrics" "interval" .Values.podMonitor.interval "relabelings" $relabelings) .Values.podMonitor.endpoint | toJson }}
{{- end }}
