# Every value of the chart, away from its default.
config:
  listen: ":9100"
  watch: {namespaces: [default], logLines: 20}
  sinks: [{name: history, history: {sqlite: /var/lib/jobherald/history.db}}]
  api: {listen: ":9101", kubernetes: true, externalURL: "https://tools.example.com/jobs"}
env: [{name: HTTPS_PROXY, value: "http://proxy.example.com:3128"}]
envFrom: [{secretRef: {name: credentials}}]
secretFiles: [nats, tls.example.com]
image: {repository: example.com/jobherald, tag: v1.2.3, pullPolicy: Always}
imagePullSecrets: [{name: registry}]
replicaCount: 1
persistence: {size: 1Gi, storageClassName: fast, annotations: {example.com/backup: daily}, fsGroup: 1000}
apiService: {type: NodePort, port: 8000, annotations: {example.com/note: "1"}}
ingress: {enabled: true, className: nginx, annotations: {example.com/note: "1"}, tlsSecretName: tools-tls}
resources: {limits: {cpu: 1, memory: 1Gi}}
logLevel: debug
serviceAccount: {name: herald, annotations: {example.com/role: herald}}
serviceMonitor: {enabled: true, labels: {release: prometheus}, interval: 1m}
prometheusRule: {enabled: true, labels: {release: prometheus}}
dashboard: {enabled: true, annotations: {grafana_folder: Batch}}
networkPolicy:
  enabled: true
  from: [{podSelector: {}}]
  apiFrom: [{namespaceSelector: {}}]
  egress: [{ports: [{port: 443}, {port: 53, protocol: UDP}]}]
admissionPolicy: {enabled: true, action: Deny, requireDeadline: true}
topologySpreadConstraints: [{topologyKey: rack, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway, labelSelector: {}}]
affinity:
  nodeAffinity:
    preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, preference: {matchExpressions: [{key: spot, operator: DoesNotExist}]}}]
nodeSelector: {kubernetes.io/os: linux}
tolerations: [{key: system, operator: Exists}]
priorityClassName: system-cluster-critical
podAnnotations: {example.com/note: "1"}
podLabels: {team: platform}
extraVolumes: [{name: ca, configMap: {name: ca}}]
extraVolumeMounts: [{name: ca, mountPath: /etc/ca}]
podSecurityContext: {runAsUser: 1000}
fullnameOverride: herald
commonLabels: {example.com/cost-center: "123", audited: "true"}
extraObjects:
  - {apiVersion: v1, kind: Secret, metadata: {name: "{{ .Release.Name }}-credentials", namespace: "{{ .Release.Namespace }}"}}
  - "{apiVersion: v1, kind: Secret, metadata: {name: nats, namespace: {{ .Release.Namespace }} }}"
