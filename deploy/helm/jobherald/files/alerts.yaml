# Prometheus alert rules for a scrape job named "jobherald". The chart narrows them to its own release.
# Replicas are aggregated away, so that a change of leader does not restart an alert's clock.
groups:
  - name: jobherald
    rules:
      - alert: JobheraldNoLeader
        expr: |
          max by (cluster, namespace, job) (jobherald_leader{job="jobherald"}) == 0
          or absent(jobherald_leader{job="jobherald"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No replica of jobherald leads, so no Job is reported.
          description: Look at its Pods and their logs. A Job that is created and deleted meanwhile may never be reported.

      - alert: JobheraldWatchStale
        expr: |
          max by (cluster, namespace, job) (
            (jobherald_watches_failing{job="jobherald"} > 0 unless ignoring (resource) jobherald_resource_watches_failing{job="jobherald",resource="jobs"} == 0)
            or (time() - jobherald_apiserver_last_contact_timestamp_seconds{job="jobherald"} > 180 and jobherald_leader{job="jobherald"} == 1)
          )
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The leader of jobherald cannot watch some or all Jobs.
          description: Its log names the namespace and the cause, such as a missing Role.

      - alert: JobheraldWatchDegraded
        expr: max by (cluster, namespace, job, resource) (jobherald_resource_watches_failing{job="jobherald",resource!="jobs"}) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The leader of jobherald cannot watch {{ $labels.resource }}.
          description: Verdicts still flow. `jobherald status` names the namespace, the cause and what does not work meanwhile.

      - alert: JobheraldSinkFailing
        expr: |
          sum by (cluster, namespace, job, sink) (increase(jobherald_deliveries_total{job="jobherald",result=~"try_later|fix_setup"}[5m])) > 0
          unless sum by (cluster, namespace, job, sink) (increase(jobherald_deliveries_total{job="jobherald",result="delivered"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Every attempt to deliver to sink {{ $labels.sink }} fails.
          description: Its events are kept and retried. `jobherald status` shows the last error.

      - alert: JobheraldBacklogGrowing
        expr: |
          max by (cluster, namespace, job, sink) (jobherald_queue_depth{job="jobherald"}) > 1000
          and max by (cluster, namespace, job, sink) (jobherald_queue_depth{job="jobherald"})
            > max by (cluster, namespace, job, sink) (jobherald_queue_depth{job="jobherald"} offset 10m)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Sink {{ $labels.sink }} takes events more slowly than they come.
          description: At 60,000 pending events, some are dropped. Speed the sink up, or narrow its events.

      - alert: JobheraldBacklogOld
        expr: max by (cluster, namespace, job, sink) (jobherald_oldest_pending_age_seconds{job="jobherald"}) > 900
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: An event has waited over 15 minutes for sink {{ $labels.sink }}.
          description: After the sink's retryFor it becomes a dead letter. `jobherald status` shows the last error.

      - alert: JobheraldSinkRemoved
        expr: max by (cluster, namespace, job, sink) (jobherald_removed_sink_events{job="jobherald"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Sink {{ $labels.sink }} has left the config, and its events are held for an hour.
          description: If the config was cut short, put the sink back. If it is gone for good, run `jobherald redeliver --discard --sink {{ $labels.sink }}`.

      - alert: JobheraldDeadLetters
        expr: max by (cluster, namespace, job, sink) (jobherald_dead_letters{job="jobherald"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Sink {{ $labels.sink }} has dead letters.
          description: "`jobherald status` gives the reasons, and `jobherald redeliver` queues or discards them."

      - alert: JobheraldSinkProblem
        expr: max by (cluster, namespace, job, sink) (jobherald_sink_problem{job="jobherald"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Sink {{ $labels.sink }} has no buttons, or does not keep its bucket up to date.
          description: "`jobherald status` says why."

      - alert: JobheraldEventsDropped
        expr: sum by (cluster, namespace, job, sink) (increase(jobherald_dropped_total{job="jobherald"}[15m])) > 0
        labels: {severity: critical}
        annotations:
          summary: Events for sink {{ $labels.sink }} were lost.
          description: Its backlog is full. The leader's log names what was dropped.

      - alert: JobheraldStateNotSaved
        expr: max by (cluster, namespace, job) (jobherald_ledger_failing{job="jobherald"}) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The leader of jobherald cannot save its state.
          description: Events still flow, but a restart now would repeat or lose some. Its log gives the cause.

      - alert: JobheraldStateLost
        expr: time() - (max by (cluster, namespace, job) (jobherald_ledger_lost_timestamp_seconds{job="jobherald"}) > 0) < 3600
        labels: {severity: critical}
        annotations:
          summary: The saved state of jobherald was missing, so events may be lost.
          description: Look at the Jobs that ended while no replica ran. `jobherald status` says what was left of the state.

      - alert: JobheraldReloadFailed
        expr: min by (cluster, namespace, job) (jobherald_config_last_reload_successful{job="jobherald"}) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: jobherald refused its changed config, and goes on with the former one.
          description: A Pod that restarts now may not come up. Its log lists the problems.

      # The metric's namespace is the CronJob's, so it is the leader's that tells this install from others.
      - alert: JobheraldCronJobStale
        expr: |
          max without (instance, pod) (jobherald_cronjob_stale == 1 and on (cluster, job, instance) jobherald_leader{job="jobherald"})
        labels: {severity: warning}
        annotations:
          summary: CronJob {{ $labels.namespace }}/{{ $labels.cronjob }} has not succeeded in time.
          description: It has broken its promise of success, or its runs keep being replaced. Its cronjob.stale event says why.
