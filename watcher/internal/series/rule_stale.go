package series

import (
	"cmp"
	"fmt"
	"time"

	"github.com/jobherald/jobherald/config/plural"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// When a CronJob's status shows a success, the Job's own event gets this long to arrive and be the recovery.
const successCatchUp = time.Minute

// promiseStart is when the time within which a CronJob must succeed began.
func promiseStart(runs state.Runs) time.Time { return cmp.Or(runs.SucceededAt, runs.CreatedAt) }

// stale reports, once, that a CronJob has gone without a success for longer than was promised. A promise ends with its namespace.
func stale(known state.Runs, seen *observation) (state.Runs, outcome) {
	isFollowed := seen.isReported || seen.isAwaited
	switch {
	case !isFollowed, seen.goesWithNamespace:
		return known, outcome{}
	case isStale(known):
		return endStaleness(known, seen)
	case seen.within == 0, seen.kind.RunKind != "" && seen.isReported && !known.Surveyed: // only its runs show its last success
		return known, outcome{}
	}
	start := promiseStart(known)
	due := start.Add(seen.within)
	if !seen.Feeds.HasPassed(due, seen.now) {
		return known, outcome{recheckAt: seen.Feeds.Timer(due)}
	}
	known.Stale, known.Unhealthy = state.Stale{Since: start, Within: seen.within}, true
	why := whyStale(known, seen)
	why.At = due
	return known, report(finding{Condition: why, eventType: event.CronJobStale, key: staleKey(known, due)})
}

func staleKey(runs state.Runs, due time.Time) string {
	return fmt.Sprintf("stale-%d", due.Unix()) + roundOf(runs)
}

// endStaleness is for the cases in which no run's verdict will: the run went unseen, or the promise has been relaxed.
func endStaleness(known state.Runs, seen *observation) (state.Runs, outcome) {
	start := promiseStart(known)
	recovered := finding{eventType: event.CronJobRecovered, key: fmt.Sprintf("recovered-%d-%d", start.Unix(), seen.generation) + roundOf(known)}
	switch {
	case start.After(known.Stale.Since):
		if certain := start.Add(successCatchUp); !seen.Feeds.HasPassed(certain, seen.now) {
			return known, outcome{recheckAt: seen.Feeds.Timer(certain)}
		}
		recovered.At, recovered.Message = start, "its status shows a success"
		known = withPromiseKept(known)
	case isRelaxed(known, seen):
		recovered.Reason, recovered.Message = "PromiseRelaxed", "it is not required to have succeeded by now"
		known.Stale, known.Replaced, known.Relaxed = state.Stale{}, 0, known.Relaxed+1
	default:
		return known, outcome{}
	}
	result := outcome{recheckAt: seen.now} // for the next time that it is due
	keepsSchedule := known.MissedAt.IsZero() && !seen.isGone
	if keepsSchedule && isWell(known) {
		known.Unhealthy, known.MissedSince = false, time.Time{}
		result.findings = []finding{recovered}
	}
	return known, result
}

// isRelaxed reports whether a stale CronJob is no longer required to have succeeded by now.
func isRelaxed(known state.Runs, seen *observation) bool {
	isExempt := seen.isAnnotated && seen.within == 0
	brokePromise := known.Stale.Within > 0 // or else its runs were replaced
	isLengthened := seen.within > known.Stale.Within && seen.now.Before(promiseStart(known).Add(seen.within))
	return isExempt || brokePromise && (seen.within == 0 || isLengthened)
}

// withPromiseKept is for a success. One that ends staleness is a recovery even while runs are skipped, which is then reported anew:
// a CronJob that stayed stale until it was on time could never be reported again, whatever stopped it.
func withPromiseKept(runs state.Runs) state.Runs {
	if isStale(runs) {
		runs.Skipping = state.Skipping{}
	}
	runs.Stale, runs.Replaced = state.Stale{}, 0
	return runs
}

// roundOf keeps the IDs apart where a promise is lifted and made again, since annotations do not change an object's generation.
func roundOf(runs state.Runs) string {
	if runs.Relaxed == 0 {
		return ""
	}
	return fmt.Sprintf("-%d", runs.Relaxed)
}

// whyStale names what keeps the CronJob from succeeding at present.
func whyStale(known state.Runs, seen *observation) state.Condition {
	switch {
	case seen.isGone:
		return state.Condition{Reason: "Deleted", Message: "it has been deleted"}
	case seen.isSuspended:
		return state.Condition{Reason: "Suspended", Message: "it is suspended"}
	}
	live, running := seen.live, seen.OldestRun()
	next := live.schedule.Next(live.lastDue(), time.Time{})
	isLate := !next.IsZero() && seen.now.After(next.Add(seen.missedAfter))
	hasBadRuns := known.Failures+known.Replaced > 0
	isRunToBlame := running != nil && (isLate || !hasBadRuns)
	switch {
	case isRunToBlame:
		return whyRunning(running)
	case isLate:
		return state.Condition{Reason: "NotScheduled", Message: fmt.Sprintf("its run of %s did not start", next.Format(time.RFC3339))}
	case known.Replaced > 0:
		return whyReplaced(known.Replaced)
	case known.Failures > 0:
		return state.Condition{Reason: "Failing", Message: plural.Of(known.Failures, "run") + " failed"}
	case live.ScheduledAt.After(known.SucceededAt): // as after a first start, which counts no earlier runs
		return state.Condition{Reason: "Failing", Message: fmt.Sprintf("its run of %s did not succeed", live.ScheduledAt.Format(time.RFC3339))}
	case next.IsZero():
		return state.Condition{Reason: "NotScheduled", Message: "no run is ever due, because of its schedule"}
	}
	return state.Condition{Reason: "NotScheduled", Message: fmt.Sprintf("its next run is due at %s", next.Format(time.RFC3339))}
}

func whyRunning(run *state.Job) state.Condition {
	return state.Condition{Reason: "Running", Message: fmt.Sprintf("%s %s, created at %s, has not ended", run.Noun(), run.Name, run.CreatedAt.Format(time.RFC3339))}
}
