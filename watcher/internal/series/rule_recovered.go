package detect

import (
	"cmp"
	"fmt"
	"time"

	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

func isSkipping(runs state.Runs) bool { return runs.Skipping != state.Skipping{} }

// isWell reports whether no failure, staleness or skipping of runs is left for a recovery to wait for.
func isWell(runs state.Runs) bool {
	return runs.Failures == 0 && !isSkipping(runs) && (runs.Stale == state.Stale{} || runs.SucceededAt.After(runs.Stale.Since))
}

// countRun adds a run's start or verdict to its CronJob's record, and returns the recovery or staleness that follows from it.
func (d *CronJobDetector) countRun(found finding, seen *observation) (result outcome) {
	uid, stored, isRun := d.latestCronJobOf(seen.job)
	if !isRun || !found.eventType.IsVerdict() && (found.eventType != event.JobStarted || !isSkipping(stored.Runs)) {
		return outcome{}
	}
	cronJob := CronJob{stored, d.live[uid]}
	if cronJob.Name == "" { // only its runs show it
		cronJob.GoneAt = seen.now
	}
	failures := cronJob.Failures
	// A run of a series that an annotation names teaches that series.
	learns := d.settings.LearnDurations && seen.series.kind == event.SeriesCronJob
	cronJob.Results = withVerdict(cronJob.Results, found, learns, seen.now)
	switch {
	case found.eventType == event.JobStarted:
		result = d.countStart(&cronJob, seen.job)
	case found.isSuccess():
		result = countSuccess(&cronJob, found, seen.job, failures)
	case found.isFailure():
		cronJob.Unhealthy, cronJob.Replaced = true, 0
	case found.Reason == replacedReason:
		result = d.countReplaced(&cronJob, found)
	}
	d.State.CronJobs[uid] = cronJob.CronJob
	d.timers.set(uid, seen.now)
	return result
}

func recovery(cronJob *CronJob, found finding) outcome {
	if !cronJob.Unhealthy || !isWell(cronJob.Runs) {
		return outcome{}
	}
	cronJob.Unhealthy, cronJob.Stale = false, state.Stale{}
	found.eventType = event.CronJobRecovered
	return report(found)
}

func countSuccess(cronJob *CronJob, success finding, job *state.Job, failures int) outcome {
	after := " after a missed run"
	switch {
	case failures > 0:
		after = " after " + countOf(failures, "failed run")
	case cronJob.Stale != state.Stale{}:
		after = ""
	}
	if !cronJob.MissedAt.IsZero() { // after a recovery, a further miss is reported again
		cronJob.MissedAt, cronJob.Since = time.Time{}, clock.Later(cronJob.Since, success.At)
	}
	// A run that starts on time and ends before the next is due has skipped nothing.
	skipping := cronJob.Skipping
	if cronJob.live == nil || skipping.OnTime && job.ScheduledAt.Equal(skipping.DueAt) && success.At.Before(cronJob.live.schedule.Next(skipping.DueAt, time.Time{})) {
		cronJob.Skipping = state.Skipping{}
	}
	cronJob.Runs = withPromiseKept(cronJob.Runs)
	return recovery(cronJob, finding{
		Condition: state.Condition{At: success.At}, key: "recovered", recoveredAfter: failures,
		remark: fmt.Sprintf("%s: Job %s succeeded", after, job.Name),
	})
}

// countStart ends the skipping of runs when one starts on time, with none skipped before it.
// One that the run before has held up is late, however little: the delay grows until the next is skipped.
func (d *CronJobDetector) countStart(cronJob *CronJob, job *state.Job) outcome {
	before := cronJob.Skipping
	if cronJob.live == nil || !job.ScheduledAt.After(before.DueAt) {
		return outcome{}
	}
	isOnTime := !before.FreeAt.After(job.ScheduledAt) && job.CreatedAt.Sub(job.ScheduledAt) <= d.settings.MissedAfter
	if !isOnTime || job.ScheduledAt.After(cronJob.live.schedule.Next(before.DueAt, time.Time{})) {
		cronJob.Skipping.DueAt, cronJob.Skipping.OnTime = job.ScheduledAt, isOnTime
		return outcome{}
	}
	cronJob.Skipping = state.Skipping{}
	return recovery(cronJob, finding{
		Condition: state.Condition{At: job.StartedAt}, key: "on-time", remark: fmt.Sprintf(" after a missed run: Job %s started on time", job.Name),
	})
}

// noteRunEnding records that a run has made room for the next. Its verdict may come after that one's start.
func (d *CronJobDetector) noteRunEnding(seen *observation) {
	uid, cronJob, _ := d.latestCronJobOf(seen.job)
	if !isSkipping(cronJob.Runs) || seen.job.Manual {
		return
	}
	if ending := endingOf(seen); ending != nil {
		cronJob.Skipping.FreeAt = clock.Later(cronJob.Skipping.FreeAt, cmp.Or(ending.At, seen.now))
		d.State.CronJobs[uid] = cronJob
	}
}
