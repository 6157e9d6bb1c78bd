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

{{/* What a config asks of this cluster's API: rules by namespace, and whether it shows its token to /metrics. */}}
{{- define "skewwatch.needs" -}}
{{- $token := "/var/run/secrets/kubernetes.io/serviceaccount/token" }}
{{- $rules := dict }}
{{- $metrics := false }}
{{- range $election := .elections }}
  {{- range list $election ($election.store | default dict) }}
    {{- $api := .api | default . }}
    {{- if and (eq (.kind | default "") "kubernetes") (not $api.url) (not $api.kubeconfig_file) }}
      {{- $namespace := required "A kubernetes election or store needs a namespace." .namespace }}
      {{- $rule := dict "apiGroups" (list "coordination.k8s.io") "resources" (list "leases") "verbs" (list "get") "resourceNames" (list (required "A kubernetes election or store needs a lease." .lease)) }}
      {{- $_ := set $rules $namespace (append (get $rules $namespace | default list) $rule | uniq) }}
      {{- with .pods }}
        {{- $namespace = .namespace | default $namespace }}
        {{- $rule = dict "apiGroups" (list "") "resources" (list "pods") "verbs" (list "list") }}
        {{- $_ := set $rules $namespace (append (get $rules $namespace | default list) $rule | uniq) }}
      {{- end }}
    {{- end }}
  {{- end }}
  {{- range append ($election.members | default list) $election }}
    {{- $metrics = or $metrics (eq (.bearer_token_file | default "") $token) }}
  {{- end }}
{{- end }}
{{- dict "rules" $rules "metrics" $metrics | toYaml }}
{{- end -}}
