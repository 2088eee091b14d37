{{- if .Values.serviceMonitor.enabled -}}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "jobherald.fullname" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "jobherald.labelsWith" (list . .Values.serviceMonitor.labels) | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "jobherald.selectorLabels" . | nindent 6 }}
  endpoints:
    - port: http
      interval: {{ .Values.serviceMonitor.interval }}
      # A CronJob's metrics keep the CronJob's namespace.
      honorLabels: true
{{- end }}
