package saved

import "github.com/jobherald/jobherald/watcher/event"

// The events of format 1 have no series and no severity. Nor have those of format 2, and some that
// are still waiting or in an alert were saved again as they were, in format 3.

// completeEvent gives an event its usual severity and the series of its CronJob or else its Job. It reports whether it lacked either.
func completeEvent(e *event.Event) (wasIncomplete bool) {
	data := &e.Data
	wasIncomplete = data.Series == nil || data.Severity == ""
	data.Severity = event.New(e.ID, e.Type, e.Time, *data).Data.Severity
	switch {
	case data.Series != nil:
	case data.CronJob != nil:
		data.Series = &event.Series{Kind: event.SeriesCronJob, Name: data.CronJob.Name, ConsecutiveFailures: data.CronJob.ConsecutiveFailures}
	default:
		data.Series = &event.Series{Kind: event.SeriesJob, Name: valueOf(data.Job).Name}
	}
	return wasIncomplete
}
