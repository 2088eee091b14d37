{{- $persistence := .Values.persistence | default dict -}}
{{- if and (include "jobherald.historyFolder" .) (not $persistence.existingClaim) -}}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ include "jobherald.historyClaim" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "jobherald.labels" . | nindent 4 }}
  # Neither an uninstall nor a config without the sink may delete the history.
  annotations:
    {{- merge (deepCopy ($persistence.annotations | default dict)) (dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Prune=false,Delete=false") | toYaml | nindent 4 }}
spec:
  accessModes: [ReadWriteOnce]
  {{- with $persistence.storageClassName }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests:
      storage: {{ $persistence.size | default "5Gi" | quote }}
{{- end }}
