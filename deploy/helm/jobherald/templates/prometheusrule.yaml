{{- if .Values.prometheusRule.enabled -}}
{{- /* The ServiceMonitor gives each series these labels, so the rules see this release alone. */ -}}
{{- $selector := printf "job=%q,namespace=%q" (include "jobherald.fullname" .) .Release.Namespace -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "jobherald.fullname" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "jobherald.labelsWith" (list . .Values.prometheusRule.labels) | nindent 4 }}
spec:
  {{- .Files.Get "files/alerts.yaml" | replace `job="jobherald"` $selector | fromYaml | toYaml | nindent 2 }}
{{- end }}
