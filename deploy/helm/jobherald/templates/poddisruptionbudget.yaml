{{- if .Values.podDisruptionBudget.enabled -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "jobherald.metadata" . | nindent 2 }}
spec:
  # Neither a lone replica nor a broken one blocks a node's drain.
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "jobherald.selectorLabels" . | nindent 6 }}
{{- end }}
