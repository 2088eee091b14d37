package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/jobherald/jobherald/watcher/internal/tracker/evaluator"
)

var (
	seriesState = prometheus.NewDesc("jobherald_series_state",
		"1 for the state that a recurring series is in. The other states are absent.", []string{"namespace", "kind", "series", "state"}, nil)
	seriesRuns = prometheus.NewDesc("jobherald_series_runs_total",
		"Runs of a recurring series that have ended. The count carries over from one leader to the next.", []string{"namespace", "kind", "series", "outcome"}, nil)
	lastDuration = prometheus.NewDesc("jobherald_series_last_duration_seconds",
		"How long the latest ended run of a recurring series took. Absent if its start or end is not known.", seriesLabels, nil)
	recurringDescs = []*prometheus.Desc{seriesState, seriesRuns, lastDuration}
)

// collectRecurring gives a count of 0 too, because increase() misses the first step of a counter that appears with it.
func collectRecurring(s evaluator.Recurring, out chan<- prometheus.Metric) {
	kind := string(s.Kind)
	out <- prometheus.MustNewConstMetric(seriesState, prometheus.GaugeValue, 1, s.Namespace, kind, s.Name, string(s.State))
	for outcome, count := range s.Ended.All {
		out <- prometheus.MustNewConstMetric(seriesRuns, prometheus.CounterValue, float64(count), s.Namespace, kind, s.Name, string(outcome))
	}
	if run := s.LastEnded; run != nil && !run.StartedAt.IsZero() && !run.FinishedAt.IsZero() {
		out <- prometheus.MustNewConstMetric(lastDuration, prometheus.GaugeValue, max(run.FinishedAt.Sub(run.StartedAt), 0).Seconds(), s.Namespace, kind, s.Name)
	}
}
