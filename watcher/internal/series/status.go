package series

import (
	"time"

	"github.com/jobherald/jobherald/watcher/event"
)

// Status is how a CronJob or another series stands, for the metrics.
type Status struct {
	Namespace string
	*event.Series
	// IsDeleted and IsStale are for a CronJob. One that is deleted is listed only while it is under a promise.
	IsDeleted, IsStale bool
}

// Statuses leaves out the series that only share a Job's name, or have had one run: most of those never run again.
func (s *Store) Statuses(now time.Time) []Status {
	var all []Status
	for _, uid := range s.latest {
		if c := s.get(uid); s.isReported(c) || s.isAwaited(c) {
			all = append(all, Status{
				Namespace: c.Namespace, Series: s.describeSeries(ID{event.SeriesCronJob, c.Namespace, c.Name}, c.Results),
				IsDeleted: c.isGone(), IsStale: isStale(c.Runs),
			})
		}
	}
	for _, record := range s.records.saved {
		id := ID{event.SeriesKind(record.Kind), record.Namespace, record.Name}
		if id.Kind != event.SeriesJob && !record.Once && !isExpired(record, now) {
			all = append(all, Status{Namespace: id.Namespace, Series: s.describeSeries(id, record.Results)})
		}
	}
	return all
}
