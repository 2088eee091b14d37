// Package metrics declares the watcher's Prometheus metrics.
package metrics

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/jobherald/jobherald/watcher/event"
)

// Metrics are those of one process.
type Metrics struct {
	Events, heartbeats                     *prometheus.CounterVec
	Relists, commitsOK, commitsFailed      prometheus.Counter
	Leader, LastContact, StateLost         prometheus.Gauge
	ledgerFailing, ledgerBytes, lastCommit prometheus.Gauge
	term                                   leaderCollector
}

// New registers the metrics, unless registry is nil.
func New(registry prometheus.Registerer) *Metrics {
	with := promauto.With(registry)
	gauge := func(name, help string) prometheus.Gauge {
		return with.NewGauge(prometheus.GaugeOpts{Name: name, Help: help})
	}
	commits := with.NewCounterVec(prometheus.CounterOpts{
		Name: "jobherald_ledger_commits_total", Help: "Attempts to save the state.",
	}, []string{"result"})
	m := &Metrics{
		Events: with.NewCounterVec(prometheus.CounterOpts{
			Name: "jobherald_events_total", Help: "Events detected.",
		}, []string{"type"}),
		heartbeats: with.NewCounterVec(prometheus.CounterOpts{
			Name: "jobherald_heartbeats_total", Help: "Requests to the heartbeat's address.",
		}, []string{"result"}),
		Relists: with.NewCounter(prometheus.CounterOpts{
			Name: "jobherald_relists_total", Help: "Recoveries from a list, because the watch history was gone.",
		}),
		commitsOK:     commits.WithLabelValues("saved"),
		commitsFailed: commits.WithLabelValues("failed"),
		Leader:        gauge("jobherald_leader", "1 while this replica holds the Lease."),
		LastContact:   gauge("jobherald_apiserver_last_contact_timestamp_seconds", "When the API server last answered."),
		ledgerFailing: gauge("jobherald_ledger_failing", "1 while the leader cannot save its state."),
		ledgerBytes:   gauge("jobherald_ledger_size_bytes", "The saved state's size, compressed."),
		StateLost:     gauge("jobherald_ledger_lost_timestamp_seconds", "When a leader last found the saved state missing, or 0."),
		lastCommit:    gauge("jobherald_ledger_last_commit_timestamp_seconds", "When this replica last saved the state."),
	}
	m.heartbeats.WithLabelValues("ok")
	m.heartbeats.WithLabelValues("failed")
	if registry != nil {
		registry.MustRegister(&m.term)
	}
	for _, eventType := range event.Types() {
		m.Events.WithLabelValues(eventType.Short())
	}
	return m
}

// Committed records a commit, after which the state has size bytes.
func (m *Metrics) Committed(size int) {
	m.commitsOK.Inc()
	m.ledgerFailing.Set(0)
	m.ledgerBytes.Set(float64(size))
	m.lastCommit.SetToCurrentTime()
}

// CommitFailed records that the state could not be saved.
func (m *Metrics) CommitFailed() {
	m.commitsFailed.Inc()
	m.ledgerFailing.Set(1)
}

// Heartbeat records the result of one heartbeat.
func (m *Metrics) Heartbeat(err error) {
	if err != nil {
		m.heartbeats.WithLabelValues("failed").Inc()
	} else {
		m.heartbeats.WithLabelValues("ok").Inc()
	}
}

// ReadLeaderFrom has each scrape call read, until Resign.
func (m *Metrics) ReadLeaderFrom(read func() LeaderStatus) { m.term.read.Store(&read) }

// Resign clears what holds only for a leader.
func (m *Metrics) Resign() {
	m.Leader.Set(0)
	m.term.read.Store(nil)
	m.ledgerFailing.Set(0)
	m.ledgerBytes.Set(0)
	m.StateLost.Set(0)
}
