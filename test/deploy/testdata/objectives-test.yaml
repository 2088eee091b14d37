# The rules are those of docs/tasks/set-an-objective.md.
rule_files: [objectives.yaml]
evaluation_interval: 1m
tests:
  - name: two failures in 202 runs are within the objective, though the lead goes away and comes back
    interval: 1m
    input_series:
      - {series: 'jobherald_series_runs_total{instance="a",namespace="ns",kind="CronJob",series="good",outcome="succeeded"}', values: 0+10x9 stale _x4 150+10x5}
      - {series: 'jobherald_series_runs_total{instance="b",namespace="ns",kind="CronJob",series="good",outcome="succeeded"}', values: _x11 110+10x3 stale}
      - {series: 'jobherald_series_runs_total{instance="a",namespace="ns",kind="CronJob",series="good",outcome="failed"}', values: 0x9 stale _x4 2x5}
      - {series: 'jobherald_series_runs_total{instance="b",namespace="ns",kind="CronJob",series="good",outcome="failed"}', values: _x11 0 0 2 2 stale}
      - {series: 'jobherald_series_runs_total{instance="a",namespace="ns",kind="CronJob",series="bad",outcome="succeeded"}', values: 0+1x20}
      - {series: 'jobherald_series_runs_total{instance="a",namespace="ns",kind="CronJob",series="bad",outcome="failed"}', values: 0x10 1x9}
      - {series: 'jobherald_series_runs_total{instance="a",namespace="ns",kind="CronJob",series="blocked",outcome="succeeded"}', values: 0x20}
      - {series: 'jobherald_series_state{instance="a",namespace="ns",kind="CronJob",series="blocked",state="missed"}', values: 1x18 stale}
      - {series: 'jobherald_series_state{instance="a",namespace="ns",kind="CronJob",series="good",state="ok"}', values: 1x20}
    alert_rule_test:
      - {eval_time: 20m, alertname: RunsBelowObjective, exp_alerts: [{exp_labels: {namespace: ns, kind: CronJob, series: bad}}]}
      - {eval_time: 20m, alertname: SeriesDoesNotRun, exp_alerts: [{exp_labels: {namespace: ns, kind: CronJob, series: blocked}}]}
      - {eval_time: 25m, alertname: SeriesDoesNotRun}
