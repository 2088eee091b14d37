{{/* The resources that config.watch.workloads names, by API group, as JSON. */}}
{{- define "jobherald.workloadResources" -}}
{{- $presets := .Files.Get "files/presets.yaml" | fromYaml -}}
{{- $listed := get (get (.Values.config | default dict) "watch" | default dict) "workloads" | default list -}}
{{- $groups := dict -}}
{{- range ternary $listed (list $listed) (kindIs "slice" $listed) | compact -}}
{{- $kinds := list -}}
{{- if kindIs "map" . -}}
{{- $kinds = list . -}}
{{- $apiVersion := .apiVersion -}}
{{- with .schedule }}{{ $kinds = append $kinds (dict "apiVersion" $apiVersion "kind" .kind "resource" .resource) }}{{ end -}}
{{- else if hasKey $presets (toString . | trim) -}}
{{- $kinds = get $presets (trim .) -}}
{{- else -}}
{{- fail (printf "config.watch.workloads holds %q, from which the chart cannot derive the daemon's rights; the presets are %s" (toString .) (keys $presets | sortAlpha | join ", ")) -}}
{{- end -}}
{{- range $kinds -}}
{{- $group := .apiVersion | default "" | toString | trim | splitList "/" | first -}}
{{- $resource := .resource | default (include "jobherald.plural" (.kind | default "")) | toString | trim -}}
{{- /* No wildcard and no group of Kubernetes' core can get in. */ -}}
{{- if not (and (regexMatch "^[a-z0-9-]+(\\.[a-z0-9-]+)+$" $group) (regexMatch "^[a-z][a-z0-9-]+$" $resource)) -}}
{{- fail "each entry of config.watch.workloads needs its apiVersion and kind written out, as in {apiVersion: example.com/v1, kind: Export}, so that the chart can derive the daemon's rights" -}}
{{- end -}}
{{- $_ := set $groups $group (append (get $groups $group | default list) $resource | uniq) -}}
{{- end -}}
{{- end -}}
{{- toJson $groups -}}
{{- end -}}

{{/* Takes a kind, and gives the plural that the daemon expects too. */}}
{{- define "jobherald.plural" -}}
{{- $name := toString . | trim | lower -}}
{{- if regexMatch "([sxz]|[cs]h)$" $name }}{{ $name }}es{{ else if regexMatch "[^aeiou]y$" $name }}{{ trimSuffix "y" $name }}ies{{ else }}{{ $name }}s{{ end -}}
{{- end -}}
