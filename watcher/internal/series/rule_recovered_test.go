package series_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/sim"
)

// forbidding does, second by second, what the CronJob controller does under Forbid for a CronJob that is due each minute.
type forbidding struct {
	*sim.Leader
	cronJob *batchv1.CronJob
	run     *batchv1.Job
}

func (f *forbidding) runFor(span, eachTakes time.Duration) {
	for range span / time.Second {
		f.Pass(time.Second)
		if f.run != nil && f.Now.Sub(f.run.CreationTimestamp.Time) >= eachTakes {
			f.Succeed(f.run)
			f.run, f.cronJob.Status.Active = nil, nil
			f.Edit(f.cronJob)
		}
		slot, deadline := f.Now.Truncate(time.Minute), f.cronJob.Spec.StartingDeadlineSeconds
		if f.run != nil || !slot.After(f.cronJob.Status.LastScheduleTime.Time) || deadline != nil && f.Now.Sub(slot).Seconds() > float64(*deadline) {
			continue
		}
		f.run = f.StartJob(sim.RunOf(f.cronJob, batchv1.CronJobScheduledTimestampAnnotation, slot.Format(time.RFC3339)))
		f.cronJob.Status.LastScheduleTime.Time, f.cronJob.Status.Active = slot, []corev1.ObjectReference{{Name: f.run.Name}}
		f.Edit(f.cronJob)
	}
	f.Notices = slices.DeleteFunc(f.Notices, func(n event.Notice) bool { return n.Type == event.JobSucceeded })
}

func TestASlowCronJobThatSkipsRunsIsOneTroubleUntilOneStartsOnTime(t *testing.T) {
	for _, takes := range []time.Duration{70 * time.Second, 80 * time.Second, 100 * time.Second, 150 * time.Second} {
		for _, deadline := range []*int64{nil, new(int64(5))} {
			t.Run(fmt.Sprint(takes, deadline != nil), func(t *testing.T) {
				f := forbidding{Leader: sim.NewLeader(t, config.Watch{MissedAfter: 15 * time.Second}, sim.Epoch)}
				f.cronJob = f.NewCronJob("c", "* * * * *", withPolicy(batchv1.ForbidConcurrent), func(c *batchv1.CronJob) {
					c.Status.LastScheduleTime, c.Spec.StartingDeadlineSeconds = sim.At(0), deadline
				})
				f.runFor(10*time.Minute, 59*time.Second)
				f.Want("")
				f.runFor(15*time.Minute, takes)
				f.Restart(0)
				f.CatchUp()
				f.runFor(15*time.Minute, takes)
				f.Want("missed:Forbid")
				f.runFor(3*time.Minute, 10*time.Second)
				f.Want("recovered")
				f.runFor(15*time.Minute, takes)
				f.Want("missed:Forbid")
			})
		}
	}
}

func TestACronJobThatIsCreatedAgainAndStillSkipsRunsIsReportedAgain(t *testing.T) {
	f := forbidding{Leader: sim.NewLeader(t, config.Watch{MissedAfter: 15 * time.Second}, sim.Epoch)}
	for _, uid := range []types.UID{"first", "second"} {
		f.run, f.cronJob = nil, f.NewCronJob("c", "* * * * *", withUID(uid), promised, withPolicy(batchv1.ForbidConcurrent), func(c *batchv1.CronJob) {
			c.Status.LastScheduleTime = new(f.Stamp())
		})
		f.runFor(10*time.Minute, 150*time.Second)
		f.DeleteCronJob(f.cronJob)
		f.Want("missed:Forbid deleted")
	}
}

func TestASuccessRenewsThePromiseOfACronJobThatSkipsRuns(t *testing.T) {
	f := forbidding{Leader: sim.NewLeader(t, config.Watch{MissedAfter: 15 * time.Second, SuccessWithin: 10 * time.Minute}, sim.Epoch)}
	f.cronJob = f.NewCronJob("c", "* * * * *", withPolicy(batchv1.ForbidConcurrent), func(c *batchv1.CronJob) { c.Status.LastScheduleTime = sim.At(0) })
	f.runFor(30*time.Minute, 150*time.Second)
	f.Want("missed:Forbid")
	f.runFor(15*time.Minute, time.Hour)
	f.Want("stale:Running")
	f.runFor(time.Second, 150*time.Second)
	f.Want("recovered")
	if got := f.Gauges(f.Now); got[0].IsStale {
		t.Error("it has succeeded, and the metrics still call it stale")
	}
	f.runFor(30*time.Minute, 150*time.Second)
	f.Want("missed:Forbid")
	f.Edit(f.cronJob, sim.Suspended(true))
	f.Pass(10 * time.Minute)
	f.Want("suspended stale:Suspended")
}
