{{- if .Values.prometheusRule.enabled }}
{{- $groups := list }}
{{- if .Values.prometheusRule.file }}
  {{- $groups = (fromYaml .Values.prometheusRule.file).groups | required "prometheusRule.file is not a rule file: it has no groups." }}
{{- else }}
  {{- range $path, $_ := .Files.Glob (print (include "skewwatch.files" .) "/alerts/*.rules.yml") }}
    {{- $groups = concat $groups ($.Files.Get $path | fromYaml).groups }}
  {{- end }}
{{- end }}
{{- /* An AlertmanagerConfig routes only the alerts that carry its own namespace, and aggregation drops the target's. */}}
{{- $labels := merge (dict) .Values.prometheusRule.alertLabels (dict "namespace" .Release.Namespace) }}
{{- range $name, $url := .Values.urls }}
  {{- if not (regexMatch "^https?://[^\\s{}?#]+$" $url) }}
    {{- fail (print "urls." $name " must be an address such as https://" $name ".example.net, with no query.") }}
  {{- end }}
{{- end }}
{{- /* Only the default addresses are replaced, so a rule file keeps those that it was given. */}}
{{- $links := dict "runbook_url" (list "http://127.0.0.1:19123/" .Values.urls.skewwatch) "dashboard_url" (list "http://127.0.0.1:3000/" .Values.urls.grafana) }}
{{- range $groups }}
  {{- range $rule := .rules }}
    {{- if $rule.alert }}
      {{- $_ := set $rule "labels" (mergeOverwrite (deepCopy $labels) ($rule.labels | default dict)) }}
      {{- range $name, $addresses := $links }}
        {{- $link := get ($rule.annotations | default dict) $name }}
        {{- if hasPrefix (first $addresses) $link }}
          {{- $_ := set $rule.annotations $name (print (last $addresses | trimSuffix "/") "/" (trimPrefix (first $addresses) $link)) }}
        {{- end }}
      {{- end }}
    {{- end }}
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
