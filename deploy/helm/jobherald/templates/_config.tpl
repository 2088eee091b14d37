{{/*
What the chart needs to know of the daemon's config, read as the daemon reads it: any key may be
absent or null, a list of one may be the value alone, and a number or a boolean may be in quotes.
*/}}

{{/* Takes (list $ SECTION KEY). Gives the value as JSON, under "value". */}}
{{- define "jobherald.setting" -}}
{{- $root := index . 0 -}}
{{- $section := get ($root.Values.config | default dict) (index . 1) | default dict -}}
{{- if not (kindIs "map" $section) -}}
{{- fail (printf "config.%s must hold keys, such as %s" (index . 1) (index . 2)) -}}
{{- end -}}
{{- $setting := dict "value" (get $section (index . 2) | default "") | toJson -}}
{{- if and $root.Values.rbac.create (contains "${" $setting) -}}
{{- fail (printf "config.%s.%s holds a ${VAR}, so the chart cannot derive the daemon's rights from it; write the value out, or set rbac.create=false and grant them yourself" (index . 1) (index . 2)) -}}
{{- end -}}
{{- $setting -}}
{{- end -}}

{{- define "jobherald.text" -}}
{{- (include "jobherald.setting" . | fromJson).value | toString | trim -}}
{{- end -}}

{{/* A list's items, with spaces between them. */}}
{{- define "jobherald.words" -}}
{{- $value := (include "jobherald.setting" . | fromJson).value -}}
{{- range ternary $value (list $value) (kindIs "slice" $value) | compact }} {{ ternary (int64 .) . (kindIs "float64" .) }}{{ end -}}
{{- end -}}

{{/* These two take a text, and give none for "no". */}}
{{- define "jobherald.isTrue" -}}
{{- if has (lower .) (list "true" "yes" "y" "on") }}true{{ end -}}
{{- end -}}

{{- define "jobherald.isLoopback" -}}
{{- if regexMatch "^(127\\.|localhost:|\\[::1\\])" . }}true{{ end -}}
{{- end -}}

{{- define "jobherald.instanceName" -}}
{{- include "jobherald.text" (list . "instance" "name") | default "jobherald" -}}
{{- end -}}

{{- define "jobherald.instanceNamespace" -}}
{{- include "jobherald.text" (list . "instance" "namespace") | default .Release.Namespace -}}
{{- end -}}

{{/* The listed namespaces that are not also excluded, with spaces between them. Empty: all namespaces. */}}
{{- define "jobherald.namespaces" -}}
{{- $listed := include "jobherald.words" (list . "watch" "namespaces") | splitList " " | compact | uniq | sortAlpha -}}
{{- if $listed -}}
{{- $patterns := include "jobherald.words" (list . "watch" "excludeNamespaces") | trim -}}
{{- $excluded := printf "^(%s)$" ($patterns | replace "*" ".*" | replace "?" "." | replace " " "|") -}}
{{- $watched := list -}}
{{- range $listed -}}
{{- if not (regexMatch "^([a-z0-9]([a-z0-9-]*[a-z0-9])?|.*\\$\\{.*)$" .) -}}
{{- fail (printf "config.watch.namespaces holds %q, which is not a namespace's name; write a list without patterns, as in [a, b]" .) -}}
{{- else if not (regexMatch $excluded .) -}}
{{- $watched = append $watched . -}}
{{- end -}}
{{- end -}}
{{- join " " $watched | required "config.watch.excludeNamespaces covers all of config.watch.namespaces, which leaves nothing to watch" -}}
{{- end -}}
{{- end -}}

{{/* Not empty if a feature that reads logs is on. */}}
{{- define "jobherald.readsLogs" -}}
{{- $lines := include "jobherald.text" (list . "watch" "logLines") | int -}}
{{- $progress := include "jobherald.text" (list . "watch" "progressFromLogs") -}}
{{- if or (gt $lines 0) (include "jobherald.isTrue" $progress) }}true{{ end -}}
{{- end -}}

{{- define "jobherald.port" -}}
{{- $listen := get (.Values.config | default dict) "listen" | default ":8080" | toString | trim -}}
{{- $port := regexFind ":[0-9]+$" $listen | trimPrefix ":" | atoi -}}
{{- if or (eq $port 0) (include "jobherald.isLoopback" $listen) -}}
{{- fail (printf "config.listen is %q, where the kubelet's probes cannot find the daemon; write it like \":8080\"" $listen) -}}
{{- end -}}
{{- $port -}}
{{- end -}}

{{/* Covers what the daemon reads only at its start. It reloads "sinks", "silences" and the API's tokens and URL, and passes over "x-" keys. */}}
{{- define "jobherald.restartChecksum" -}}
{{- $needsRestart := dict -}}
{{- range $key, $value := .Values.config -}}
{{- if not (or (eq $key "sinks") (eq $key "silences") (hasPrefix "x-" $key)) -}}
{{- $_ := set $needsRestart $key $value -}}
{{- end -}}
{{- end -}}
{{- with $needsRestart.api -}}
{{- $_ := set $needsRestart "api" (omit . "tokens" "externalURL") -}}
{{- end -}}
{{- toJson $needsRestart | sha256sum -}}
{{- end -}}
