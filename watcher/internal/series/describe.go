package series

import (
	"cmp"
	"strings"
	"time"

	"github.com/jobherald/jobherald/config/clip"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/diagnose"
	"github.com/jobherald/jobherald/watcher/internal/durations"
	"github.com/jobherald/jobherald/watcher/internal/rules"
	"github.com/jobherald/jobherald/watcher/internal/scrub"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

func (s *Store) describeSeries(id event.SeriesKey, results state.Results) *event.Series {
	series := &event.Series{Kind: id.Kind, Name: id.Name, ConsecutiveFailures: results.Failures, LastSuccessAt: results.SucceededAt}
	if usual := durations.UsualOf(results.Durations); s.settings.LearnDurations && usual.IsKnown() {
		series.UsualDurationSeconds = new(int64(usual.Median / time.Second))
	}
	return series
}

func describeCronJob(c cronJob) *event.CronJob {
	return &event.CronJob{
		APIVersion: c.APIVersion, Kind: c.Kind, Namespace: c.Namespace, Name: c.Name, UID: c.uid,
		Schedule: clip.Bytes.Head(c.Schedule, scrub.MaxNameBytes), TimeZone: c.TimeZone, ConsecutiveFailures: c.Failures,
		Deleted: c.Name != "" && c.isGone(), // one with no name was never seen, as when CronJobs may not be read
	}
}

// describeRun names the Job's own owner, even if c has since taken that one's name.
func (s *Store) describeRun(c cronJob, job *state.Job) *event.CronJob {
	run := describeCronJob(c)
	claim, _, _ := s.claimOf(job)
	run.UID, run.Name, run.ScheduledAt, run.Manual = claim.UID, claim.Name, job.ScheduledAt, job.Manual
	return run
}

// describeAfterRun makes the event about a CronJob that one of its runs has brought about. It is routed as that run's are.
func (s *Store) describeAfterRun(c cronJob, found finding, run *rules.Observation, series *event.Series) event.Notice {
	data := event.Data{CronJob: s.describeRun(c, run.Job), Series: series, Truncated: run.Job.Truncated, Runbook: run.Annotations.RunbookURL()}
	data.CronJob.Labels = run.Job.Labels.Map()
	return event.Notice{Event: s.newEvent(run.Job.RunUID(), c, found, data, run.Now), Hints: run.Annotations.Hints()}
}

// describeAll makes the events about a CronJob that no run has brought about.
func (s *Store) describeAll(c cronJob, result outcome, now time.Time) (notices []event.Notice) {
	for _, found := range result.findings {
		effective, id := runAnnotations(&c.CronJob), seriesOf(&c.CronJob)
		data := event.Data{CronJob: describeCronJob(c), Series: s.describeSeries(id, s.resultsOf(id, c, now)), Runbook: effective.RunbookURL()}
		data.CronJob.Labels = c.Template.Labels.Map()
		if found.eventType == event.CronJobMissed {
			data.CronJob.ScheduledAt = found.At
		}
		notices = append(notices, event.Notice{Event: s.newEvent(c.uid, c, found, data, now), Hints: effective.Hints()})
	}
	return notices
}

// newEvent completes data. sourceUID is that of the object whose change the event reports.
func (s *Store) newEvent(sourceUID string, c cronJob, found finding, data event.Data, now time.Time) event.Event {
	within, _ := PromiseOf(&c.CronJob, s.settings)
	data.Cluster, data.Reason, data.Message, data.Severity = s.cluster, found.Reason, found.Message, found.severity
	data.CronJob.RecoveredAfter, data.CronJob.SuccessWithinSeconds = found.recoveredAfter, int64((within+time.Second-1)/time.Second)
	data.Summary = data.CronJob.Noun() + " " + data.CronJob.Namespace + "/" + data.CronJob.Name + " " + predicate(found, &c.CronJob) + diagnose.Because(found.Message)
	return event.New(sourceUID+"_"+found.key, found.eventType, cmp.Or(found.At, now), data)
}

func predicate(found finding, c *state.CronJob) string {
	switch found.eventType {
	case event.CronJobMissed:
		return "missed its run of " + found.At.Format(time.RFC3339)
	case event.CronJobRecovered:
		return "has recovered" + found.remark
	case event.CronJobStale:
		since := "has not succeeded since "
		if c.SucceededAt.IsZero() && c.RunKind != "" {
			since += "it was first seen at "
		} else if c.SucceededAt.IsZero() {
			since += "it was created at "
		}
		return since + promiseStart(c.Runs).Format(time.RFC3339)
	default:
		return "was " + strings.TrimPrefix(found.eventType.Short(), "cronjob.")
	}
}
