package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/series"
)

var (
	cronJobLabels, seriesLabels = []string{"namespace", "cronjob"}, []string{"namespace", "kind", "series"}

	lastSuccess = prometheus.NewDesc("jobherald_cronjob_last_success_timestamp_seconds",
		"When a run of the CronJob last succeeded. Absent before the first.", cronJobLabels, nil)
	failureStreak = prometheus.NewDesc("jobherald_cronjob_consecutive_failures",
		"How many runs of the CronJob have failed since its last success.", cronJobLabels, nil)
	stale = prometheus.NewDesc("jobherald_cronjob_stale",
		"1 from the CronJob's cronjob.stale until that is over, also if it has been deleted.", cronJobLabels, nil)

	seriesLastSuccess = prometheus.NewDesc("jobherald_series_last_success_timestamp_seconds",
		"When a run of the series last succeeded. CronJobs have a metric of their own.", seriesLabels, nil)
	seriesFailureStreak = prometheus.NewDesc("jobherald_series_consecutive_failures",
		"How many runs of the series have failed since its last success. CronJobs have a metric of their own.", seriesLabels, nil)
	usualDuration = prometheus.NewDesc("jobherald_series_usual_duration_seconds",
		"The median duration of the latest successes of the series, which may be a CronJob's. Absent until it has been learned.", seriesLabels, nil)

	seriesDescs = []*prometheus.Desc{lastSuccess, failureStreak, stale, seriesLastSuccess, seriesFailureStreak, usualDuration}
)

func collectSeries(s series.Gauges, out chan<- prometheus.Metric) {
	gauge := func(desc *prometheus.Desc, value int64, labels []string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), labels...)
	}
	ofSeries := []string{s.Namespace, string(s.Kind), s.Name}
	streak, success, labels := seriesFailureStreak, seriesLastSuccess, ofSeries
	if s.Kind == event.SeriesCronJob {
		streak, success, labels = failureStreak, lastSuccess, []string{s.Namespace, s.Name}
		var isStale int64
		if s.IsStale {
			isStale = 1
		}
		gauge(stale, isStale, labels)
	}
	if s.IsDeleted {
		return
	}
	gauge(streak, int64(s.ConsecutiveFailures), labels)
	if !s.LastSuccessAt.IsZero() {
		gauge(success, s.LastSuccessAt.Unix(), labels)
	}
	if s.UsualDurationSeconds != nil {
		gauge(usualDuration, *s.UsualDurationSeconds, ofSeries)
	}
}
