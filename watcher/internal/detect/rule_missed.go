package detect

import (
	"cmp"
	"fmt"
	"time"

	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/diagnose"
)

// If the watcher could not reach the API server, neither may the CronJob controller have. It gets this long to catch up.
const controllerCatchUp = time.Minute

// missed reports the first of a series of runs that did not start.
// It goes by the CronJob's lastScheduleTime, which holds also for runs that left no Job behind.
func missed(cronJob CronJob, refusal diagnose.Warning, missedAfter time.Duration, feeds feeds, now time.Time) (Runs, outcome) {
	runs, present := cronJob.Runs, cronJob.present
	due := present.slots.next(cmp.Or(present.scheduledAt, present.createdAt), runs.Since)
	if cronJob.Suspended || due.IsZero() || !runs.MissedAt.IsZero() {
		return runs, outcome{}
	}
	if certain := later(due.Add(missedAfter), feeds.releasedAt.Add(min(missedAfter, controllerCatchUp))); !feeds.hasPassed(certain, now) {
		return runs, outcome{again: feeds.timer(certain)}
	}
	runs.MissedAt, runs.Ailing = due, true
	found := finding{Condition: Condition{At: due}, eventType: event.CronJobMissed, key: fmt.Sprintf("missed-%d", due.Unix())}
	switch deadline := present.startingDeadline; {
	case present.blocker != "":
		found.Reason, found.Message = "Forbid", fmt.Sprintf("Job %s is still active, and concurrencyPolicy is Forbid", present.blocker)
	case !refusal.Last.Before(due):
		found.Reason, found.Message = "JobCreation", refusal.Message
	case deadline != nil && int64(now.Sub(due)/time.Second) >= *deadline:
		found.Reason, found.Message = "StartingDeadline", fmt.Sprintf("its starting deadline has passed (startingDeadlineSeconds is %d)", *deadline)
	}
	return runs, tell(found)
}
