# For Prometheus to find every replica, ready or not.
apiVersion: v1
kind: Service
metadata:
  {{- include "jobherald.metadata" . | nindent 2 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    {{- include "jobherald.selectorLabels" . | nindent 4 }}
  ports:
    - name: http
      port: {{ include "jobherald.port" . }}
      targetPort: http
