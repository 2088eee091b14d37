package watcher

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/jobherald/jobherald/watcher/event"
)

type metrics struct {
	events, heartbeats                     *prometheus.CounterVec
	relists, commitsOK, commitsFailed      prometheus.Counter
	leader, lastContact                    prometheus.Gauge
	ledgerFailing, ledgerBytes, lastCommit prometheus.Gauge
	term                                   termCollector
}

func newMetrics(registry prometheus.Registerer) *metrics {
	with := promauto.With(registry)
	gauge := func(name, help string) prometheus.Gauge {
		return with.NewGauge(prometheus.GaugeOpts{Name: name, Help: help})
	}
	commits := with.NewCounterVec(prometheus.CounterOpts{
		Name: "jobherald_ledger_commits_total", Help: "Attempts to save the state.",
	}, []string{"result"})
	m := &metrics{
		events: with.NewCounterVec(prometheus.CounterOpts{
			Name: "jobherald_events_total", Help: "Events detected.",
		}, []string{"type"}),
		heartbeats: with.NewCounterVec(prometheus.CounterOpts{
			Name: "jobherald_heartbeats_total", Help: "Requests to the heartbeat's address.",
		}, []string{"result"}),
		relists: with.NewCounter(prometheus.CounterOpts{
			Name: "jobherald_relists_total", Help: "Recoveries from a list, because the watch history was gone.",
		}),
		commitsOK:     commits.WithLabelValues("saved"),
		commitsFailed: commits.WithLabelValues("failed"),
		leader:        gauge("jobherald_leader", "1 while this replica holds the Lease."),
		lastContact:   gauge("jobherald_apiserver_last_contact_timestamp_seconds", "When the API server last answered."),
		ledgerFailing: gauge("jobherald_ledger_failing", "1 while the leader cannot save its state."),
		ledgerBytes:   gauge("jobherald_ledger_size_bytes", "The saved state's size, compressed."),
		lastCommit:    gauge("jobherald_ledger_last_commit_timestamp_seconds", "When this replica last saved the state."),
	}
	m.heartbeats.WithLabelValues("ok")
	m.heartbeats.WithLabelValues("failed")
	if registry != nil {
		registry.MustRegister(&m.term)
	}
	for _, eventType := range event.Types() {
		m.events.WithLabelValues(eventType.Short())
	}
	return m
}

func (m *metrics) committed(size int) {
	m.commitsOK.Inc()
	m.ledgerFailing.Set(0)
	m.ledgerBytes.Set(float64(size))
	m.lastCommit.SetToCurrentTime()
}

func (m *metrics) commitFailed() {
	m.commitsFailed.Inc()
	m.ledgerFailing.Set(1)
}

func (m *metrics) beat(err error) {
	if err != nil {
		m.heartbeats.WithLabelValues("failed").Inc()
	} else {
		m.heartbeats.WithLabelValues("ok").Inc()
	}
}

func (m *metrics) resign() {
	m.leader.Set(0)
	m.term.tracker.Store(nil)
	m.ledgerFailing.Set(0)
	m.ledgerBytes.Set(0)
}
