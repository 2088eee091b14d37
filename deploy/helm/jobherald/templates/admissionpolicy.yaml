{{- with .Values.admissionPolicy }}
{{- if .enabled }}
{{- if not (semverCompare ">=1.30.0-0" $.Capabilities.KubeVersion.Version) }}
{{- fail "admissionPolicy.enabled needs Kubernetes 1.30 or newer" }}
{{- end }}
{{- /* files/policy.yaml is a copy of deploy/policy/policy.yaml, which `make manifest` renews. */}}
{{- $documents := $.Files.Get "files/policy.yaml" | splitList "\n---\n" }}
{{- $policy := first $documents | fromYaml }}
{{- $binding := last $documents | fromYaml }}
{{- $_ := set (first $policy.spec.variables) "expression" (.requireDeadline | default false | toString) }}
{{- $_ = set $binding.spec "validationActions" (list .action) }}
{{- range list $policy $binding }}
{{- $_ = set .metadata "labels" (include "jobherald.labels" $ | fromYaml) }}
---
{{ toYaml . }}
{{- end }}
{{- end }}
{{- end }}
