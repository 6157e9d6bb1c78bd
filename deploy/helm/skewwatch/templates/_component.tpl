{{/* These take a component: root (the chart's context), role (agent, hub or observer), name and values. */}}

{{- define "skewwatch.metadata" -}}
name: {{ .name }}
namespace: {{ .root.Release.Namespace | quote }}
labels:
  {{- include "skewwatch.labels" .root | nindent 2 }}
{{- end -}}

{{- define "skewwatch.podSelector" -}}
{{ include "skewwatch.selector" .root }}
app.kubernetes.io/component: {{ .role }}
{{- end -}}

{{- define "skewwatch.podMetadata" -}}
labels:
  {{- include "skewwatch.podSelector" . | nindent 2 }}
annotations:
  kubectl.kubernetes.io/default-container: skewwatch
  checksum/config: {{ toYaml .values.config | sha256sum | quote }}
  {{- with .values.podAnnotations }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end -}}

{{/* It ends in the list of volumes, which the caller may continue. */}}
{{- define "skewwatch.podSpec" -}}
{{- $needs := include "skewwatch.needs" .values.config | fromYaml -}}
serviceAccountName: {{ .name }}
automountServiceAccountToken: {{ not (empty $needs) }}
enableServiceLinks: false
imagePullSecrets: {{ toJson .root.Values.image.pullSecrets }}
nodeSelector: {{ merge (dict) .values.nodeSelector (dict "kubernetes.io/os" "linux") | toJson }}
affinity: {{ toJson .values.affinity }}
tolerations: {{ toJson .values.tolerations }}
priorityClassName: {{ .values.priorityClassName | quote }}
securityContext:
  runAsNonRoot: true
  runAsUser: 1000
  runAsGroup: 1000
  fsGroup: 1000
  seccompProfile: { type: RuntimeDefault }
containers:
  - name: skewwatch
    {{- include "skewwatch.image" .root | nindent 4 }}
    args:
      - --config.file=/etc/skewwatch/skewwatch.yml
      - --storage.path=/var/lib/skewwatch
      - --web.listen-address=:{{ .values.port }}
      {{- /* An alert may take its link from any daemon that proved the overlap, and the hub shows them all. */}}
      {{- if or .root.Values.hub.enabled (eq .role "observer") }}
      - {{ print "--web.external-url=" .root.Values.urls.skewwatch | quote }}
      {{- end }}
      {{- range .values.extraArgs }}
      - {{ quote . }}
      {{- end }}
    env:
      - name: SKEWWATCH_HOST
        valueFrom:
          {{- /* The node's name is the agent's. Two daemons must not report one host. */}}
          fieldRef: { fieldPath: {{ eq .role "agent" | ternary "spec.nodeName" "metadata.name" }} }
      {{- range .values.extraEnv }}
      - {{ toJson . }}
      {{- end }}
    ports:
      - { name: metrics, containerPort: {{ .values.port }} }
    readinessProbe: {{ toJson .values.readinessProbe }}
    livenessProbe: {{ toJson .values.livenessProbe }}
    resources: {{ toJson .values.resources }}
    securityContext:
      allowPrivilegeEscalation: false
      readOnlyRootFilesystem: true
      capabilities: { drop: [ALL] }
    volumeMounts:
      - { name: config, mountPath: /etc/skewwatch, readOnly: true }
      - { name: journal, mountPath: /var/lib/skewwatch }
      {{- range .values.extraVolumeMounts }}
      - {{ toJson . }}
      {{- end }}
volumes:
  - name: config
    secret: { secretName: {{ .name }} }
  {{- range .values.extraVolumes }}
  - {{ toJson . }}
  {{- end }}
{{- end -}}

{{- define "skewwatch.grant" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ .kind }}
metadata: {{ toJson .metadata }}
rules: {{ toJson .rules }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ .kind }}Binding
metadata: {{ toJson .metadata }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: {{ .kind }}, name: {{ .metadata.name | quote }} }
subjects: [{{ toJson .subject }}]
{{- end -}}

{{/* The config, the service account and its rights. */}}
{{- define "skewwatch.access" }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "skewwatch.metadata" . | nindent 2 }}
data:
  skewwatch.yml: {{ toYaml .values.config | b64enc }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "skewwatch.metadata" . | nindent 2 }}
{{- if .root.Values.rbac.create }}
  {{- $needs := include "skewwatch.needs" .values.config | fromYaml }}
  {{- $subject := dict "kind" "ServiceAccount" "name" .name "namespace" .root.Release.Namespace }}
  {{- $metadata := dict "name" (print .root.Release.Namespace "-" .name) "labels" (include "skewwatch.labels" .root | fromYaml) }}
  {{- range $namespace, $rules := $needs }}
    {{- $scope := eq $namespace "*" | ternary (dict "kind" "ClusterRole" "metadata" $metadata) (dict "kind" "Role" "metadata" (merge (dict "namespace" $namespace) $metadata)) }}
    {{- include "skewwatch.grant" (merge (dict "rules" $rules "subject" $subject) $scope) }}
  {{- end }}
{{- end }}
{{- end -}}
