# Every key is optional. Outside "sinks", the values shown are the defaults unless a comment says otherwise.
# Check a file, and try its sinks, with: jobherald check --config FILE --send

cluster: prod     # a DNS label, named in every event; default: default
listen: ":8080"   # /healthz, /readyz and /metrics

# Names the Lease and the saved state. Replicas share it.
instance:
  namespace: ""   # empty: the daemon's own
  name: jobherald

leaderElection:
  leaseDuration: 15s
  renewDeadline: 10s
  retryPeriod: 1s

watch:
  namespaces: []              # empty: all. With a list, Roles in those namespaces are enough
  excludeNamespaces: [ci-*]   # default: none
  selector: ""                # a label selector, such as team=billing
  includeAnnotations: []      # the only annotations that leave the cluster
  stuckAfter: 5m              # how long a Job may be unable to move
  missedAfter: 5m             # how late a CronJob's run may be
  expectedDuration: 0s        # 0s: a Job is overdue only by its own annotation
  timeZone: UTC               # the control plane's, for CronJobs that name none
  logLines: 0                 # lines of the failed container's log; off, because logs hold secrets
  progressFromLogs: false     # lets Jobs print their progress
  # sidecars: ["*-proxy"]     # names of containers that are not the work, in place of the default list

# heartbeat: {url: "${HEARTBEAT_URL}", interval: 1m}   # requested by a healthy leader
pprof: false                  # serves /debug/pprof/ on "listen"

# Without sinks, events are printed on standard output. A change here needs no restart.
# ${VAR} reads the environment. Each secret has a ...File twin, which is read again when it changes.
sinks:
  - name: alerts
    # This is Slack's default. Other sinks get everything.
    events: [job.failed, job.lost, job.stuck, job.overdue, cronjob.missed, cronjob.recovered]
    match:                           # all that is given must hold
      namespaces: [billing, data-*]
      selector: tier!=test
      expr: data.cause.reason != "Evicted"   # CEL; an absent field reads as its zero value
    retryFor: 24h                    # after this, an event becomes a dead letter
    slack:
      token: ${SLACK_TOKEN}          # with channel; or webhookURL alone
      channel: "#alerts"             # without the quotes, # starts a comment
      afterFailures: 1               # a CronJob's failures in a row before the first message
      repeatAfter: 1h                # how long its further failures stay out of the channel
      teams:                         # the first match wins; without one, Jobs' annotations are ignored
        - {namespaces: [data-*], channel: "#data", allowChannels: ["#data-*"], allowMentions: [S0123ABCD]}
      links:
        - {text: Logs, url: "https://logs.example.com/search?namespace={{.Namespace}}&job={{.Name}}"}
      # template: "*{{.Name}}*: {{.Summary}}"

  - name: bus
    nats:
      url: nats://nats:4222
      subjectPrefix: jobherald
      jetstream: {stream: JOBS, create: true}   # leave out for core NATS
      # credentialsFile: /etc/nats/jobherald.creds

  - name: tracker
    webhook:
      url: https://tracker.example.com/events
      secret: ${WEBHOOK_SECRET}      # whsec_...; a list while you rotate it
      headers:
        Authorization: Bearer ${TRACKER_TOKEN}
      timeout: 15s
      # tls: {caFile: /etc/tls/ca.crt, certFile: /etc/tls/tls.crt, keyFile: /etc/tls/tls.key}
      # In place of url: where these namespaces' jobherald/callback annotation may point.
      # callbacks: [{namespaces: [batch], prefix: "http://api.batch.svc:8000/jobs/"}]

  - name: log
    console: {format: json}          # or text
