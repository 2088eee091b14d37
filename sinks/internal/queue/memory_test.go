package queue

import (
	"crypto/sha256"
	"fmt"
	"log/slog"
	"runtime"
	"testing"
	"time"

	"github.com/jobherald/jobherald/sinks/internal/alert"
	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/sinks/internal/route"
	"github.com/jobherald/jobherald/watcher/event"
)

// newIdleQueue has a sink, to which nothing is sent without Run.
func newIdleQueue(name string, encoder *Encoder) *Queue {
	q := New(name, nil, Options{Log: slog.New(slog.DiscardHandler), Metrics: NewMetrics(), Encoder: encoder, Saves: &Saves{}, Changed: func() {}, Report: func(extension.Record) {}})
	q.route, q.status.Removed = &route.Route{}, false
	return q
}

func liveBytes() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func BenchmarkQueuedNotifications(b *testing.B) {
	const alerts = 15_000
	for _, sinks := range []int{1, 3} {
		b.Run(fmt.Sprint(sinks, " sinks"), func(b *testing.B) {
			for b.Loop() {
				before, encoder, now := liveBytes(), &Encoder{}, time.Now()
				var queues []*Queue
				for i := range sinks {
					queues = append(queues, newIdleQueue(fmt.Sprint(i), encoder))
				}
				for i := range alerts {
					job := &event.Job{Namespace: fmt.Sprint("team-", i%50), Name: fmt.Sprint("export-", i), UID: fmt.Sprintf("%.18x", sha256.Sum256(fmt.Append(nil, i)))}
					e := event.New(job.UID+"_finished", event.JobFailed, now, event.Data{Cluster: "prod", Job: job, Series: &event.Series{Kind: event.SeriesJob, Name: job.Name}})
					for _, q := range queues {
						id := e.ID + "/open"
						q.Add(Entry{Event: &e, Alert: alert.Notification{
							Action: alert.Open, ID: id, OpenID: id, Key: "prod/" + e.Data.SeriesKey().String(), At: now, Since: now, Found: true,
						}})
					}
				}
				for _, q := range queues {
					q.Snapshot()
				}
				b.ReportMetric(float64(liveBytes()-before)/float64(alerts*sinks), "B/notification")
				runtime.KeepAlive(queues)
			}
		})
	}
}
