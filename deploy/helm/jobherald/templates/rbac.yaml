{{- /* Takes a dict of root, name, rules and namespace. Without a namespace, the rules hold in all. */ -}}
{{- define "jobherald.grant" -}}
{{- $kind := ternary "ClusterRole" "Role" (empty .namespace) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- include "jobherald.grantMetadata" . | nindent 2 }}
rules:
  {{- include .rules .root | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- include "jobherald.grantMetadata" . | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ .name }}
subjects:
  - kind: ServiceAccount
    name: {{ include "jobherald.serviceAccount" .root }}
    namespace: {{ .root.Release.Namespace | quote }}
{{- end -}}

{{- define "jobherald.grantMetadata" -}}
name: {{ .name }}
{{- with .namespace }}
namespace: {{ quote . }}
{{- end }}
labels:
  {{- include "jobherald.labels" .root | nindent 2 }}
{{- end -}}

{{- define "jobherald.watchRules" -}}
- apiGroups: [batch]
  resources: [jobs, cronjobs]
  verbs: [list, watch]
- apiGroups: [""]
  resources: [pods, events]
  verbs: [list, watch]
# To tell whether a namespace is being deleted, or does not exist. In a Role, this reaches only the Role's own.
- apiGroups: [""]
  resources: [namespaces]
  verbs: [get]
{{- range $group, $resources := include "jobherald.workloadResources" . | fromJson }}
- apiGroups: [{{ quote $group }}]
  resources: {{ toJson $resources }}
  verbs: [list, watch]
{{- end }}
{{- if include "jobherald.readsLogs" . }}
- apiGroups: [""]
  resources: [pods/log]
  verbs: [get]
{{- end }}
{{- end -}}

{{- define "jobherald.stateRules" -}}
{{- $instance := include "jobherald.instanceName" . -}}
# RBAC cannot narrow create to a name.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [{{ quote $instance }}]
  verbs: [get, update, patch]
# The state's chunks have random names, so this reaches every Secret in the namespace.
- apiGroups: [""]
  resources: [secrets]
  verbs: [get, list, create, delete]
- apiGroups: [""]
  resources: [secrets]
  resourceNames: [{{ $instance }}-state]
  verbs: [update]
# The daemon watches the silences. The other verbs are for `jobherald silence` and `jobherald alert`, run in its Pod.
- apiGroups: [""]
  resources: [configmaps]
  verbs: [create]
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [{{ $instance }}-silences]
  verbs: [get, list, watch, update]
{{- end -}}

{{- define "jobherald.reviewRules" -}}
# To ask who a caller of the API is, and where it may list Jobs. Neither request stores anything.
- apiGroups: [authentication.k8s.io]
  resources: [tokenreviews]
  verbs: [create]
- apiGroups: [authorization.k8s.io]
  resources: [subjectaccessreviews]
  verbs: [create]
{{- end -}}

{{- if .Values.rbac.create }}
{{- /* These live outside the release's namespace, so their name includes it. */ -}}
{{- $name := printf "%s-watch.%s" (include "jobherald.fullname" .) .Release.Namespace }}
{{- range include "jobherald.namespaces" . | splitList " " }}
{{- include "jobherald.grant" (dict "root" $ "name" $name "rules" "jobherald.watchRules" "namespace" .) }}
{{- end }}
{{- if include "jobherald.text" (list . "api" "kubernetes") | include "jobherald.isTrue" }}
{{- $name = printf "%s-api.%s" (include "jobherald.fullname" .) .Release.Namespace }}
{{- include "jobherald.grant" (dict "root" . "name" $name "rules" "jobherald.reviewRules" "namespace" "") }}
{{- end }}
{{- /* Named after the instance, so that Helm refuses a second release that would share its Lease and its state. */ -}}
{{- $name = printf "%s-state" (include "jobherald.instanceName" .) }}
{{- include "jobherald.grant" (dict "root" . "name" $name "rules" "jobherald.stateRules" "namespace" (include "jobherald.instanceNamespace" .)) }}
{{- end }}
