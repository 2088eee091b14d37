# Cases for `promtool test rules`. Each check lists all that fires then; one without exp_samples wants silence.
rule_files: [../../../deploy/helm/jobherald/files/alerts.yaml]
evaluation_interval: 1m

tests:
  - name: a healthy pair through a failover, with retries and a short outage
    interval: 1m
    input_series:
      - {series: 'jobherald_leader{job="jobherald",namespace="ops",pod="a"}', values: 1x9 0x50}
      - {series: 'jobherald_leader{job="jobherald",namespace="ops",pod="b"}', values: 0x10 1x50}
      - {series: 'jobherald_apiserver_last_contact_timestamp_seconds{job="jobherald",namespace="ops",pod="a"}', values: 0+60x9 540x50}
      - {series: 'jobherald_apiserver_last_contact_timestamp_seconds{job="jobherald",namespace="ops",pod="b"}', values: 0x10 660+60x50}
      - {series: 'jobherald_watches_failing{job="jobherald",namespace="ops",pod="a"}', values: 0 1 1 0x57}
      - {series: 'jobherald_resource_watches_failing{job="jobherald",namespace="ops",pod="a",resource="pods"}', values: 0 1 1 0x57}
      - {series: 'jobherald_ledger_lost_timestamp_seconds{job="jobherald",namespace="ops",pod="a"}', values: 0x60}
      - {series: 'jobherald_ledger_failing{job="jobherald",namespace="ops",pod="a"}', values: 0 1 1 0x57}
      - {series: 'jobherald_config_last_reload_successful{job="jobherald",namespace="ops",pod="a"}', values: 1x60}
      - {series: 'jobherald_deliveries_total{job="jobherald",namespace="ops",pod="a",sink="hook",result="try_later"}', values: 0+5x60}
      - {series: 'jobherald_deliveries_total{job="jobherald",namespace="ops",pod="a",sink="hook",result="delivered"}', values: 0+50x60}
      - {series: 'jobherald_queue_depth{job="jobherald",namespace="ops",pod="a",sink="hook"}', values: 0+10x60}
      - {series: 'jobherald_oldest_pending_age_seconds{job="jobherald",namespace="ops",pod="a",sink="hook"}', values: 30x60}
      - {series: 'jobherald_dead_letters{job="jobherald",namespace="ops",pod="a",sink="hook"}', values: 0x60}
      - {series: 'jobherald_dropped_total{job="jobherald",namespace="ops",pod="a",sink="hook"}', values: 7x60}
    promql_expr_test:
      - expr: &firing count by (alertname, sink) (ALERTS{alertstate="firing"})
        eval_time: 3m
      - expr: *firing
        eval_time: 10m
      - expr: *firing
        eval_time: 12m
      - expr: *firing
        eval_time: 50m

  - name: every replica follows
    interval: 1m
    input_series:
      - {series: 'jobherald_leader{job="jobherald",namespace="ops",pod="a"}', values: 1 0x20}
      - {series: 'jobherald_leader{job="jobherald",namespace="ops",pod="b"}', values: 0x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 2m
      - expr: *firing
        eval_time: 3m
        exp_samples:
          - {labels: '{alertname="JobheraldNoLeader"}', value: 1}

  - name: every replica is gone
    interval: 1m
    input_series:
      - {series: 'jobherald_leader{job="jobherald",namespace="ops",pod="a"}', values: 1 stale}
    promql_expr_test:
      - expr: *firing
        eval_time: 2m
      - expr: *firing
        eval_time: 3m
        exp_samples:
          - {labels: '{alertname="JobheraldNoLeader"}', value: 1}

  - name: the watch on Pods fails alone, and later the one on Jobs
    interval: 1m
    input_series:
      - {series: 'jobherald_leader{job="jobherald",namespace="ops",pod="a"}', values: 1x60}
      - {series: 'jobherald_watches_failing{job="jobherald",namespace="ops",pod="a"}', values: 1x20}
      - {series: 'jobherald_resource_watches_failing{job="jobherald",namespace="ops",pod="a",resource="pods"}', values: 1x9 0x10}
      - {series: 'jobherald_resource_watches_failing{job="jobherald",namespace="ops",pod="a",resource="jobs"}', values: 0x9 1x10}
    promql_expr_test:
      - expr: *firing
        eval_time: 4m
      - expr: *firing
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="JobheraldWatchDegraded"}', value: 1}
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="JobheraldWatchStale"}', value: 1}

  - name: the state is lost, and another replica takes over later
    interval: 1m
    input_series:
      - {series: 'jobherald_leader{job="jobherald",namespace="ops",pod="a"}', values: 1x70}
      - {series: 'jobherald_ledger_lost_timestamp_seconds{job="jobherald",namespace="ops",pod="a"}', values: 0 0 120x9 0x60}
      - {series: 'jobherald_ledger_lost_timestamp_seconds{job="jobherald",namespace="ops",pod="b"}', values: 0x11 120x60}
    promql_expr_test:
      - expr: *firing
        eval_time: 1m
      - expr: *firing
        eval_time: 2m
        exp_samples:
          - {labels: '{alertname="JobheraldStateLost"}', value: 1}
      - expr: *firing
        eval_time: 61m
        exp_samples:
          - {labels: '{alertname="JobheraldStateLost"}', value: 1}
      - expr: *firing
        eval_time: 62m

  - name: a watch is not open
    interval: 1m
    input_series:
      - {series: 'jobherald_leader{job="jobherald",namespace="ops",pod="a"}', values: 1x60}
      - {series: 'jobherald_watches_failing{job="jobherald",namespace="ops",pod="a"}', values: 1x9 0x9}
    promql_expr_test:
      - expr: *firing
        eval_time: 4m
      - expr: *firing
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="JobheraldWatchStale"}', value: 1}
      - expr: *firing
        eval_time: 10m

  - name: the leader hears nothing from the API server
    interval: 1m
    input_series:
      - {series: 'jobherald_leader{job="jobherald",namespace="ops",pod="a"}', values: 1x60}
      - {series: 'jobherald_apiserver_last_contact_timestamp_seconds{job="jobherald",namespace="ops",pod="a"}', values: 0x60}
    promql_expr_test:
      - expr: *firing
        eval_time: 8m
      - expr: *firing
        eval_time: 9m
        exp_samples:
          - {labels: '{alertname="JobheraldWatchStale"}', value: 1}

  - name: one sink fails, and then works again
    interval: 1m
    input_series:
      - {series: 'jobherald_leader{job="jobherald",namespace="ops",pod="a"}', values: 1x60}
      - {series: 'jobherald_deliveries_total{job="jobherald",namespace="ops",pod="a",sink="hook",result="fix_setup"}', values: 0+2x19 38x20}
      - {series: 'jobherald_deliveries_total{job="jobherald",namespace="ops",pod="a",sink="hook",result="delivered"}', values: 0x19 9x20}
      - {series: 'jobherald_deliveries_total{job="jobherald",namespace="ops",pod="a",sink="bus",result="delivered"}', values: 0+9x40}
    promql_expr_test:
      - expr: *firing
        eval_time: 10m
      - expr: *firing
        eval_time: 11m
        exp_samples:
          - {labels: '{alertname="JobheraldSinkFailing",sink="hook"}', value: 1}
      - expr: *firing
        eval_time: 21m

  - name: a backlog grows through a failover, and another drains
    interval: 1m
    input_series:
      - {series: 'jobherald_leader{job="jobherald",namespace="ops",pod="a"}', values: 1x60}
      - {series: 'jobherald_queue_depth{job="jobherald",namespace="ops",pod="a",sink="hook"}', values: 2000+100x19 0x20}
      - {series: 'jobherald_queue_depth{job="jobherald",namespace="ops",pod="b",sink="hook"}', values: 0x19 4000+100x20}
      - {series: 'jobherald_queue_depth{job="jobherald",namespace="ops",pod="a",sink="bus"}', values: 9000-100x40}
    promql_expr_test:
      - expr: *firing
        eval_time: 24m
      - expr: *firing
        eval_time: 25m
        exp_samples:
          - {labels: '{alertname="JobheraldBacklogGrowing",sink="hook"}', value: 1}

  - name: an event waits
    interval: 1m
    input_series:
      - {series: 'jobherald_leader{job="jobherald",namespace="ops",pod="a"}', values: 1x60}
      - {series: 'jobherald_oldest_pending_age_seconds{job="jobherald",namespace="ops",pod="a",sink="hook"}', values: 0+60x40}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
      - expr: *firing
        eval_time: 21m
        exp_samples:
          - {labels: '{alertname="JobheraldBacklogOld",sink="hook"}', value: 1}

  - name: one sink leaves the config unnoticed, and the removal of another is confirmed
    interval: 1m
    input_series:
      - {series: 'jobherald_leader{job="jobherald",namespace="ops",pod="a"}', values: 1x60}
      - {series: 'jobherald_removed_sink_events{job="jobherald",namespace="ops",pod="a",sink="hook"}', values: 0 1+1x30}
      - {series: 'jobherald_removed_sink_events{job="jobherald",namespace="ops",pod="a",sink="old"}', values: 0 1+1x9 0x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 15m
      - expr: *firing
        eval_time: 16m
        exp_samples:
          - {labels: '{alertname="JobheraldSinkRemoved",sink="hook"}', value: 1}

  - name: an event is rejected
    interval: 1m
    input_series:
      - {series: 'jobherald_leader{job="jobherald",namespace="ops",pod="a"}', values: 1x60}
      - {series: 'jobherald_dead_letters{job="jobherald",namespace="ops",pod="a",sink="hook"}', values: 0 1x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 5m
      - expr: *firing
        eval_time: 6m
        exp_samples:
          - {labels: '{alertname="JobheraldDeadLetters",sink="hook"}', value: 1}

  - name: one sink's problem lasts, and another's passes
    interval: 1m
    input_series:
      - {series: 'jobherald_leader{job="jobherald",namespace="ops",pod="a"}', values: 1x60}
      - {series: 'jobherald_sink_problem{job="jobherald",namespace="ops",pod="a",sink="chat"}', values: 0 1x20}
      - {series: 'jobherald_sink_problem{job="jobherald",namespace="ops",pod="a",sink="bus"}', values: 0 1x8 0 1x10}
    promql_expr_test:
      - expr: *firing
        eval_time: 10m
      - expr: *firing
        eval_time: 11m
        exp_samples:
          - {labels: '{alertname="JobheraldSinkProblem",sink="chat"}', value: 1}

  - name: an event is dropped
    interval: 1m
    input_series:
      - {series: 'jobherald_leader{job="jobherald",namespace="ops",pod="a"}', values: 1x60}
      - {series: 'jobherald_dropped_total{job="jobherald",namespace="ops",pod="a",sink="hook"}', values: 0 0 1x40}
    promql_expr_test:
      - expr: *firing
        eval_time: 1m
      - expr: *firing
        eval_time: 2m
        exp_samples:
          - {labels: '{alertname="JobheraldEventsDropped",sink="hook"}', value: 1}
      - expr: *firing
        eval_time: 20m

  - name: the state cannot be saved
    interval: 1m
    input_series:
      - {series: 'jobherald_leader{job="jobherald",namespace="ops",pod="a"}', values: 1x60}
      - {series: 'jobherald_ledger_failing{job="jobherald",namespace="ops",pod="a"}', values: 1x20}
      - {series: 'jobherald_ledger_failing{job="jobherald",namespace="ops",pod="b"}', values: 0x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 4m
      - expr: *firing
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="JobheraldStateNotSaved"}', value: 1}

  - name: one replica refuses a reload
    interval: 1m
    input_series:
      - {series: 'jobherald_leader{job="jobherald",namespace="ops",pod="a"}', values: 1x60}
      - {series: 'jobherald_config_last_reload_successful{job="jobherald",namespace="ops",pod="a"}', values: 1x20}
      - {series: 'jobherald_config_last_reload_successful{job="jobherald",namespace="ops",pod="b"}', values: 0x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 4m
      - expr: *firing
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="JobheraldReloadFailed"}', value: 1}

  - name: a CronJob is stale beside a healthy one, and beside another install's
    interval: 1m
    input_series:
      - {series: 'jobherald_leader{job="jobherald",namespace="ops",pod="a",instance="a"}', values: 1x60}
      - {series: 'jobherald_cronjob_stale{job="jobherald",namespace="billing",cronjob="backup",pod="a",instance="a"}', values: 0x4 1x4 0x20}
      - {series: 'jobherald_cronjob_stale{job="jobherald",namespace="billing",cronjob="report",pod="a",instance="a"}', values: 0x30}
      - {series: 'jobherald_cronjob_stale{job="second",namespace="shop",cronjob="backup",pod="z",instance="z"}', values: 1x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 4m
      - expr: count by (alertname, namespace, cronjob) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="JobheraldCronJobStale",namespace="billing",cronjob="backup"}', value: 1}
      - expr: *firing
        eval_time: 10m
