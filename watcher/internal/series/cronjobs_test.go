package series_test

import (
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/rules"
	"github.com/jobherald/jobherald/watcher/internal/sim"
	"github.com/jobherald/jobherald/watcher/internal/state"
	"github.com/jobherald/jobherald/watcher/internal/workload"
)

func TestAStreakCountsManualRunsAndSurvivesTheLeader(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
	cronJob := l.NewCronJob("nightly", "0 2 * * *")
	l.FailJob(l.StartRun(cronJob), sim.OverLimit)
	if got := l.Want("failed").Data.CronJob; got.ConsecutiveFailures != 1 || !got.ScheduledAt.Equal(sim.Epoch) || got.Schedule != "0 2 * * *" || got.Manual {
		t.Errorf("got %+v", got)
	}
	l.SendJob(watch.Deleted, l.StartRun(cronJob))
	l.Want("aborted deleted")
	l.Restart(time.Minute)
	l.CatchUp()
	l.FailJob(l.Start("by-hand", sim.RunOf(cronJob, "cronjob.kubernetes.io/instantiate", "manual"), func(job *batchv1.Job) {
		job.OwnerReferences[0].Controller = nil // as older kubectls leave it
	}), sim.OverLimit)
	if got := l.Want("failed").Data.CronJob; got.ConsecutiveFailures != 2 || !got.ScheduledAt.IsZero() || !got.Manual {
		t.Errorf("got %+v", got)
	}
	l.SendJob(watch.Modified, l.StartRun(cronJob), sim.CompleteAt(70))
	if got := l.Want("succeeded recovered"); got.Data.CronJob.RecoveredAfter != 2 || got.Data.CronJob.ConsecutiveFailures != 0 || got.Subject != "ns/nightly" {
		t.Errorf("got %+v", got.Data.CronJob)
	}
	l.SendJob(watch.Modified, l.StartRun(cronJob), sim.CompleteAt(80))
	l.Want("succeeded")
}

func TestRecoveredRunsCountInTheOrderOfTheirEnds(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
	run := sim.RunOf(l.NewCronJob("c", "0 2 * * *"), "a", "b")
	listing := l.ListJobs("")
	for name, end := range map[string]sim.JobChange{"d": sim.FailedAt(1), "c": sim.FailedAt(2), "b": sim.CompleteAt(3), "a": sim.FailedAt(4)} {
		job := sim.NewJob(name, run, end)
		job.ResourceVersion = l.NextVersion()
		listing.Add([]*state.Job{workload.FromJob(job, nil)})
	}
	l.Collect(listing.Finish(l.NextVersion(), nil, l.Now))
	if got := l.Want("failed failed succeeded recovered failed").Data.CronJob.ConsecutiveFailures; got != 1 {
		t.Errorf("the streak is %d", got)
	}
}

func TestAJobCannotBorrowACronJobOfAnotherNamespace(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
	cronJob := l.NewCronJob("c", "0 2 * * *", func(c *batchv1.CronJob) {
		c.Namespace, c.Annotations = "other", map[string]string{"jobherald/callback": "http://other/"}
	})
	l.FailJob(l.StartRun(cronJob), sim.OverLimit)
	if got := l.Want("failed").Data.CronJob; got != nil || l.Notices[0].Hints.Callback != "" || l.Snapshot().CronJobs["c"].Failures != 0 {
		t.Errorf("got %+v and %+v", got, l.Notices[0].Hints)
	}
}

func TestADeletedCronJobIsForgottenAndAnUnreadableOneIsNotMissed(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
	l.NewCronJob("unreadable", "@hourly")
	l.DeleteCronJob(l.NewCronJob("gone", "* * * * *"))
	l.Want("deleted")
	l.SetFeed("", rules.CronJobFeed, rules.Refused, l.Now)
	l.WantAfter(3*time.Hour, "")
	if len(l.Snapshot().CronJobs) != 1 {
		t.Errorf("kept: %v", l.Snapshot().CronJobs)
	}
}

func TestHintsComeFromTheJobThenItsTemplateThenItsCronJob(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
	cronJob := l.NewCronJob("c", "@daily", func(c *batchv1.CronJob) {
		c.Annotations = map[string]string{"jobherald/callback": "third", "jobherald/slack-channel": "third", "jobherald/mute-until": "2027-01-01T01:00:00+01:00"}
		c.Annotations["jobherald/after-failures"] = "3"
	})
	l.Start("a", sim.RunOf(cronJob, "jobherald/callback", "first"), sim.CompleteAt(1), func(job *batchv1.Job) {
		job.Spec.Template.Annotations = map[string]string{"jobherald/callback": "second", "jobherald/slack-channel": "second"}
	})
	if got, want := l.Notices[0].Hints, (event.Hints{Callback: "first", SlackChannel: "second", MuteUntil: sim.Epoch.AddDate(1, 0, 0), AfterFailures: 3}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
