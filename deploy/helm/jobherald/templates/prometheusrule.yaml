{{- if .Values.prometheusRule.enabled -}}
{{- /* The ServiceMonitor gives each series these labels, so the rules see this release alone. */ -}}
{{- $selector := printf "job=%q,namespace=%q" (include "jobherald.fullname" .) .Release.Namespace -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "jobherald.metadata" . | nindent 2 }}
    {{- with .Values.prometheusRule.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  {{- .Files.Get "files/alerts.yaml" | replace `job="jobherald"` $selector | fromYaml | toYaml | nindent 2 }}
{{- end }}
