{{- with include "jobherald.apiService" . -}}
{{- $service := $.Values.apiService | default dict -}}
apiVersion: v1
kind: Service
metadata:
  name: {{ . }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "jobherald.labels" $ | nindent 4 }}
  {{- with $service.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ $service.type | default "ClusterIP" }}
  selector:
    {{- include "jobherald.selectorLabels" $ | nindent 4 }}
  ports:
    # Not named "http", which the ServiceMonitor would scrape.
    - name: api
      port: {{ include "jobherald.apiServicePort" $ }}
      targetPort: api
      appProtocol: http
{{- end }}
