# The rights of a jobherald that runs in the namespace "jobherald" and watches all namespaces.
# With watch.namespaces, replace the ClusterRoleBinding with a RoleBinding in each of them.
# These are the chart's rules, without its resource names, so that they serve an instance of any name.
apiVersion: v1
kind: Namespace
metadata:
  name: jobherald
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: jobherald
  namespace: jobherald
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: jobherald-watch
rules:
  - apiGroups: [batch]
    resources: [jobs, cronjobs]
    verbs: [list, watch]
  # Pods give causes. Events tell why a Pod is not created or started, and how a Job ended that vanished during an outage.
  - apiGroups: [""]
    resources: [pods, events]
    verbs: [list, watch]
  # To page nobody for work that goes with its namespace, and to warn of one in watch.namespaces that does not exist.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
---
# Bind this too only for watch.logLines or watch.progressFromLogs.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: jobherald-logs
rules:
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: jobherald-watch
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: jobherald-watch}
subjects:
  - {kind: ServiceAccount, name: jobherald, namespace: jobherald}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: jobherald-state
  namespace: jobherald
rules:
  # patch is for `jobherald redeliver`, run in the daemon's Pod.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update, patch]
  # This reaches every Secret in the namespace, so give jobherald one of its own.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, create, update, delete]
  # The daemon watches NAME-silences. The other verbs are for `jobherald silence` and `jobherald alert`, run in its Pod.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: jobherald-state
  namespace: jobherald
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: jobherald-state}
subjects:
  - {kind: ServiceAccount, name: jobherald, namespace: jobherald}
