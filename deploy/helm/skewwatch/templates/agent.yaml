{{- if .Values.agent.enabled }}
{{- if .Values.agent.config.host }}
{{- fail "Leave host out of agent.config: every node would report the same name." }}
{{- end }}
{{- $agent := dict "root" . "role" "agent" "name" (include "skewwatch.name" .) "values" .Values.agent }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "skewwatch.metadata" $agent | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "skewwatch.podSelector" $agent | nindent 6 }}
  updateStrategy:
    rollingUpdate: { maxUnavailable: 10% }
  template:
    metadata:
      {{- include "skewwatch.podMetadata" $agent | nindent 6 }}
    spec:
      {{- /* chronyd answers only on the node's own loopback. */}}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      initContainers:
        {{- /* The kubelet makes a hostPath folder for root, and fsGroup does not apply to it. */}}
        - name: own-journal
          {{- include "skewwatch.image" . | nindent 10 }}
          command: [chown, "1000:1000", /var/lib/skewwatch]
          resources: {{ toJson .Values.agent.resources }}
          securityContext:
            runAsNonRoot: false
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL], add: [CHOWN] }
          volumeMounts:
            - { name: journal, mountPath: /var/lib/skewwatch }
      {{- include "skewwatch.podSpec" $agent | nindent 6 }}
        - name: journal
          hostPath:
            path: {{ printf "%s/%s/%s" .Values.agent.hostPath .Release.Namespace $agent.name | quote }}
            type: DirectoryOrCreate
{{- include "skewwatch.access" $agent }}
{{- end }}
