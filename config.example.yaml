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
  workloads: []               # other kinds to watch: argo, spark, ray, jobset, trainer, tekton, velero, or your own
  includeAnnotations: []      # the only annotations that leave the cluster
  stuckAfter: 5m              # how long a Job may be unable to move
  missedAfter: 5m             # how late a CronJob's run may be
  expectedDuration: 0s        # 0s: a Job is overdue only by its own annotation
  learnDurations: false       # each series learns its usual duration, and runs far from it are reported
  successWithin: 0s           # how long a CronJob may go without a success; 0s: only by its own annotation
  startWithin: 0s             # how long a Job may stay suspended or queued before its first start; 0s: likewise
  timeZone: UTC               # the control plane's, for CronJobs that name none
  logLines: 0                 # lines of the failed container's log; off, because logs hold secrets
  progressFromLogs: false     # lets Jobs print their progress
  # sidecars: ["*-proxy"]     # names of containers that are not the work, in place of the default list

# heartbeat: {url: "${HEARTBEAT_URL}", interval: 1m}   # requested by a healthy leader
pprof: false                  # serves /debug/pprof/ on "listen"

# Recurring windows in which the sinks for people stay quiet. There are none by default. A change here needs no restart.
silences:
  - {match: {namespaces: [data-*]}, schedule: "0 2 * * 6", for: 4h, timeZone: Europe/Berlin}

# Without sinks, events are printed on standard output. A change here needs no restart.
# ${VAR} reads the environment. Each secret has a ...File twin, which is read again when it changes.
sinks:
  - name: alerts
    # This is the default of sinks for people. Other sinks get everything.
    events: [job.failed, job.lost, job.stuck, job.overdue, cronjob.missed, cronjob.stale, cronjob.recovered]
    match:                           # all that is given must hold
      namespaces: [billing, data-*]
      selector: tier!=test
      expr: data.cause.reason != "Evicted"   # CEL; an absent field reads as its zero value
    retryFor: 24h                    # after this, an event becomes a dead letter
    alerts:                          # for sinks that reach people; a webhook follows these rules only if it has the key
      afterFailures: 1               # failed runs in a row before the first message
      repeatAfter: 1h                # how long trouble of that kind is then not told again
      remindAfter: 0s                # tell again of what is still open; 0s: never
    report: {schedule: "0 8 * * 1-5", timeZone: Europe/Berlin}   # for Slack, Teams and mail; default: none
    slack:
      token: ${SLACK_TOKEN}          # with channel; or webhookURL alone
      # appToken: ${SLACK_APP_TOKEN}  # turns the buttons on
      channel: "#alerts"             # without the quotes, # starts a comment
      teams:                         # the first match wins; without one, Jobs' annotations are ignored
        - {namespaces: [data-*], channel: "#data", allowChannels: ["#data-*"], allowMentions: [S0123ABCD]}
        - {namespaces: [billing], mention: [S0456EFGH], afterFailures: 2}   # also: events
      links:
        - {text: Logs, url: "https://logs.example.com/search?namespace={{.Namespace}}&job={{.Name}}"}
      # template: "*{{.Name}}*: {{.Summary}}"

  - name: pager
    match: {selector: oncall=true}
    pagerduty:
      routingKey: ${PAGERDUTY_KEY}   # the Integration Key of an Events API v2 integration

  - name: prometheus
    alertmanager:
      urls: ["http://alertmanager-0:9093", "http://alertmanager-1:9093"]   # every replica
      labels: {env: prod, team: "{{.Job.Labels.team}}"}

  - name: office
    msteams:
      webhookURL: ${TEAMS_URL}       # from the channel's Workflows; links work as for Slack

  - name: mail
    email:
      server: smtp.example.com:587
      tlsMode: starttls              # or implicit, the default on port 465; or none
      from: jobs@example.com
      to: [ops@example.com]
      teams: [{namespaces: [data-*], to: [data@example.com], allowDomains: [example.com]}]   # for jobherald/email
      hello: jobs.example.com        # the name in EHLO; by default the domain of from
      user: jobs
      password: ${SMTP_PASSWORD}

  - name: bus
    nats:
      url: nats://nats:4222
      subjectPrefix: jobherald
      jetstream: {stream: JOBS, create: true}   # leave out for core NATS
      kv: {bucket: JOBS, create: true, keep: 7d}   # each run's latest event, and each series' status; default: none
      # credentialsFile: /etc/nats/jobherald.creds

  - name: tracker
    webhook:
      url: https://tracker.example.com/events
      secret: ${WEBHOOK_SECRET}      # whsec_...; a list while you rotate it
      headers:
        Authorization: Bearer ${TRACKER_TOKEN}
      timeout: 15s
      # tls: {caFile: /etc/tls/ca.crt, certFile: /etc/tls/tls.crt, keyFile: /etc/tls/tls.key}
      # body: '{"text": {{json .Summary}}}'   # in place of the event; see also contentType
      # In place of url: where these namespaces' jobherald/callback annotation may point.
      # callbacks: [{namespaces: [batch], prefix: "http://api.batch.svc:8000/jobs/"}]

  - name: log
    console: {format: json}          # or text

  - name: history
    history:
      postgres: ${DATABASE_URL}      # or, for one replica, sqlite: /var/lib/jobherald/history.db
      keep: 90d

# The API and the page. They are off by default, and need one history sink. Only "listen" needs a restart.
api:
  listen: ":8081"
  tokens:                            # one of tokens, kubernetes and anonymous is required
    - {name: billing-api, token: "${BILLING_TOKEN}", namespaces: [billing]}   # ["*"]: all
    - {name: on-call, token: "${ON_CALL_TOKEN}", namespaces: ["*"], write: true}   # may also acknowledge, silence and resolve
  kubernetes: false                  # accept the cluster's tokens; a caller sees where it may list Jobs, and acts where it may patch them
  anonymous: false                   # everyone reads everything, and nobody acts: for loopback, or behind an authenticating proxy
  externalURL: https://jobs.example.com   # messages link here; default: none
