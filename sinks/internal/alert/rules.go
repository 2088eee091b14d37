package alert

import (
	"slices"
	"time"

	"github.com/jobherald/jobherald/watcher/event"
)

// Rules are the operator's settings.
type Rules struct {
	// AfterFailures is how many runs must fail in a row before that is told.
	AfterFailures int
	// RepeatAfter is how long trouble of that kind is then not told again.
	RepeatAfter time.Duration
	// RemindAfter is how long an open alert may go unmentioned. Zero means for ever.
	RemindAfter time.Duration
	// Events are the types that the sink lists.
	Events []event.Type
	// Audience names who is told, such as a channel. When it changes, the next trouble is news again.
	Audience string
	// Comments is set for a sink that takes the action [Comment].
	Comments bool
}

// DefaultEvents are the types that need a person.
func DefaultEvents() []event.Type {
	return []event.Type{
		event.JobFailed, event.JobLost, event.JobStuck, event.JobOverdue, event.CronJobMissed, event.CronJobStale, event.CronJobRecovered,
	}
}

// Lists reports whether the sink's events cover e. A suspect success goes with the failures, and so do runs that keep being deleted.
func (r Rules) Lists(e *event.Event) bool {
	isLikeFailure := e.IsSuspect() || e.Type == event.JobAborted && e.IsTrouble()
	return r.ListsAny(e.Type) || isLikeFailure && r.ListsAny(event.JobFailed)
}

// ListsAny reports whether the sink lists one of the types.
func (r Rules) ListsAny(types ...event.Type) bool {
	return slices.ContainsFunc(types, func(t event.Type) bool { return slices.Contains(r.Events, t) })
}
