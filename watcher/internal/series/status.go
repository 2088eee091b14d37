package detect

import (
	"time"

	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// SeriesStatus is how a CronJob or another series stands, for the metrics.
type SeriesStatus struct {
	Namespace string
	*event.Series
	// IsDeleted and IsStale are for a CronJob. One that is deleted is listed only while it is under a promise.
	IsDeleted, IsStale bool
}

// SeriesStatuses leaves out the series that only share a Job's name: most of those never run again.
func (d *Detector) SeriesStatuses(now time.Time) []SeriesStatus {
	var all []SeriesStatus
	for name, uid := range d.cronJobUIDs {
		if cronJob, _ := d.CronJobs.get(uid); d.CronJobs.Reports(uid) || d.CronJobs.isAwaited(uid, cronJob) {
			all = append(all, SeriesStatus{
				Namespace: name.Namespace, Series: d.describeSeries(seriesID{event.SeriesCronJob, name.Namespace, name.Name}, cronJob.Results),
				IsDeleted: !cronJob.GoneAt.IsZero(), IsStale: cronJob.Stale != state.Stale{},
			})
		}
	}
	for _, record := range d.State.Series {
		id := seriesID{event.SeriesKind(record.Kind), record.Namespace, record.Name}
		if id.kind != event.SeriesJob && !isExpired(record, now) {
			all = append(all, SeriesStatus{Namespace: id.namespace, Series: d.describeSeries(id, record.Results)})
		}
	}
	return all
}
