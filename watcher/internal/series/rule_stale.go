package detect

import (
	"cmp"
	"fmt"
	"time"

	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// When a CronJob's status shows a success, the Job's own event gets this long to arrive and be the recovery.
const successCatchUp = time.Minute

// promiseStart is when the time within which a CronJob must succeed began.
func promiseStart(runs state.Runs) time.Time { return cmp.Or(runs.SucceededAt, runs.CreatedAt) }

// stale reports, once, that a CronJob has gone without a success for longer than was promised.
// It also ends that where no run's verdict will: when the promise is relaxed, or the run went unseen.
func (d *CronJobDetector) stale(uid string, cronJob CronJob, feeds feeds, now time.Time) (state.Runs, outcome) {
	runs, effective := cronJob.Runs, cronJob.effective()
	within, isAnnotated := effective.SuccessWithinOr(&d.settings)
	start := promiseStart(runs)
	due := start.Add(within)
	if runs.Stale == (state.Stale{}) {
		if within == 0 {
			return runs, outcome{}
		}
		if !feeds.hasPassed(due, now) {
			return runs, outcome{recheckAt: feeds.timer(due)}
		}
		runs.Stale, runs.Unhealthy = state.Stale{Since: start, Within: within}, true
		why := d.whyStale(uid, cronJob, now)
		why.At = due
		return runs, report(finding{Condition: why, eventType: event.CronJobStale, key: fmt.Sprintf("stale-%d", due.Unix()) + roundOf(runs)})
	}

	recovered := finding{eventType: event.CronJobRecovered, key: fmt.Sprintf("recovered-%d-%d", start.Unix(), cronJob.Generation) + roundOf(runs)}
	isExempt := isAnnotated && within == 0
	switch {
	case start.After(runs.Stale.Since):
		if certain := start.Add(successCatchUp); !feeds.hasPassed(certain, now) {
			return runs, outcome{recheckAt: feeds.timer(certain)}
		}
		recovered.At, recovered.Message = start, "its status shows a success"
		runs = withPromiseKept(runs)
	case isExempt || runs.Stale.Within > 0 && (within == 0 || now.Before(due) && within > runs.Stale.Within):
		recovered.Reason, recovered.Message = "PromiseRelaxed", "it is not required to have succeeded by now"
		runs.Stale, runs.Replaced, runs.Relaxed = state.Stale{}, 0, runs.Relaxed+1
	default:
		return runs, outcome{}
	}
	result := outcome{recheckAt: now} // for the next time that it is due
	if isWell(runs) && runs.MissedAt.IsZero() && cronJob.GoneAt.IsZero() {
		runs.Unhealthy = false
		result.findings = []finding{recovered}
	}
	return runs, result
}

// withPromiseKept is for a success. One that ends staleness is a recovery even while runs are skipped, which is then reported anew:
// a CronJob that stayed stale until it was on time could never be reported again, whatever stopped it.
func withPromiseKept(runs state.Runs) state.Runs {
	if runs.Stale != (state.Stale{}) {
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
func (d *CronJobDetector) whyStale(uid string, cronJob CronJob, now time.Time) state.Condition {
	switch {
	case !cronJob.GoneAt.IsZero():
		return state.Condition{Reason: "Deleted", Message: "it has been deleted"}
	case cronJob.Suspended:
		return state.Condition{Reason: "Suspended", Message: "it is suspended"}
	}
	live, running := cronJob.live, d.oldestUnfinishedRun(uid)
	next := live.schedule.Next(cmp.Or(live.scheduledAt, live.createdAt), time.Time{})
	isLate := !next.IsZero() && now.After(next.Add(d.settings.MissedAfter))
	switch {
	case running != nil && (isLate || cronJob.Failures+cronJob.Replaced == 0):
		return state.Condition{Reason: "Running", Message: fmt.Sprintf("Job %s, created at %s, has not ended", running.Name, running.CreatedAt.Format(time.RFC3339))}
	case isLate:
		return state.Condition{Reason: "NotScheduled", Message: fmt.Sprintf("its run of %s did not start", next.Format(time.RFC3339))}
	case cronJob.Replaced > 0:
		return whyReplaced(cronJob.Replaced)
	case cronJob.Failures > 0:
		return state.Condition{Reason: "Failing", Message: countOf(cronJob.Failures, "run") + " failed"}
	case live.scheduledAt.After(cronJob.SucceededAt): // as after a first start, which counts no earlier runs
		return state.Condition{Reason: "Failing", Message: fmt.Sprintf("its run of %s did not succeed", live.scheduledAt.Format(time.RFC3339))}
	case next.IsZero():
		return state.Condition{Reason: "NotScheduled", Message: "no run is ever due, because of its schedule"}
	}
	return state.Condition{Reason: "NotScheduled", Message: fmt.Sprintf("its next run is due at %s", next.Format(time.RFC3339))}
}

func (d *CronJobDetector) oldestUnfinishedRun(uid string) (oldest *state.Job) {
	for _, entry := range d.State.Jobs {
		job := entry.Job
		if job.Owner != nil && job.Owner.UID == uid && entry.Verdict == nil && job.Ending == nil && (oldest == nil || job.CreatedAt.Before(oldest.CreatedAt)) {
			oldest = job
		}
	}
	return oldest
}
