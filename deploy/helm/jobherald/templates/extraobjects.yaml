{{- /* Takes (list $ VALUE), and gives it as JSON. Each text goes through tpl alone, so neither quotes nor line breaks can upset the YAML. */ -}}
{{- define "jobherald.expand" -}}
{{- $root := first . -}}
{{- $value := last . -}}
{{- $parts := list -}}
{{- if kindIs "map" $value -}}
{{- range $key, $item := $value -}}
{{- $parts = printf "%s: %s" (include "jobherald.expand" (list $root $key)) (include "jobherald.expand" (list $root $item)) | append $parts -}}
{{- end -}}
{{- join ", " $parts | printf "{%s}" -}}
{{- else if kindIs "slice" $value -}}
{{- range $value }}{{ $parts = include "jobherald.expand" (list $root .) | append $parts }}{{ end -}}
{{- join ", " $parts | printf "[%s]" -}}
{{- else if and (kindIs "string" $value) (contains "{{" (toString $value)) -}}
{{- tpl $value $root | toJson -}}
{{- else -}}
{{- toJson $value -}}
{{- end -}}
{{- end -}}

{{- range $i, $entry := .Values.extraObjects }}
{{- $objects := list }}
{{- if kindIs "string" $entry }}
{{- range regexSplit `(?m)^---` (tpl $entry $) -1 }}{{ $objects = fromYaml . | append $objects }}{{ end }}
{{- else }}
{{- $objects = include "jobherald.expand" (list $ $entry) | fromJson | list }}
{{- end }}
{{- range compact $objects }}
{{- /* fromYaml gives its error under this key. */}}
{{- if .Error }}
{{- fail (printf "extraObjects[%d] is not the YAML of an object: %s" $i .Error) }}
{{- else if not (and .apiVersion .kind (kindIs "map" .metadata)) }}
{{- fail (printf "extraObjects[%d] needs apiVersion, kind and metadata" $i) }}
{{- end }}
{{- $labels := include "jobherald.joinLabels" (list $.Values.commonLabels .metadata.labels) | fromYaml }}
{{- if $labels }}{{ $_ := set .metadata "labels" $labels }}{{ end }}
---
{{ toYaml . }}
{{- end }}
{{- end }}
