package evaluator_test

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
)

// forbidding does, second by second, what the CronJob controller does under Forbid for a CronJob that is due each minute.
type forbidding struct {
	*live
	cronJob *batchv1.CronJob
	run     *batchv1.Job
}

func (f *forbidding) runFor(span, eachTakes time.Duration) {
	for range span / time.Second {
		f.pass(time.Second)
		if f.run != nil && f.now.Sub(f.run.CreationTimestamp.Time) >= eachTakes {
			f.succeed(f.run)
			f.run, f.cronJob.Status.Active = nil, nil
			f.edit(f.cronJob)
		}
		slot, deadline := f.now.Truncate(time.Minute), f.cronJob.Spec.StartingDeadlineSeconds
		if f.run != nil || !slot.After(f.cronJob.Status.LastScheduleTime.Time) || deadline != nil && f.now.Sub(slot).Seconds() > float64(*deadline) {
			continue
		}
		f.run = f.startJob(runOf(f.cronJob, batchv1.CronJobScheduledTimestampAnnotation, slot.Format(time.RFC3339)))
		f.cronJob.Status.LastScheduleTime.Time, f.cronJob.Status.Active = slot, []corev1.ObjectReference{{Name: f.run.Name}}
		f.edit(f.cronJob)
	}
	f.notices = slices.DeleteFunc(f.notices, func(n event.Notice) bool { return n.Type == event.JobSucceeded })
}

func TestASlowCronJobThatSkipsRunsIsOneTroubleUntilOneStartsOnTime(t *testing.T) {
	for _, takes := range []time.Duration{70 * time.Second, 80 * time.Second, 100 * time.Second, 150 * time.Second} {
		for _, deadline := range []*int64{nil, new(int64(5))} {
			t.Run(fmt.Sprint(takes, deadline != nil), func(t *testing.T) {
				f := forbidding{live: newLive(t, config.Watch{MissedAfter: 15 * time.Second}, epoch)}
				f.cronJob = f.newCronJob("c", "* * * * *", withPolicy(batchv1.ForbidConcurrent), func(c *batchv1.CronJob) {
					c.Status.LastScheduleTime, c.Spec.StartingDeadlineSeconds = at(0), deadline
				})
				f.runFor(10*time.Minute, 59*time.Second)
				f.want("")
				f.runFor(15*time.Minute, takes)
				f.restart(0)
				f.catchUp()
				f.runFor(15*time.Minute, takes)
				f.want("missed:Forbid")
				f.runFor(3*time.Minute, 10*time.Second)
				f.want("recovered")
				f.runFor(15*time.Minute, takes)
				f.want("missed:Forbid")
			})
		}
	}
}

func TestACronJobThatIsCreatedAgainAndStillSkipsRunsIsReportedAgain(t *testing.T) {
	f := forbidding{live: newLive(t, config.Watch{MissedAfter: 15 * time.Second}, epoch)}
	for _, uid := range []types.UID{"first", "second"} {
		f.run, f.cronJob = nil, f.newCronJob("c", "* * * * *", withUID(uid), promised, withPolicy(batchv1.ForbidConcurrent), func(c *batchv1.CronJob) {
			c.Status.LastScheduleTime = new(f.stamp())
		})
		f.runFor(10*time.Minute, 150*time.Second)
		f.deleteCronJob(f.cronJob)
		f.want("missed:Forbid deleted")
	}
}

func TestASuccessRenewsThePromiseOfACronJobThatSkipsRuns(t *testing.T) {
	f := forbidding{live: newLive(t, config.Watch{MissedAfter: 15 * time.Second, SuccessWithin: 10 * time.Minute}, epoch)}
	f.cronJob = f.newCronJob("c", "* * * * *", withPolicy(batchv1.ForbidConcurrent), func(c *batchv1.CronJob) { c.Status.LastScheduleTime = at(0) })
	f.runFor(30*time.Minute, 150*time.Second)
	f.want("missed:Forbid")
	f.runFor(15*time.Minute, time.Hour)
	f.want("stale:Running")
	f.runFor(time.Second, 150*time.Second)
	f.want("recovered")
	if got := f.SeriesStatuses(f.now); got[0].IsStale {
		t.Error("it has succeeded, and the metrics still call it stale")
	}
	f.runFor(30*time.Minute, 150*time.Second)
	f.want("missed:Forbid")
	f.edit(f.cronJob, suspended(true))
	f.pass(10 * time.Minute)
	f.want("suspended stale:Suspended")
}
