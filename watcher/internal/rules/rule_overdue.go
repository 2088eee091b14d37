package detect

import (
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// overdue reports, once, that a Job has run for longer than it was expected to.
func overdue(known jobMemory, seen *observation) (jobMemory, outcome) {
	job, limit := seen.job, seen.overdueAfter()
	if known.Overdue || limit.Duration == 0 || seen.isOver(known) || job.StartedAt.IsZero() || job.IsPaused() {
		return known, outcome{}
	}
	due := job.StartedAt.Add(max(limit.Duration-known.RanFor, 0))
	if !seen.isTimeFor(due) {
		return known, seen.waitFor(due)
	}
	known.Overdue = true
	condition := state.Condition{At: due, Message: "it is still running, and " + seen.expectation(limit, "")}
	return known, report(finding{Condition: condition, eventType: event.JobOverdue, key: "overdue"})
}
