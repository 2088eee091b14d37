package sinks

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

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

type metrics struct {
	attempts, buried, dropped      *prometheus.CounterVec
	latency                        *prometheus.HistogramVec
	refused                        *prometheus.CounterVec
	depth, age, dead, destinations *prometheus.Desc
}

func newMetrics() *metrics {
	counter := func(name, label, help string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, []string{"sink", label})
	}
	gauge := func(name, help string) *prometheus.Desc { return prometheus.NewDesc(name, help, []string{"sink"}, nil) }
	return &metrics{
		attempts: counter("jobherald_deliveries_total", "result", "Attempts to deliver an event."),
		buried:   counter("jobherald_dead_lettered_total", "reason", "Events that became dead letters."),
		dropped:  counter("jobherald_dropped_total", "type", "Events lost because the sink's backlog was full."),
		refused: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "jobherald_callbacks_refused_total", Help: "Events that were not sent to a Job's callback URL, because the sink does not allow it.",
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
	}
}

type sinkMetrics struct {
	attempts, buried, dropped *prometheus.CounterVec
	latency                   prometheus.Observer
	delivered, refused        prometheus.Counter
}

// of starts every series at zero, so that rate() sees the first increase.
func (m *metrics) of(sink string) sinkMetrics {
	label := prometheus.Labels{"sink": sink}
	s := sinkMetrics{
		m.attempts.MustCurryWith(label), m.buried.MustCurryWith(label), m.dropped.MustCurryWith(label),
		m.latency.With(label), m.attempts.WithLabelValues(sink, resultDelivered), m.refused.With(label),
	}
	for _, result := range []string{resultQuiet, TryLater.String(), FixSetup.String(), Rejected.String()} {
		s.attempts.WithLabelValues(result)
	}
	for _, cause := range []deadCause{causeRejected, causeExpired, causeSinkRemoved, causeMatchFailed} {
		s.buried.WithLabelValues(string(cause))
	}
	for _, eventType := range event.Types() {
		s.dropped.WithLabelValues(eventType.Short())
	}
	return s
}

// collector keeps the Collector methods off the Dispatcher's exported face.
type collector struct{ d *Dispatcher }

func (c collector) Describe(out chan<- *prometheus.Desc) { prometheus.DescribeByCollect(c, out) }

func (c collector) Collect(out chan<- prometheus.Metric) {
	m := c.d.metrics
	for _, vec := range []prometheus.Collector{m.attempts, m.buried, m.dropped, m.refused, m.latency} {
		vec.Collect(out)
	}
	for _, q := range c.d.allQueues() {
		var age time.Duration
		q.mu.Lock()
		pending, dead, destinations := q.backlog.pending, q.backlog.dead, 0
		for name, p := range q.backlog.pools {
			if name != "" {
				destinations += len(p.destinations)
			}
		}
		if oldest := q.backlog.oldestPending(); oldest != nil {
			age = time.Since(oldest.queuedAt)
		}
		q.mu.Unlock()
		out <- prometheus.MustNewConstMetric(m.depth, prometheus.GaugeValue, float64(pending), q.name)
		out <- prometheus.MustNewConstMetric(m.age, prometheus.GaugeValue, age.Seconds(), q.name)
		out <- prometheus.MustNewConstMetric(m.dead, prometheus.GaugeValue, float64(dead), q.name)
		out <- prometheus.MustNewConstMetric(m.destinations, prometheus.GaugeValue, float64(destinations), q.name)
	}
}
