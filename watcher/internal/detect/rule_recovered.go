package detect

import (
	"time"

	"github.com/jobherald/jobherald/watcher/event"
)

// countRun adds a run's verdict to its CronJob's streak, and returns the recovery that it may be.
// A run that was aborted or lost says nothing of the work, and leaves the streak alone.
func (k *Known) countRun(found finding, seen *sighting) []Notice {
	cronJob, isRun := k.cronJobOf(seen.job)
	if !isRun || found.eventType != event.JobFailed && found.eventType != event.JobSucceeded {
		return nil
	}
	uid := seen.job.Owner.UID
	if cronJob.Name == "" || !cronJob.GoneAt.IsZero() { // only its runs show it
		cronJob.GoneAt = seen.now
		k.timers.set(uid, seen.now.Add(cronJobAfterlife))
	}
	before := cronJob.Runs
	if cronJob.Ailing = found.eventType == event.JobFailed; cronJob.Ailing {
		cronJob.Failures++
	} else {
		cronJob.Failures, cronJob.SucceededAt = 0, later(cronJob.SucceededAt, found.At)
		if !cronJob.MissedAt.IsZero() { // after a recovery, a further miss is news
			cronJob.MissedAt, cronJob.Since = time.Time{}, later(cronJob.Since, found.At)
			k.timers.set(uid, seen.now)
		}
	}
	k.CronJobs[uid] = cronJob
	if before.Ailing && !cronJob.Ailing {
		return []Notice{k.describeRecovery(found, seen, before.Failures)}
	}
	return nil
}
