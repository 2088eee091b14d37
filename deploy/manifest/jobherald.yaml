# Generated from deploy/helm/jobherald by "make manifest". Do not edit.
apiVersion: v1
kind: Namespace
metadata:
  name: jobherald
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: jobherald
  namespace: "jobherald"
  labels:
    app.kubernetes.io/instance: jobherald
    app.kubernetes.io/name: jobherald
spec:
  # Neither a lone replica nor a broken one blocks a node's drain.
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: jobherald
      app.kubernetes.io/instance: "jobherald"
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: jobherald
  namespace: "jobherald"
  labels:
    app.kubernetes.io/instance: jobherald
    app.kubernetes.io/name: jobherald
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: jobherald
  namespace: "jobherald"
  labels:
    app.kubernetes.io/instance: jobherald
    app.kubernetes.io/name: jobherald
data:
  config.yaml: |
    {}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: jobherald-watch.jobherald
  labels:
    app.kubernetes.io/instance: jobherald
    app.kubernetes.io/name: jobherald
rules:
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
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: jobherald-watch.jobherald
  labels:
    app.kubernetes.io/instance: jobherald
    app.kubernetes.io/name: jobherald
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: jobherald-watch.jobherald
subjects:
  - kind: ServiceAccount
    name: jobherald
    namespace: "jobherald"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: jobherald-state
  namespace: "jobherald"
  labels:
    app.kubernetes.io/instance: jobherald
    app.kubernetes.io/name: jobherald
rules:
  # RBAC cannot narrow create to a name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: ["jobherald"]
    verbs: [get, update, patch]
  # The state's chunks have random names, so this reaches every Secret in the namespace.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, create, delete]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [jobherald-state]
    verbs: [update]
  # The daemon watches the silences. The other verbs are for `jobherald silence` and `jobherald alert`, run in its Pod.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [jobherald-silences]
    verbs: [get, list, watch, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: jobherald-state
  namespace: "jobherald"
  labels:
    app.kubernetes.io/instance: jobherald
    app.kubernetes.io/name: jobherald
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: jobherald-state
subjects:
  - kind: ServiceAccount
    name: jobherald
    namespace: "jobherald"
---
# For Prometheus to find every replica, ready or not.
apiVersion: v1
kind: Service
metadata:
  name: jobherald
  namespace: "jobherald"
  labels:
    app.kubernetes.io/instance: jobherald
    app.kubernetes.io/name: jobherald
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: jobherald
    app.kubernetes.io/instance: "jobherald"
  ports:
    - name: http
      port: 8080
      targetPort: http
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: jobherald
  namespace: "jobherald"
  labels:
    app.kubernetes.io/instance: jobherald
    app.kubernetes.io/name: jobherald
spec:
  replicas: 2
  # A replica goes only when its successor is ready, so a bad config cannot take the daemon down.
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      app.kubernetes.io/name: jobherald
      app.kubernetes.io/instance: "jobherald"
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: jobherald
        app.kubernetes.io/name: jobherald
    spec:
      serviceAccountName: jobherald
      enableServiceLinks: false
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: jobherald
              app.kubernetes.io/instance: "jobherald"
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: jobherald
              app.kubernetes.io/instance: "jobherald"
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: jobherald
          image: "jobherald:dev"
          imagePullPolicy: IfNotPresent
          args: [run, --config=/etc/jobherald/config/config.yaml, --log-level=info]
          env:
            - name: GOMEMLIMIT
              value: "966367641"
          ports:
            - name: http
              containerPort: 8080
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
          # A refused config then shows in `kubectl describe pod`.
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            limits:
              memory: 1Gi
            requests:
              cpu: 100m
              memory: 160Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
          # No subPath: the kubelet would not update the files.
          volumeMounts:
            - name: config
              mountPath: /etc/jobherald/config
              readOnly: true
      volumes:
        - name: config
          configMap:
            name: jobherald
