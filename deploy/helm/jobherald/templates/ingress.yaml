{{- $ingress := .Values.ingress | default dict -}}
{{- if $ingress.enabled -}}
{{- $service := include "jobherald.apiService" . | required "ingress.enabled needs config.api, on an address other than loopback" -}}
{{- $address := include "jobherald.apiSetting" (list . "externalURL") -}}
{{- if not (regexMatch "^(?i)https?://[a-z0-9.-]*[a-z][a-z0-9.-]*(:[0-9]+)?(/[\\w.~/-]*)?$" $address) -}}
{{- fail (printf "ingress.enabled takes its host and path from config.api.externalURL, which is %q; write it out with a host's name, like https://jobs.example.com" $address) -}}
{{- end -}}
{{- $url := urlParse $address -}}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "jobherald.metadata" . | nindent 2 }}
  {{- with $ingress.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- with $ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- with $ingress.tlsSecretName }}
  tls:
    - hosts: [{{ lower $url.hostname | quote }}]
      secretName: {{ quote . }}
  {{- end }}
  rules:
    - host: {{ lower $url.hostname | quote }}
      http:
        paths:
          - path: {{ regexReplaceAll "/+$" $url.path "" | default "/" | quote }}
            pathType: Prefix
            backend:
              service:
                name: {{ $service }}
                port: {name: api}
{{- end }}
