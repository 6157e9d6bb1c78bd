{{- define "skewwatch.name" -}}
{{- contains "skewwatch" .Release.Name | ternary .Release.Name (printf "%s-skewwatch" .Release.Name) | trunc 43 | trimSuffix "-" -}}
{{- end -}}

{{- define "skewwatch.selector" -}}
app.kubernetes.io/name: skewwatch
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "skewwatch.labels" -}}
{{ include "skewwatch.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{- define "skewwatch.monitoringLabels" -}}
{{ include "skewwatch.labels" . }}
{{- with .Values.prometheusRelease }}
release: {{ . | quote }}
{{- end }}
{{- end -}}

{{- define "skewwatch.image" -}}
{{- $repository := required "Set image.repository. No image is published: build the Dockerfile and push it to a registry of yours." .Values.image.repository -}}
image: {{ print $repository ":" (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
{{- end -}}

{{/* Where the rules and dashboards are: behind links in a checkout, and copied in for the npm package. */}}
{{- define "skewwatch.files" -}}
{{- if .Files.Glob "linked/alerts/*" }}linked
{{- else if .Files.Glob "bundled/alerts/*" }}bundled
{{- else }}{{ fail "The chart has lost its rules and dashboards. Use it from a checkout, from the npm package, or through helm package." }}
{{- end }}
{{- end -}}

{{/* What a config asks of this cluster's API: rules for each namespace, and under "*" for the whole cluster. */}}
{{- define "skewwatch.needs" -}}
{{- $token := "/var/run/secrets/kubernetes.io/serviceaccount/token" }}
{{- $leases := dict "apiGroups" (list "coordination.k8s.io") "resources" (list "leases") "verbs" (list "get" "list" "watch") }}
{{- $watchPods := dict "apiGroups" (list "") "resources" (list "pods") "verbs" (list "list" "watch") }}
{{- $listPods := dict "apiGroups" (list "") "resources" (list "pods") "verbs" (list "list") }}
{{- $needs := list }}
{{- range $election := .elections }}
  {{- range list $election ($election.store | default dict) }}
    {{- $api := .api | default . }}
    {{- if and (eq (.kind | default "") "kubernetes") (not $api.url) (not $api.kubeconfig_file) }}
      {{- if .leases }}
        {{- $scope := kindIs "map" .leases | ternary .leases dict }}
        {{- $namespace := $scope.namespace | default "*" }}
        {{- $needs = concat $needs (list (list $namespace $leases) (list $namespace $watchPods)) }}
      {{- else }}
        {{- $namespace := required "A kubernetes election or store needs a namespace." .namespace }}
        {{- $lease := required "A kubernetes election or store needs a lease." .lease }}
        {{- $needs = append $needs (list $namespace (merge (dict "verbs" (list "get") "resourceNames" (list $lease)) $leases)) }}
        {{- if kindIs "map" .pods }}
          {{- $needs = append $needs (list (.pods.namespace | default $namespace) $listPods) }}
        {{- end }}
      {{- end }}
    {{- end }}
  {{- end }}
  {{- range append ($election.members | default list) $election }}
    {{- /* The kubebuilder preset sends the same token. */}}
    {{- if or (eq (.bearer_token_file | default "") $token) (.pods).preset }}
      {{- $needs = append $needs (list "*" (dict "nonResourceURLs" (list "/metrics") "verbs" (list "get"))) }}
    {{- end }}
  {{- end }}
{{- end }}
{{- range kindIs "map" .agents | ternary (list .agents) .agents }}
  {{- with .kubernetes }}
    {{- if not (or (.api).url (.api).kubeconfig_file) }}
      {{- $needs = append $needs (list .namespace $listPods) }}
    {{- end }}
  {{- end }}
{{- end }}
{{- $rules := dict }}
{{- range uniq $needs }}
  {{- $_ := set $rules (first .) (append (get $rules (first .) | default list) (last .)) }}
{{- end }}
{{- toYaml $rules }}
{{- end -}}
