package series

import (
	"cmp"
	"fmt"
	"time"

	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/diagnose"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// If the watcher could not reach the API server, neither may the CronJob controller have. It gets this long to catch up.
const controllerCatchUp = time.Minute

// missed reports the first of a series of runs that did not start.
// It goes by the CronJob's lastScheduleTime, which holds also for runs that left no Job behind.
func missed(known state.Runs, seen *observation) (state.Runs, outcome) {
	expectsRuns := seen.isReported && !seen.isSuspended && !seen.live.MaySkip
	if !expectsRuns || !known.MissedAt.IsZero() {
		return known, outcome{}
	}
	live := seen.live
	due := live.schedule.Next(live.lastDue(), known.Since)
	if due.IsZero() {
		return known, outcome{}
	}
	certain := clock.Later(due.Add(seen.missedAfter), seen.Feeds.ReachedAt().Add(min(seen.missedAfter, controllerCatchUp)))
	if !seen.Feeds.HasPassed(certain, seen.now) {
		return known, outcome{recheckAt: seen.Feeds.Timer(certain)}
	}
	known.MissedAt, known.Unhealthy = due, true
	if !seen.goesWithNamespace {
		known.MissedSince = cmp.Or(known.MissedSince, due)
	}
	wasCrowdedOut := live.ActiveJob != "" || known.Skipping.FreeAt.After(due)
	if wasCrowdedOut && isSkipping(known) {
		return known, outcome{} // the same trouble goes on
	}
	found := finding{Condition: whyMissed(known, seen, due), eventType: event.CronJobMissed, key: missedKey(due)}
	found.At = due
	if found.Reason == reasonForbid {
		known.Skipping = state.Skipping{DueAt: live.lastDue(), FreeAt: known.SucceededAt}
	}
	if seen.goesWithNamespace {
		found.severity, found.Reason, found.Message = event.SeverityInfo, diagnose.ReasonNamespaceDeleted, diagnose.NamespaceDeleted
	}
	return known, report(found)
}

func missedKey(due time.Time) string { return fmt.Sprintf("missed-%d", due.Unix()) }

const reasonForbid = "Forbid"

// whyMissed is the zero Condition if nothing shows why the run that was due did not start.
func whyMissed(known state.Runs, seen *observation, due time.Time) state.Condition {
	live, deadline := seen.live, seen.live.StartingDeadlineSeconds
	isPastDeadline := func(at time.Time) bool { return deadline != nil && int64(at.Sub(due)/time.Second) >= *deadline }
	switch {
	case live.ActiveJob != "":
		return state.Condition{Reason: reasonForbid, Message: fmt.Sprintf("Job %s is still active, and concurrencyPolicy is Forbid", live.ActiveJob)}
	case !seen.Refusal.Last.Before(due):
		return state.Condition{Reason: "JobCreation", Message: seen.Refusal.Message}
	case live.Forbids && isPastDeadline(known.SucceededAt):
		return state.Condition{Reason: reasonForbid, Message: "the run before was active until after the starting deadline, and concurrencyPolicy is Forbid"}
	case isPastDeadline(seen.now):
		return state.Condition{Reason: "StartingDeadline", Message: fmt.Sprintf("its starting deadline has passed (startingDeadlineSeconds is %d)", *deadline)}
	case seen.kind.RunKind != "": // most such controllers hold a run back for the one before, and no description says whether
		if running := seen.OldestRun(); running != nil {
			return whyRunning(running)
		}
	}
	return state.Condition{}
}
