{{- define "jobherald.fullname" -}}
{{- $name := ternary .Release.Name (printf "%s-jobherald" .Release.Name) (contains "jobherald" .Release.Name) -}}
{{- .Values.fullnameOverride | default $name | trunc 63 | trimSuffix "-" -}}
{{- end -}}

{{- define "jobherald.serviceAccount" -}}
{{- .Values.serviceAccount.name | default (include "jobherald.fullname" .) -}}
{{- end -}}

{{- define "jobherald.selectorLabels" -}}
app.kubernetes.io/name: jobherald
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{/* Takes a list of sets of labels, of which a later one wins. `merge` would pass over an empty value. */}}
{{- define "jobherald.joinLabels" -}}
{{- $joined := dict -}}
{{- range . }}{{ range $key, $value := . }}{{ $_ := set $joined $key $value }}{{ end }}{{ end -}}
{{- toYaml $joined -}}
{{- end -}}

{{- define "jobherald.labels" -}}
{{- $chart := printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" | trunc 63 | trimAll "-_." -}}
{{- $ofHelm := dict "app.kubernetes.io/managed-by" .Release.Service "helm.sh/chart" $chart -}}
{{- include "jobherald.joinLabels" (list .Values.commonLabels $ofHelm (include "jobherald.selectorLabels" . | fromYaml)) -}}
{{- end -}}

{{/* Takes (list $ LABELS), for an object that another program selects by LABELS. */}}
{{- define "jobherald.labelsWith" -}}
{{- include "jobherald.joinLabels" (list (include "jobherald.labels" (first .) | fromYaml) (last .)) -}}
{{- end -}}

{{/* The name, namespace and labels of most objects. */}}
{{- define "jobherald.metadata" -}}
name: {{ include "jobherald.fullname" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "jobherald.labels" . | nindent 2 }}
{{- end -}}

{{- define "jobherald.image" -}}
{{- with .Values.image -}}
{{- if .digest -}}
{{ .repository }}@{{ .digest }}
{{- else -}}
{{- /* A values file makes a tag of digits a float, which would print as 2.0240101e+07. */ -}}
{{ .repository }}:{{ ternary (int64 .tag) .tag (kindIs "float64" .tag) | default $.Chart.AppVersion }}
{{- end -}}
{{- end -}}
{{- end -}}

{{/* 90% of the memory limit in bytes, which leaves room for what the Go runtime does not count. Empty without a limit. */}}
{{- define "jobherald.goMemoryLimit" -}}
{{- with dig "limits" "memory" "" (.Values.resources | default dict) | toString -}}
{{- $factors := dict "" 1 "k" 1e3 "M" 1e6 "G" 1e9 "T" 1e12 "Ki" 1024 "Mi" 1048576 "Gi" 1073741824 "Ti" 1099511627776 -}}
{{- $unit := regexFind "[A-Za-z]*$" . -}}
{{- $bytes := mulf (trimSuffix $unit . | float64) (get $factors $unit | default 0) 0.9 | int64 -}}
{{- if le $bytes 0 -}}
{{- fail (printf "resources.limits.memory is %q; write it like 512Mi or 1Gi" .) -}}
{{- end -}}
{{- $bytes -}}
{{- end -}}
{{- end -}}
