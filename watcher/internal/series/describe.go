package detect

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/jobherald/jobherald/config/clip"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

func describeCronJob(uid string, c *state.CronJob) *event.CronJob {
	return &event.CronJob{
		Namespace: c.Namespace, Name: c.Name, UID: uid,
		Schedule: clip.Bytes.Head(c.Schedule, maxNameBytes), TimeZone: c.TimeZone, ConsecutiveFailures: c.Failures,
		Deleted: c.Name != "" && !c.GoneAt.IsZero(), // one with no name was never seen, as when CronJobs may not be read
	}
}

// describeRun returns nil for a Job that is no CronJob's run.
func (d *shared) describeRun(job *state.Job) *event.CronJob {
	_, cronJob, isRun := d.latestCronJobOf(job)
	if !isRun {
		return nil
	}
	run := describeCronJob(job.Owner.UID, &cronJob)
	run.Name, run.ScheduledAt, run.Manual = job.Owner.Name, job.ScheduledAt, job.Manual
	return run
}

// describeAfterRun makes the event about a CronJob that one of its runs has brought about. It is routed as that run's are.
func (d *CronJobDetector) describeAfterRun(found finding, seen *observation) event.Notice {
	job := seen.job
	_, stored, _ := d.latestCronJobOf(job)
	data := event.Data{CronJob: d.describeRun(job), Series: d.describeSeries(seen.series, found.results), Truncated: job.Truncated}
	data.CronJob.Labels = job.Labels
	return event.Notice{Event: d.cronJobEvent(job.UID, CronJob{CronJob: stored}, found, data, seen.now), Hints: seen.annotations.Hints()}
}

// describeAll makes the events about a stored CronJob that no run has brought about.
func (d *CronJobDetector) describeAll(uid string, result outcome, now time.Time) (notices []event.Notice) {
	for _, found := range result.findings {
		cronJob, _ := d.get(uid)
		effective := cronJob.effective()
		id, results := seriesID{event.SeriesCronJob, cronJob.Namespace, cronJob.Name}, cronJob.Results
		if name := effective.SeriesName(); name != "" {
			id.kind, id.name = event.SeriesNamed, name
			results = d.series.get(id, now).Results
		}
		data := event.Data{CronJob: describeCronJob(uid, &cronJob.CronJob), Series: d.describeSeries(id, results)}
		data.CronJob.Labels = cronJob.Template.Labels
		if found.eventType == event.CronJobMissed {
			data.CronJob.ScheduledAt = found.At
		}
		notices = append(notices, event.Notice{Event: d.cronJobEvent(uid, cronJob, found, data, now), Hints: effective.Hints()})
	}
	return notices
}

// cronJobEvent completes data. sourceUID is that of the object whose change the event reports.
func (d *CronJobDetector) cronJobEvent(sourceUID string, cronJob CronJob, found finding, data event.Data, now time.Time) event.Event {
	effective := cronJob.effective()
	within, _ := effective.SuccessWithinOr(&d.settings)
	data.Cluster, data.Reason, data.Message, data.Severity = d.cluster, found.Reason, found.Message, found.severity
	data.CronJob.RecoveredAfter, data.CronJob.SuccessWithinSeconds = found.recoveredAfter, int64((within+time.Second-1)/time.Second)
	data.Summary = "CronJob " + data.CronJob.Namespace + "/" + data.CronJob.Name + " " + cronJobPredicate(found, cronJob.Runs) + because(found.Message)
	return event.New(sourceUID+"_"+found.key, found.eventType, cmp.Or(found.At, now), data)
}

func cronJobPredicate(found finding, runs state.Runs) string {
	switch found.eventType {
	case event.CronJobMissed:
		return "missed its run of " + found.At.Format(time.RFC3339)
	case event.CronJobRecovered:
		return "has recovered" + found.remark
	case event.CronJobStale:
		since := "has not succeeded since "
		if runs.SucceededAt.IsZero() {
			since += "it was created at "
		}
		return since + promiseStart(runs).Format(time.RFC3339)
	default:
		return "was " + strings.TrimPrefix(found.eventType.Short(), "cronjob.")
	}
}

func countOf(count int, noun string) string {
	if count == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", count, noun)
}
