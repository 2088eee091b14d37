package detect

import (
	"cmp"
	"fmt"
	"time"

	batchv1 "k8s.io/api/batch/v1"

	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/diagnose"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// If the watcher could not reach the API server, neither may the CronJob controller have. It gets this long to catch up.
const controllerCatchUp = time.Minute

// missed reports the first of a series of runs that did not start.
// It goes by the CronJob's lastScheduleTime, which holds also for runs that left no Job behind.
func missed(cronJob CronJob, refusal diagnose.Warning, missedAfter time.Duration, feeds feeds, now time.Time) (state.Runs, outcome) {
	runs, live := cronJob.Runs, cronJob.live
	due := live.schedule.Next(cmp.Or(live.scheduledAt, live.createdAt), runs.Since)
	if cronJob.Suspended || due.IsZero() || !runs.MissedAt.IsZero() {
		return runs, outcome{}
	}
	if certain := clock.Later(due.Add(missedAfter), feeds.reachedAt.Add(min(missedAfter, controllerCatchUp))); !feeds.hasPassed(certain, now) {
		return runs, outcome{recheckAt: feeds.timer(certain)}
	}
	runs.MissedAt, runs.Unhealthy = due, true
	found := finding{Condition: state.Condition{At: due}, eventType: event.CronJobMissed, key: fmt.Sprintf("missed-%d", due.Unix())}
	skipping := state.Skipping{DueAt: cmp.Or(live.scheduledAt, live.createdAt), FreeAt: runs.SucceededAt}
	switch deadline := live.startingDeadline; {
	case isSkipping(runs) && (live.activeJob != "" || runs.Skipping.FreeAt.After(due)):
		return runs, outcome{} // the same trouble goes on
	case live.activeJob != "":
		runs.Skipping = skipping
		found.Reason, found.Message = "Forbid", fmt.Sprintf("Job %s is still active, and concurrencyPolicy is Forbid", live.activeJob)
	case !refusal.Last.Before(due):
		found.Reason, found.Message = "JobCreation", refusal.Message
	case deadline != nil && live.policy == batchv1.ForbidConcurrent && int64(runs.SucceededAt.Sub(due)/time.Second) >= *deadline:
		runs.Skipping = skipping
		found.Reason, found.Message = "Forbid", "the run before was active until after the starting deadline, and concurrencyPolicy is Forbid"
	case deadline != nil && int64(now.Sub(due)/time.Second) >= *deadline:
		found.Reason, found.Message = "StartingDeadline", fmt.Sprintf("its starting deadline has passed (startingDeadlineSeconds is %d)", *deadline)
	}
	return runs, report(found)
}
