# The daemon's configuration file, unchanged; see docs/reference/configuration.md. Empty: all namespaces, printed to the log.
# The chart derives the daemon's rights, its ports and its volume from it. For example, to watch and read Argo's Workflows too:
#   config: {watch: {workloads: [argo]}}
# A change to "sinks", "silences", "api.tokens" or "api.externalURL" is reloaded; any other rolls the Pods.
# It goes into a ConfigMap, so write credentials as ${VAR} or as files, and supply them below.
config: {}

# Variables for ${VAR}, as in a container's spec:
#   envFrom: [{secretRef: {name: jobherald-credentials}}]
env: []
envFrom: []
# Names of existing Secrets. Each key appears as /etc/jobherald/secrets/NAME/KEY, and rotates without a restart.
secretFiles: []

image:
  repository: jobherald
  # Empty: the chart's appVersion.
  tag: ""
  # sha256:...; it takes the tag's place.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# One leads, and the others stand by. More do not add throughput. A history in SQLite needs 1.
replicaCount: 2

# The volume for a history sink with "sqlite", mounted on that file's folder. Without such a sink there is none.
persistence:
  # false: mount one yourself, with extraVolumes.
  enabled: true
  size: 5Gi
  # Empty: the cluster's default. Choose block storage: SQLite is not safe on NFS and the like.
  storageClassName: ""
  # A claim of your own. The chart's is kept on uninstall.
  existingClaim: ""
  annotations: {}
  # Makes the volume writable. 0: set none, for a platform that assigns one, such as OpenShift.
  fsGroup: 65532

# The Service NAME-api, which exists if config has "api".
apiService:
  type: ClusterIP
  port: 80
  annotations: {}

# For the API and the page. Its host and path are those of config.api.externalURL.
ingress:
  enabled: false
  className: ""
  annotations: {}
  # The Secret with the host's certificate. Empty: the Ingress has no TLS of its own.
  tlsSecretName: ""

# GOMEMLIMIT is set to 90% of the memory limit, unless env sets it.
resources:
  requests:
    cpu: 100m
    memory: 160Mi
  limits:
    memory: 1Gi

# debug, info, warn or error
logLevel: info

serviceAccount:
  create: true
  # Empty: the Deployment's name.
  name: ""
  annotations: {}

rbac:
  create: true

podDisruptionBudget:
  enabled: true

# These three need the Prometheus Operator, or Grafana's sidecar. Give each the labels that yours selects.
serviceMonitor:
  enabled: false
  labels: {}
  interval: 30s
prometheusRule:
  enabled: false
  labels: {}
dashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"
  annotations: {}

networkPolicy:
  enabled: false
  # Who may reach the metrics. Empty: nobody. The kubelet's probes always can.
  from:
    - namespaceSelector:
        matchLabels:
          kubernetes.io/metadata.name: monitoring
  # Who may reach the API and the page, such as the ingress controller. Empty: nobody.
  apiFrom: []
  # Egress rules. Empty: egress is not restricted. Rules must cover DNS, the API server, each sink and the heartbeat.
  egress: []

# Asks new Jobs and CronJobs in the whole cluster for a TTL and a bounded backoffLimit; see docs/reference/admission-policy.md.
# It needs Kubernetes 1.30, and only one release in a cluster can have it.
admissionPolicy:
  enabled: false
  # Warn, Audit or Deny
  action: Warn
  # Ask for activeDeadlineSeconds too.
  requireDeadline: false

# Empty: the Pods are spread over nodes and zones where that is possible.
topologySpreadConstraints: []
affinity: {}
nodeSelector: {}
tolerations: []
priorityClassName: ""
podAnnotations: {}
podLabels: {}
extraVolumes: []
extraVolumeMounts: []

# These meet the restricted Pod Security level. The image names its user, so a platform may assign another.
podSecurityContext:
  runAsNonRoot: true
  seccompProfile:
    type: RuntimeDefault
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

# For every object, those of extraObjects too, and for the Pods. No selector has them, so they can change at any upgrade.
commonLabels: {}

# More objects to install with the release, each as YAML or as a string. Both go through tpl; write {{ "{{" }} for a literal {{.
extraObjects: []

# Empty: the release's name, with "-jobherald" added unless it holds that word.
fullnameOverride: ""
