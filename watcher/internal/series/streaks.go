package series

import (
	"fmt"
	"maps"
	"slices"

	"github.com/jobherald/jobherald/config/plural"
	"github.com/jobherald/jobherald/watcher/event"
)

// Streaks describes each series that is not a CronJob's own and whose last run has failed.
// Format 3 kept no more than that, unless a sink for people wanted the failure. The events are for the alerts alone.
func (s *Store) Streaks() (notices []event.Notice) {
	for _, name := range slices.Sorted(maps.Keys(s.records.saved)) {
		record := s.records.saved[name]
		if record.Failures == 0 {
			continue
		}
		key, at := keyOf(record), record.UpdatedAt
		data := event.Data{
			Cluster: s.cluster, Series: s.describeSeries(key, record.Results),
			Job:     &event.Job{Namespace: key.Namespace, Name: key.Name, Outcome: event.OutcomeFailed, CreatedAt: at, FinishedAt: at},
			Summary: fmt.Sprintf("The series %s/%s has had %s in a row", key.Namespace, key.Name, plural.Of(record.Failures, "failed run")),
		}
		id := fmt.Sprintf("%s_%s_%s_%d", key.Namespace, key.Kind, key.Name, at.Unix())
		notices = append(notices, event.Notice{Event: event.New(id, event.JobFailed, at, data)})
	}
	return notices
}
