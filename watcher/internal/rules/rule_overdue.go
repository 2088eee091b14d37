package rules

import (
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// overdue reports, once, that a Job has run for longer than it was expected to.
func overdue(known Memory, seen *Observation) (Memory, outcome) {
	job, limit := seen.Job, seen.overdueAfter()
	isAgainstClock := limit.Duration != 0 && seen.isRunning() && !seen.isOver(known)
	if known.Overdue || !isAgainstClock {
		return known, outcome{}
	}
	due := job.StartedAt.Add(max(limit.Duration-known.RanFor, 0))
	if !seen.isTimeFor(due) {
		return known, seen.waitFor(due)
	}
	known.Overdue = true
	condition := state.Condition{At: due, Message: "it is still running, and " + seen.expectation(limit, "")}
	return known, report(Finding{Condition: condition, Type: event.JobOverdue, key: "overdue"})
}
