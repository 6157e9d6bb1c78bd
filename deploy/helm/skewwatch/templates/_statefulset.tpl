{{/* A component with a stable name: the hub or the observer. With no storage size, its journal lasts as long as its pod. */}}
{{- define "skewwatch.statefulSet" }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "skewwatch.metadata" . | nindent 2 }}
spec:
  replicas: {{ .replicas }}
  serviceName: {{ .name }}
  {{- /* Otherwise a pod that a bad config keeps from starting would block the upgrade that mends it. */}}
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      {{- include "skewwatch.podSelector" . | nindent 6 }}
  template:
    metadata:
      {{- include "skewwatch.podMetadata" . | nindent 6 }}
    spec:
      {{- include "skewwatch.podSpec" . | nindent 6 }}
  {{- if not .values.storage.size }}
        - { name: journal, emptyDir: {} }
  {{- else }}
  volumeClaimTemplates:
    - metadata: { name: journal }
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .values.storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: { storage: {{ .values.storage.size | quote }} }
  {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "skewwatch.metadata" . | nindent 2 }}
spec:
  clusterIP: None
  selector:
    {{- include "skewwatch.podSelector" . | nindent 4 }}
  ports:
    - { name: metrics, port: {{ .values.port }}, targetPort: metrics }
{{- include "skewwatch.access" . }}
{{- end -}}
