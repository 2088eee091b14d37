package detect

import (
	"cmp"
	"fmt"
	"time"

	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/scrub"
)

func (c *CronJob) describe(uid string) *event.CronJob {
	return &event.CronJob{
		Namespace: c.Namespace, Name: c.Name, UID: uid,
		Schedule: scrub.Head(c.Schedule, maxNameBytes), TimeZone: c.TimeZone, ConsecutiveFailures: c.Failures,
	}
}

// describeRun returns nil for a Job that is no CronJob's run.
func (k *Known) describeRun(job *Job) *event.CronJob {
	cronJob, isRun := k.cronJobOf(job)
	if !isRun {
		return nil
	}
	run := cronJob.describe(job.Owner.UID)
	run.Name, run.ScheduledAt, run.Manual = job.Owner.Name, job.ScheduledAt, job.Manual
	return run
}

func (k *Known) describeRecovery(success finding, seen *sighting, failures int) Notice {
	job, run := seen.job, k.describeRun(seen.job)
	run.Labels, run.RecoveredAfter = job.Labels, failures
	after := "a missed run"
	if failures == 1 {
		after = "1 failed run"
	} else if failures > 1 {
		after = fmt.Sprintf("%d failed runs", failures)
	}
	data := event.Data{
		Cluster: k.cluster, CronJob: run, Truncated: job.Truncated,
		Summary: fmt.Sprintf("CronJob %s/%s has recovered after %s: Job %s succeeded", run.Namespace, run.Name, after, job.Name),
	}
	return Notice{event.New(job.UID+"_recovered", event.CronJobRecovered, cmp.Or(success.At, seen.now), data), seen.wishes.hints()}
}

func (k *Known) describeMiss(uid string, cronJob CronJob, found finding) Notice {
	run, wishes := cronJob.describe(uid), cronJob.present.wishes.over(nil)
	run.Labels, run.ScheduledAt = cronJob.present.labels, found.At
	data := event.Data{
		Cluster: k.cluster, CronJob: run, Reason: found.Reason, Message: found.Message,
		Summary: fmt.Sprintf("CronJob %s/%s missed its run of %s%s", run.Namespace, run.Name, found.At.Format(time.RFC3339), because(found.Message)),
	}
	return Notice{event.New(uid+"_"+found.key, found.eventType, found.At, data), wishes.hints()}
}
