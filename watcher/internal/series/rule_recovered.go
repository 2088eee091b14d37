package series

import (
	"cmp"
	"fmt"
	"time"

	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/config/plural"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// failed counts a run's failure, which a later recovery will end.
func failed(known state.Runs, seen *observation) (state.Runs, outcome) {
	if seen.found.IsFailure() {
		known.Results = withVerdict(known.Results, seen.found, seen.learnsDuration, seen.now)
		known.Unhealthy, known.Replaced = true, 0
		known.LastFailure = failedRun(seen.run, state.Condition{At: cmp.Or(seen.found.At, seen.now), Reason: seen.found.Reason, Message: seen.found.Message}, seen.series)
	}
	return known, outcome{}
}

// succeeded counts a run's success, and reports the recovery if that was all that the CronJob lacked.
func succeeded(known state.Runs, seen *observation) (state.Runs, outcome) {
	success := seen.found
	if !success.IsSuccess() {
		return known, outcome{}
	}
	failures, after := known.Failures, " after a missed run"
	switch {
	case failures > 0:
		after = " after " + plural.Of(failures, "failed run")
	case isStale(known):
		after = ""
	}
	known.Results = withVerdict(known.Results, success, seen.learnsDuration, seen.now)
	if !known.MissedAt.IsZero() { // after a recovery, a further miss is reported again
		known.MissedAt, known.Since = time.Time{}, clock.Later(known.Since, success.At)
	}
	if seen.live == nil || hasSkippedNothing(known.Skipping, seen) {
		known.Skipping = state.Skipping{}
	}
	known = withPromiseKept(known)
	known.LastFailure = nil
	if !isSkipping(known) {
		known.MissedSince = time.Time{}
	}
	return recovery(known, finding{
		Condition: state.Condition{At: success.At}, key: "recovered", recoveredAfter: failures,
		remark: fmt.Sprintf("%s: %s %s succeeded", after, seen.run.Noun(), seen.run.Name),
	})
}

// succeededUnseen ends failures and misses when the CronJob's status shows a later success, and no Job's verdict has followed.
func succeededUnseen(known state.Runs, seen *observation) (state.Runs, outcome) {
	at := known.SucceededAt
	endsFailures := known.LastFailure != nil && at.After(known.LastFailure.FinishedAt)
	endsMisses := !known.MissedSince.IsZero() && at.After(known.MissedSince) && known.MissedAt.IsZero() && !isSkipping(known)
	if !seen.isReported || !endsFailures && !endsMisses {
		return known, outcome{}
	}
	if certain := at.Add(successCatchUp); !seen.Feeds.HasPassed(certain, seen.now) {
		return known, outcome{recheckAt: seen.Feeds.Timer(certain)}
	}
	found := finding{Condition: state.Condition{At: at, Message: "its status shows a success"}, key: fmt.Sprintf("recovered-%d", at.Unix())}
	if endsFailures {
		found.recoveredAfter, known.Failures, known.LastFailure = known.Failures, 0, nil
	}
	if endsMisses {
		known.MissedSince = time.Time{}
	}
	if isStale(known) || !known.MissedSince.IsZero() { // the end of that will be the recovery
		return known, outcome{}
	}
	return recovery(known, found)
}

// hasSkippedNothing reports whether the run started on time, and ended before the next was due.
func hasSkippedNothing(skipping state.Skipping, seen *observation) bool {
	wasOnTime := skipping.OnTime && seen.run.ScheduledAt.Equal(skipping.DueAt)
	return wasOnTime && seen.found.At.Before(seen.live.schedule.Next(skipping.DueAt, time.Time{}))
}

// startedOnTime ends the skipping of runs when one starts on time, with none skipped before it.
// One that the run before has delayed is late, however little: the delay grows until the next is skipped.
func startedOnTime(known state.Runs, seen *observation) (state.Runs, outcome) {
	job, before := seen.run, known.Skipping
	isNextStart := seen.found.Type == event.JobStarted && job.ScheduledAt.After(before.DueAt)
	if !isNextStart || seen.live == nil {
		return known, outcome{}
	}
	isOnTime := !before.FreeAt.After(job.ScheduledAt) && job.CreatedAt.Sub(job.ScheduledAt) <= seen.missedAfter
	followsSkippedRun := job.ScheduledAt.After(seen.live.schedule.Next(before.DueAt, time.Time{}))
	if !isOnTime || followsSkippedRun {
		known.Skipping.DueAt, known.Skipping.OnTime = job.ScheduledAt, isOnTime
		return known, outcome{}
	}
	known.Skipping, known.MissedSince = state.Skipping{}, time.Time{}
	return recovery(known, finding{
		Condition: state.Condition{At: job.StartedAt}, key: "on-time", remark: fmt.Sprintf(" after a missed run: Job %s started on time", job.Name),
	})
}

// recovery reports found as the CronJob's recovery, if it was unhealthy and is now well.
func recovery(known state.Runs, found finding) (state.Runs, outcome) {
	if !known.Unhealthy || !isWell(known) {
		return known, outcome{}
	}
	known.Unhealthy, known.Stale = false, state.Stale{}
	found.eventType = event.CronJobRecovered
	return known, report(found)
}

// isWell reports whether no failure, staleness or skipping of runs is left for a recovery to wait for.
func isWell(runs state.Runs) bool {
	isStillStale := isStale(runs) && !runs.SucceededAt.After(runs.Stale.Since)
	return runs.Failures == 0 && !isSkipping(runs) && !isStillStale
}
