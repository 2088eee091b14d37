package queue

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/watcher/event"
)

const (
	resultDelivered = "delivered"
	resultQuiet     = "quiet"
)

type deadCause string

const (
	causeRejected    deadCause = "rejected"
	causeExpired     deadCause = "expired"
	causeSinkRemoved deadCause = "sink_removed"
	causeMatchFailed deadCause = "match_failed"
)

// Metrics are the series of all queues, by sink.
type Metrics struct {
	attempts, deadLettered, dropped *prometheus.CounterVec
	latency                         *prometheus.HistogramVec
	refused, givenUp                *prometheus.CounterVec
	depth, age, dead, destinations  *prometheus.Desc
	paused, kept, problem           *prometheus.Desc
}

// NewMetrics registers nothing; see [Metrics.Collect].
func NewMetrics() *Metrics {
	counter := func(name, label, help string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, []string{"sink", label})
	}
	gauge := func(name, help string) *prometheus.Desc { return prometheus.NewDesc(name, help, []string{"sink"}, nil) }
	return &Metrics{
		attempts:     counter("jobherald_deliveries_total", "result", "Attempts to deliver an event."),
		deadLettered: counter("jobherald_dead_lettered_total", "reason", "Events that became dead letters."),
		dropped:      counter("jobherald_dropped_total", "type", "Events lost because the sink's backlog was full."),
		refused: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "jobherald_callbacks_refused_total", Help: "Events that were not sent to a Job's callback URL, because the sink does not allow it.",
		}, []string{"sink"}),
		givenUp: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "jobherald_removed_sink_dropped_total", Help: "Events that were held for a sink that had left the config, and dropped because it did not come back.",
		}, []string{"sink"}),
		latency: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name:    "jobherald_delivery_latency_seconds",
			Help:    "Time from queueing an event until the sink took it.",
			Buckets: []float64{.005, .025, .1, .5, 1, 5, 30, 300, 3600},
		}, []string{"sink"}),
		depth:        gauge("jobherald_queue_depth", "Events that the sink has yet to take."),
		age:          gauge("jobherald_oldest_pending_age_seconds", "How long the sink's oldest pending event has waited."),
		dead:         gauge("jobherald_dead_letters", "Dead letters that are kept for the sink."),
		destinations: gauge("jobherald_destinations", "Callback URLs or channels for which the sink holds events."),
		paused:       gauge("jobherald_sink_paused_seconds", "What is left of the longest pause that a destination of the sink has asked for."),
		kept:         gauge("jobherald_removed_sink_events", "Events that wait for a sink that has left the config, in case it comes back."),
		problem:      gauge("jobherald_sink_problem", "1 while something is wrong with the sink apart from its deliveries."),
	}
}

type sinkMetrics struct {
	attempts, deadLettered, dropped *prometheus.CounterVec
	latency                         prometheus.Observer
	delivered, refused, givenUp     prometheus.Counter
}

// of starts every series at zero, so that rate() sees the first increase.
func (m *Metrics) of(sink string) sinkMetrics {
	label := prometheus.Labels{"sink": sink}
	s := sinkMetrics{
		m.attempts.MustCurryWith(label), m.deadLettered.MustCurryWith(label), m.dropped.MustCurryWith(label),
		m.latency.With(label), m.attempts.WithLabelValues(sink, resultDelivered), m.refused.With(label), m.givenUp.With(label),
	}
	for _, result := range []string{resultQuiet, sinks.TryLater.String(), sinks.FixSetup.String(), sinks.Rejected.String()} {
		s.attempts.WithLabelValues(result)
	}
	for _, cause := range []deadCause{causeRejected, causeExpired, causeSinkRemoved, causeMatchFailed} {
		s.deadLettered.WithLabelValues(string(cause))
	}
	for _, eventType := range event.Types() {
		s.dropped.WithLabelValues(eventType.Short())
	}
	return s
}

// Collect sends the counters, and the gauges of the queues.
func (m *Metrics) Collect(out chan<- prometheus.Metric, queues []*Queue) {
	for _, vec := range []prometheus.Collector{m.attempts, m.deadLettered, m.dropped, m.refused, m.givenUp, m.latency} {
		vec.Collect(out)
	}
	for _, q := range queues {
		q.collect(m, out)
	}
}

func (q *Queue) collect(m *Metrics, out chan<- prometheus.Metric) {
	q.mu.Lock()
	pending, dead, kept, destinations, problem := q.backlog.pending, q.backlog.dead, 0, 0, min(len(q.status.Problem), 1)
	age, paused := q.backlog.longestWait(), max(time.Until(q.status.PausedUntil), 0)
	for to := range q.backlog.destinations() {
		paused = max(paused, time.Until(to.breaker.pausedUntil))
		if to.pool.name != "" {
			destinations++
		}
	}
	if q.route == nil { // nothing is being sent, so it is no backlog that is slow
		pending, kept, age, paused = 0, pending, 0, 0
	}
	q.mu.Unlock()
	for desc, value := range map[*prometheus.Desc]float64{
		m.depth: float64(pending), m.age: age.Seconds(), m.dead: float64(dead), m.destinations: float64(destinations),
		m.paused: paused.Seconds(), m.kept: float64(kept), m.problem: float64(problem),
	} {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, q.name)
	}
}
