{{- $historyFolder := include "jobherald.historyFolder" . -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "jobherald.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicaCount }}
  {{- if include "jobherald.usesSQLite" . }}
  # The old Pod must let go of the volume first: the new one may be on another node.
  strategy:
    type: Recreate
  {{- else }}
  # A replica goes only when its successor is ready, so a bad config cannot take the daemon down.
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  {{- end }}
  selector:
    matchLabels:
      {{- include "jobherald.selectorLabels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "jobherald.joinLabels" (list .Values.commonLabels .Values.podLabels (include "jobherald.selectorLabels" . | fromYaml)) | nindent 8 }}
      annotations:
        checksum/config: {{ include "jobherald.restartChecksum" . | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: {{ include "jobherald.serviceAccount" . }}
      enableServiceLinks: false
      {{- range $key := list "imagePullSecrets" "priorityClassName" "affinity" "nodeSelector" "tolerations" "topologySpreadConstraints" }}
      {{- with get $.Values $key }}
      {{- dict $key . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- if not .Values.topologySpreadConstraints }}
      topologySpreadConstraints:
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              {{- include "jobherald.selectorLabels" $ | nindent 14 }}
        {{- end }}
      {{- end }}
      securityContext:
        {{- include "jobherald.podSecurityContext" . | nindent 8 }}
      containers:
        - name: jobherald
          image: {{ include "jobherald.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [run, --config=/etc/jobherald/config/config.yaml, --log-level={{ .Values.logLevel | default "info" }}]
          {{- $env := .Values.env | default list }}
          {{- $memory := include "jobherald.goMemoryLimit" . }}
          {{- range $env }}{{ if eq .name "GOMEMLIMIT" }}{{ $memory = "" }}{{ end }}{{ end }}
          {{- with $memory }}{{ $env = prepend $env (dict "name" "GOMEMLIMIT" "value" .) }}{{ end }}
          {{- /* SQLite sorts large results in temporary files, and the root file system is read-only. */}}
          {{- with $historyFolder }}{{ $env = prepend $env (dict "name" "SQLITE_TMPDIR" "value" .) }}{{ end }}
          {{- with $env }}
          env:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          {{- with .Values.envFrom }}
          envFrom:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            - name: http
              containerPort: {{ include "jobherald.port" . }}
            {{- with include "jobherald.apiPort" . }}
            - name: api
              containerPort: {{ . }}
            {{- end }}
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
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            {{- toYaml .Values.securityContext | nindent 12 }}
          # No subPath: the kubelet would not update the files.
          volumeMounts:
            - name: config
              mountPath: /etc/jobherald/config
              readOnly: true
            {{- range $i, $secret := .Values.secretFiles }}
            - name: secret-{{ $i }}
              mountPath: /etc/jobherald/secrets/{{ $secret }}
              readOnly: true
            {{- end }}
            {{- with $historyFolder }}
            - name: history
              mountPath: {{ quote . }}
            {{- end }}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: config
          configMap:
            name: {{ include "jobherald.fullname" . }}
        {{- range $i, $secret := .Values.secretFiles }}
        - name: secret-{{ $i }}
          secret:
            secretName: {{ quote $secret }}
        {{- end }}
        {{- if $historyFolder }}
        - name: history
          persistentVolumeClaim:
            claimName: {{ include "jobherald.historyClaim" . | quote }}
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
