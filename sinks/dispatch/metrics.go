package dispatch

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/jobherald/jobherald/sinks/internal/queue"
)

var openAlerts = prometheus.NewDesc("jobherald_open_alerts", "Alerts that a sink for people has open.", []string{"sink"}, nil)

// collect reports on whichever sinks there are at a scrape.
func (d *Dispatcher) collect(out chan<- prometheus.Metric) {
	var queues []*queue.Queue
	for _, o := range d.allOutlets() {
		queues = append(queues, o.queue)
		out <- prometheus.MustNewConstMetric(openAlerts, prometheus.GaugeValue, float64(o.notifier.CountOpen()), o.name)
	}
	d.metrics.Collect(out, queues)
}
