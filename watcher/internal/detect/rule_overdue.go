package detect

import (
	"fmt"

	"github.com/jobherald/jobherald/watcher/event"
)

// overdue reports, once, that a Job has run for longer than it was expected to.
func overdue(known said, seen *sighting) (said, outcome) {
	job, expected := seen.job, seen.wishes.expectedDuration(seen.settings)
	if known.Overdue || expected == 0 || seen.isOver(known) || job.StartedAt.IsZero() || job.isPaused() {
		return known, outcome{}
	}
	due := job.StartedAt.Add(max(expected-known.RanFor, 0))
	if !seen.isTimeFor(due) {
		return known, seen.waitFor(due)
	}
	known.Overdue = true
	condition := Condition{At: due, Message: fmt.Sprintf("it is still running, and was expected to take %s", expected)}
	return known, tell(finding{Condition: condition, eventType: event.JobOverdue, key: "overdue"})
}
