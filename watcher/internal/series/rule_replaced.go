package detect

import (
	"cmp"
	"time"

	batchv1 "k8s.io/api/batch/v1"

	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

const (
	replacedReason = "Replaced"
	// maxReplaced runs in a row make a CronJob stale that has no jobherald/success-within.
	maxReplaced = 2
	// maxSkew is how far this clock may be behind the CronJob controller's.
	maxSkew = 10 * time.Second
)

// qualifyReplaced gives its reason to the verdict of a run that was deleted for the next one.
// Nothing on the Job says who deleted it. But under Replace, the controller deletes each run that lasts until the next is due.
func (d *CronJobDetector) qualifyReplaced(found *finding, seen *observation) {
	job := seen.job
	if found.eventType != event.JobAborted || job.Manual || found.explanation != nil {
		return
	}
	if _, isRun := d.cronJobOf(job); !isRun {
		return
	}
	cronJob, _ := d.get(job.Owner.UID)
	if cronJob.live == nil || cronJob.live.policy != batchv1.ReplaceConcurrent || cronJob.Suspended || !cronJob.GoneAt.IsZero() {
		return
	}
	slot := cmp.Or(job.ScheduledAt, job.CreatedAt)
	next := cronJob.live.schedule.Next(slot, time.Time{})
	if !next.IsZero() && !found.At.Before(next.Add(-min(maxSkew, next.Sub(slot)/10))) {
		found.Reason, found.Message = replacedReason, "its CronJob's next run was due, and concurrencyPolicy is Replace"
	}
}

// countReplaced reports a CronJob whose runs are cut short one after another, unless an annotation says when it is stale.
func (d *CronJobDetector) countReplaced(cronJob *CronJob, aborted finding) outcome {
	cronJob.Replaced++
	effective := cronJob.effective()
	_, isAnnotated := effective.SuccessWithinOr(&d.settings)
	if isAnnotated || cronJob.Replaced < maxReplaced || cronJob.Stale != (state.Stale{}) {
		return outcome{}
	}
	cronJob.Stale, cronJob.Unhealthy = state.Stale{Since: promiseStart(cronJob.Runs)}, true
	why := whyReplaced(cronJob.Replaced)
	why.At = aborted.At
	return report(finding{Condition: why, eventType: event.CronJobStale, key: "stale"})
}

func whyReplaced(count int) state.Condition {
	return state.Condition{Reason: replacedReason, Message: countOf(count, "run") + " did not end before the next was due, and concurrencyPolicy is Replace"}
}
