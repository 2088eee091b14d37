{{- if .Values.networkPolicy.enabled -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "jobherald.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "jobherald.selectorLabels" . | nindent 6 }}
  policyTypes: [Ingress{{ if .Values.networkPolicy.egress }}, Egress{{ end }}]
  {{- $rules := list }}
  {{- with .Values.networkPolicy.from }}
  {{- $rules = append $rules (dict "from" . "ports" (list (dict "port" (include "jobherald.port" $ | atoi)))) }}
  {{- end }}
  {{- if and (include "jobherald.apiService" .) .Values.networkPolicy.apiFrom }}
  {{- $rules = append $rules (dict "from" .Values.networkPolicy.apiFrom "ports" (list (dict "port" (include "jobherald.apiPort" . | atoi)))) }}
  {{- end }}
  {{- with $rules }}
  ingress:
    {{- toYaml . | nindent 4 }}
  {{- end }}
  {{- with .Values.networkPolicy.egress }}
  egress:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
