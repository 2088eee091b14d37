package series_test

import (
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher/internal/sim"
)

func TestSuspensionAndDeletionAreReportedAlsoAfterAFailover(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{Selector: "team=data"}, sim.Epoch)
	ours := func(c *batchv1.CronJob) { c.Spec.JobTemplate.Labels = map[string]string{"team": "data"} }
	cronJob, other := l.NewCronJob("c", "@yearly", ours, sim.Suspended(true)), l.NewCronJob("other", "@yearly")
	l.Edit(other, sim.Suspended(true))
	l.Edit(cronJob, sim.Suspended(false))
	l.Want("resumed")

	l.Restart(time.Minute)
	cronJob.Spec.Suspend, cronJob.Generation = new(true), 3
	l.CatchUp()
	if got := l.Want("suspended"); got.ID != "c_suspended-3" || got.Data.Series.Name != "c" {
		t.Errorf("got %+v", got)
	}
	l.Restart(time.Minute)
	l.CronJobs = nil
	l.CatchUp()
	if got := l.Want("deleted"); got.ID != "c_deleted" || got.Data.CronJob.Labels["team"] != "data" {
		t.Errorf("got %+v", got)
	}
	l.FailOver()

	lingering := l.NewCronJob("lingering", "@yearly", ours)
	l.Edit(lingering, func(c *batchv1.CronJob) { c.DeletionTimestamp = new(l.Stamp()) })
	l.DeleteCronJob(lingering)
	l.Want("deleted")
}

func TestARunSaysWhetherItsCronJobIsDeleted(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
	cronJob := l.NewCronJob("backup", "@yearly")
	before, after, afterItsReturn := l.StartRun(cronJob), l.StartRun(cronJob), l.StartRun(cronJob)
	wantDeleted := func(events string, want bool) {
		t.Helper()
		if got := l.Want(events).Data.CronJob; got.Deleted != want {
			t.Errorf("%s: got %+v", events, got)
		}
	}
	l.FailJob(before, sim.OverLimit)
	wantDeleted("failed", false)
	l.DeleteCronJob(cronJob)
	wantDeleted("deleted", true)
	l.FailJob(after, sim.OverLimit)
	wantDeleted("failed", true)
	l.NewCronJob("backup", "@yearly", withUID("second"))
	l.FailJob(afterItsReturn, sim.OverLimit)
	wantDeleted("failed", false)

	unseen := cronJob.DeepCopy() // as when CronJobs may not be read
	unseen.Name, unseen.UID = "unseen", "unseen"
	for range 2 {
		l.FailJob(l.StartRun(unseen), sim.OverLimit)
		wantDeleted("failed", false)
	}
}
