package series

import (
	"cmp"
	"time"

	"github.com/jobherald/jobherald/config/plural"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/rules"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

const (
	// maxReplaced runs in a row make a CronJob stale that has no jobherald/success-within.
	maxReplaced = 2
	// maxSkew is how far this clock may be behind the CronJob controller's.
	maxSkew = 10 * time.Second
)

// replaced reports a CronJob whose runs are cut short one after another, unless an annotation says when it is stale.
func replaced(known state.Runs, seen *observation) (state.Runs, outcome) {
	if seen.found.Type != event.JobAborted || seen.found.Reason != rules.ReasonReplaced {
		return known, outcome{}
	}
	known.Replaced++
	turnsStale := known.Replaced >= maxReplaced && !isStale(known)
	if !turnsStale || seen.isAnnotated {
		return known, outcome{}
	}
	known.Stale, known.Unhealthy = state.Stale{Since: promiseStart(known)}, true
	why := whyReplaced(known.Replaced)
	why.At = seen.found.At
	return known, report(finding{Condition: why, eventType: event.CronJobStale, key: "stale"})
}

func whyReplaced(count int) state.Condition {
	return state.Condition{Reason: rules.ReasonReplaced, Message: plural.Of(count, "run") + " did not end before the next was due, and concurrencyPolicy is Replace"}
}

// replacedFrom is the time from which its owner would delete a run to make room for the next, or zero.
func replacedFrom(owner cronJob, job *state.Job) time.Time {
	isScheduling := owner.live != nil && !owner.Suspended && !owner.isGone()
	if !isScheduling || !owner.live.Replaces || job.Manual {
		return time.Time{}
	}
	due := cmp.Or(job.ScheduledAt, job.CreatedAt)
	next := owner.live.schedule.Next(due, time.Time{})
	if next.IsZero() {
		return time.Time{}
	}
	return next.Add(-min(maxSkew, next.Sub(due)/10))
}
