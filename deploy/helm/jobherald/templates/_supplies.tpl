{{/*
Whether the Pods will have the files and variables that the config names, and which credentials it spells out.
config/helm.go has the same rules for `jobherald check --values`, and test/deploy holds the two together.
*/}}

{{/* Takes (list NAME VALUE). Gives a line of JSON, [NAME, TEXT], for each single value in it. */}}
{{- define "jobherald.flatten" -}}
{{- $name := first . -}}
{{- $value := last . -}}
{{- if kindIs "map" $value -}}
{{- range $key, $item := $value }}{{ include "jobherald.flatten" (list (printf "%s.%s" $name $key) $item) }}{{ end -}}
{{- else if kindIs "slice" $value -}}
{{- range $i, $item := $value }}{{ include "jobherald.flatten" (list (ternary (printf "%s[%d]" $name $i) $name (kindIs "map" $item)) $item) }}{{ end -}}
{{- else if $value -}}
{{- printf "%s\n" (list $name (toString $value | trim) | toJson) -}}
{{- end -}}
{{- end -}}

{{/* Those lines for the config. The daemon passes over "x-" keys, and only its own build knows what another kind of sink reads. */}}
{{- define "jobherald.settings" -}}
{{- range $key, $value := .Values.config -}}
{{- if eq $key "sinks" -}}
{{- range $i, $sink := $value -}}
{{- $known := pick ($sink | default dict) "name" "events" "match" "retryFor" "alerts" "report" "alertmanager" "console" "email" "history" "msteams" "nats" "pagerduty" "slack" "webhook" -}}
{{- include "jobherald.flatten" (list (printf "config.sinks[%d]" $i) $known) -}}
{{- end -}}
{{- else if not (hasPrefix "x-" $key) -}}
{{- include "jobherald.flatten" (list (printf "config.%s" $key) $value) -}}
{{- end -}}
{{- end -}}
{{- end -}}

{{/* Takes a setting's name. Gives its key within a sink's kind, a token or the heartbeat, which is where secrets are. */}}
{{- define "jobherald.keyOf" -}}
{{- $owner := regexFind `^config\.(heartbeat|api\.tokens\[\d+\]|sinks\[\d+\]\.\w+)\.` . -}}
{{- if $owner }}{{ trimPrefix $owner . }}{{ end -}}
{{- end -}}

{{/* Not empty if the values give an admission webhook a cue to add files or variables. */}}
{{- define "jobherald.mayBeInjected" -}}
{{- if or .Values.podAnnotations .Values.podLabels .Values.serviceAccount.annotations }}true{{ end -}}
{{- end -}}

{{/* Takes (list $ NAME). Says what is wrong if nothing can supply that variable. */}}
{{- define "jobherald.variableProblem" -}}
{{- $root := first . -}}
{{- $name := last . -}}
{{- $mayHave := or (include "jobherald.mayBeInjected" $root) (regexMatch `^(PATH|HOME|HOSTNAME|KUBERNETES_(SERVICE_|PORT).*|GOMEMLIMIT|SQLITE_TMPDIR)$` $name) -}}
{{- range $root.Values.env }}{{ $mayHave = or $mayHave (eq (toString .name) $name) }}{{ end -}}
{{- range $root.Values.envFrom }}{{ $mayHave = or $mayHave (hasPrefix (.prefix | default "") $name) }}{{ end -}}
{{- if not $mayHave -}}
the environment variable {{ $name }} is not set in the Pods; add it to env, or its Secret to envFrom
{{- end -}}
{{- end -}}

