{{- if .Values.hub.enabled }}
{{- $hub := deepCopy .Values.hub }}
{{- $config := $hub.config }}

{{- /* Every release in the namespace is followed, since a fleet may be split over two that differ in their config. */}}
{{- $selector := "app.kubernetes.io/name=skewwatch" }}
{{- /* Two hubs watch the same Leases, and give an overlap one id only if they follow each other too. */}}
{{- if lt (int $hub.replicas) 2 }}
  {{- $selector = print $selector ",app.kubernetes.io/component in (agent,observer)" }}
{{- end }}
{{- $pods := dict "namespace" .Release.Namespace "selector" $selector "port" "metrics" }}
{{- $others := $config.agents | default list }}
{{- $others = kindIs "map" $others | ternary (list $others) $others }}
{{- $_ := set $config "agents" (prepend $others (mergeOverwrite (dict "kubernetes" $pods) $hub.agents)) }}

{{- with $hub.leases }}
  {{- $_ := set $config "elections" (append ($config.elections | default list) (dict "name" "k8s" "kind" "kubernetes" "leases" .)) }}
{{- end }}

{{- include "skewwatch.statefulSet" (dict "root" . "role" "hub" "name" (print (include "skewwatch.name" .) "-hub") "values" $hub "replicas" $hub.replicas) }}
{{- end }}
