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

{{- /* Takes (list $ OBJECT). Two objects with the same key are one to the API server, and Helm would store either. */ -}}
{{- define "jobherald.objectKey" -}}
{{- $object := last . -}}
{{- list (dir $object.apiVersion) $object.kind ($object.metadata.namespace | default (first .).Release.Namespace) $object.metadata.name | toJson -}}
{{- end -}}

{{- $owners := dict }}
{{- if .Values.extraObjects }}
{{- $templates := "admissionpolicy configmap dashboard deployment ingress networkpolicy persistentvolumeclaim poddisruptionbudget prometheusrule rbac service service-api serviceaccount servicemonitor" }}
{{- range $template := splitList " " $templates }}
{{- range regexSplit `(?m)^---` (include (printf "%s/%s.yaml" $.Template.BasePath $template) $) -1 }}
{{- with fromYaml . }}{{ $_ := set $owners (include "jobherald.objectKey" (list $ .)) "the chart" }}{{ end }}
{{- end }}
{{- end }}
{{- end }}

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
{{- else if not (or .metadata.name .metadata.generateName) }}
{{- fail (printf "extraObjects[%d] needs metadata.name" $i) }}
{{- else if not (kindIs "map" (.metadata.labels | default dict)) }}
{{- fail (printf "extraObjects[%d] needs a map as metadata.labels" $i) }}
{{- end }}
{{- $key := include "jobherald.objectKey" (list $ .) }}
{{- if and .metadata.name (hasKey $owners $key) }}
{{- fail (printf "extraObjects[%d] is the %s %q, which %s has too; give it another name" $i .kind .metadata.name (get $owners $key)) }}
{{- end }}
{{- $_ := set $owners $key (printf "extraObjects[%d]" $i) }}
{{- $labels := include "jobherald.joinLabels" (list $.Values.commonLabels .metadata.labels) | fromYaml }}
{{- if $labels }}{{ $_ := set .metadata "labels" $labels }}{{ end }}
---
{{ toYaml . }}
{{- end }}
{{- end }}