{{/* Takes (list $ PATH). Says what is wrong if nothing can supply that file, and does not quote what may be a secret under the wrong key. */}}
{{- define "jobherald.fileProblem" -}}
{{- $root := first . -}}
{{- $file := printf "/%s" (last .) | clean -}}
{{- /* These hold the service account's token, and an image's CA certificates. */ -}}
{{- $folders := list "/var/run/secrets" "/etc/ssl" "/etc/pki" "/usr" -}}
{{- range (include "jobherald.sqliteFiles" $root | fromJson).files }}{{ $folders = append $folders (dir .) }}{{ end -}}
{{- range $root.Values.secretFiles }}{{ $folders = append $folders (printf "/etc/jobherald/secrets/%s" .) }}{{ end -}}
{{- /* An injector stays out of the chart's own folder, unless it is told to go there. */ -}}
{{- $mayHave := and (include "jobherald.mayBeInjected" $root) (not (hasPrefix "/etc/jobherald/" $file)) -}}
{{- range $root.Values.podAnnotations }}{{ $mayHave = or $mayHave (contains "/etc/jobherald" .) }}{{ end -}}
{{- range $root.Values.extraVolumeMounts -}}
{{- $at := printf "/%v" .mountPath | clean -}}
{{- $folders = append $folders $at -}}
{{- $mayHave = or $mayHave (eq $file $at) -}}
{{- end -}}
{{- range $folders }}{{ $mayHave = or $mayHave (hasPrefix (printf "%s/" (trimSuffix "/" .)) $file) }}{{ end -}}
{{- if not $mayHave -}}
{{- with regexFind `^/etc/jobherald/secrets/[^/]+/` $file | trimSuffix "/" -}}
no Secret is mounted at {{ . }}; add {{ base . }} to secretFiles
{{- else -}}
no volume is mounted at this path; use secretFiles and /etc/jobherald/secrets/SECRET/KEY, or extraVolumeMounts
{{- end -}}
{{- end -}}
{{- end -}}

{{/* Running Pods would refuse such a config and carry on, so the fault might show only when a node is drained. */}}
{{- define "jobherald.checkSupplies" -}}
{{- $problems := list -}}
{{- range include "jobherald.settings" . | splitList "\n" | compact -}}
{{- $name := fromJsonArray . | first -}}
{{- $text := fromJsonArray . | last | replace "$${" "$" -}}
{{- range $.Values.env }}{{ if hasKey . "value" }}{{ $text = replace (printf "${%v}" .name) (toString .value) $text }}{{ end }}{{ end -}}
{{- $found := list -}}
{{- range regexFindAll `\$\{[A-Za-z_]\w*\}` $text -1 -}}
{{- $found = include "jobherald.variableProblem" (list $ (trimAll "${}" .)) | append $found -}}
{{- else -}}
{{- if and $text (include "jobherald.keyOf" $name | regexMatch `^((tls\.)?\w+File|headersFile\..*)$`) -}}
{{- $found = include "jobherald.fileProblem" (list $ $text) | list -}}
{{- end -}}
{{- end -}}
{{- range compact $found }}{{ $problems = printf "%s: %s" $name . | append $problems }}{{ end -}}
{{- end -}}
{{- with $problems }}{{ uniq . | join "\n" | printf "the Pods would lack what the config needs:\n%s" | fail }}{{ end -}}
{{- end -}}

{{/* The names of the settings that spell out a credential, a line for each. Many a URL and header holds none. */}}
{{- define "jobherald.literalCredentials" -}}
{{- /* This finds a password, a NATS token, a parameter that is named like a secret, or a path that looks random. */ -}}
{{- $inURL := `(?i)://[^/@]*:[^/@\s]+@|(nats|tls|wss?)://[^/@\s]+@|(key|password|secret|sig|token)=[^&\s/]|https?://[^/]*/.*([a-z0-9]{20}|[\w-]{40}|[0-9a-f]{8}(-[0-9a-f]{4}){3})` -}}
{{- $names := list -}}
{{- range include "jobherald.settings" . | splitList "\n" | compact -}}
{{- $name := fromJsonArray . | first -}}
{{- $text := fromJsonArray . | last | replace "$${" "$" -}}
{{- $literal := regexReplaceAll `\$\{\w+\}` $text " " -}}
{{- $key := include "jobherald.keyOf" $name -}}
{{- $isNamedSo := regexMatch `(?i)auth|cookie|key|password|secret|token|webhookURL` $key -}}
{{- $mayBeSecret := or (regexMatch `^(urls?|postgres|headers\..*)$` $key) (and $isNamedSo (regexMatch `^\w+$` $key) (not (hasSuffix "File" $key))) -}}
{{- if and $mayBeSecret (or (and $isNamedSo (eq $literal $text)) (regexMatch $inURL $literal)) -}}
{{- $names = append $names $name -}}
{{- end -}}
{{- end -}}
{{- uniq $names | join "\n" -}}
{{- end -}}
