{{- if .Values.observer.enabled }}
{{- $observer := dict "root" . "role" "observer" "name" (print (include "skewwatch.name" .) "-observer") "values" .Values.observer }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "skewwatch.metadata" $observer | nindent 2 }}
spec:
  replicas: 1
  serviceName: {{ $observer.name }}
  {{- /* Otherwise a pod that a bad config keeps from starting would block the upgrade that mends it. */}}
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      {{- include "skewwatch.podSelector" $observer | nindent 6 }}
  template:
    metadata:
      {{- include "skewwatch.podMetadata" $observer | nindent 6 }}
    spec:
      {{- include "skewwatch.podSpec" $observer | nindent 6 }}
  volumeClaimTemplates:
    - metadata: { name: journal }
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.observer.storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: { storage: {{ .Values.observer.storage.size | quote }} }
---
apiVersion: v1
kind: Service
metadata:
  {{- include "skewwatch.metadata" $observer | nindent 2 }}
spec:
  clusterIP: None
  selector:
    {{- include "skewwatch.podSelector" $observer | nindent 4 }}
  ports:
    - { name: metrics, port: {{ .Values.observer.port }}, targetPort: metrics }
{{- include "skewwatch.access" $observer }}
{{- else if .Values.observer.config }}
{{- fail "observer.config is set, but nothing would watch it: set observer.enabled too." }}
{{- end }}
