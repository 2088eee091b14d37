package series

import (
	"time"

	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/status"
)

// Gauges is what the metrics show of a CronJob or another series.
type Gauges struct {
	Namespace string
	*event.Series
	// IsDeleted and IsStale are for a CronJob. One that is deleted is listed only while it is under a promise.
	IsDeleted, IsStale bool
}

// Gauges leaves out the series that only share a Job's name, or have had one run: most of those never run again.
func (s *Store) Gauges(board *status.Board, now time.Time) []Gauges {
	var all []Gauges
	for _, uid := range s.latest {
		if c := s.get(uid); s.isReported(c) || s.isAwaited(c) {
			all = append(all, Gauges{
				Namespace: c.Namespace, Series: s.describeSeries(nameOf(&c.CronJob), c.Results),
				IsDeleted: c.isGone(), IsStale: s.troublesOf(c).Has(event.CronJobStale) && board.Alert(seriesOf(&c.CronJob)).Condition(event.CronJobStale) != nil,
			})
		}
	}
	for _, record := range s.records.saved {
		if key := keyOf(record); key.Kind != event.SeriesJob && !record.Once && !isExpired(record, now) {
			all = append(all, Gauges{Namespace: key.Namespace, Series: s.describeSeries(key, record.Results)})
		}
	}
	return all
}
