package series_test

import (
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher/internal/rules"
	"github.com/jobherald/jobherald/watcher/internal/sim"
)

func TestAfterARecoveryOrAnEditAFurtherMissIsNews(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
	cronJob := l.NewCronJob("c", "@hourly")
	l.WantAfter(65*time.Minute, "missed:")
	l.SendJob(watch.Modified, l.Start("by-hand", sim.RunOf(cronJob, "cronjob.kubernetes.io/instantiate", "manual")), sim.CompleteAt(65*60))
	l.Want("succeeded recovered")
	l.WantAfter(time.Hour, "missed:")
	l.Edit(cronJob, func(c *batchv1.CronJob) { c.Spec.Schedule = "30 * * * *" })
	l.WantAfter(30*time.Minute, "missed:")
}

func TestAMissIsReportedOnceForASeriesAndGivesItsReason(t *testing.T) {
	for reason, prepare := range map[string]func(*sim.Leader, *batchv1.CronJob){
		"": func(*sim.Leader, *batchv1.CronJob) {},
		"Forbid": func(l *sim.Leader, c *batchv1.CronJob) {
			c.Spec.ConcurrencyPolicy, c.Status.Active = batchv1.ForbidConcurrent, []corev1.ObjectReference{{Name: "slow-run"}}
			l.Edit(c)
		},
		"JobCreation":      func(l *sim.Leader, c *batchv1.CronJob) { l.Warn("CronJob", c.UID, "FailedCreate", "exceeded quota") },
		"StartingDeadline": func(l *sim.Leader, c *batchv1.CronJob) { c.Spec.StartingDeadlineSeconds = new(int64(30)); l.Edit(c) },
	} {
		l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
		cronJob := l.NewCronJob("hourly", "@hourly")
		l.Pass(time.Hour)
		prepare(l, cronJob)
		got := l.WantAfter(5*time.Minute, "missed:"+reason)
		if due := sim.Epoch.Add(time.Hour); got.ID != "hourly_missed-1767229200" || !got.Time.Equal(due) || !got.Data.CronJob.ScheduledAt.Equal(due) {
			t.Errorf("got %+v", got)
		}
		l.Restart(time.Minute)
		l.CatchUp()
		l.WantAfter(10*time.Hour-6*time.Minute, "")
		l.Fire(cronJob)
		l.SendJob(watch.Modified, l.StartRun(cronJob), sim.CompleteAt(40000))
		l.Want("succeeded recovered")
		cronJob.Spec, cronJob.Status.Active = batchv1.CronJobSpec{Schedule: "@hourly"}, nil
		l.Edit(cronJob)
		l.WantAfter(65*time.Minute, "missed:")
	}
}

func TestNoFalseMissAroundEditsAndDowntime(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{}, sim.Epoch.Add(30*time.Minute))
	cronJob := l.NewCronJob("c", "@hourly", sim.Suspended(true), func(c *batchv1.CronJob) { c.CreationTimestamp.Time = sim.Epoch.AddDate(-1, 0, 0) })
	l.Pass(10 * time.Hour)
	l.Edit(cronJob, sim.Suspended(false))
	l.Want("resumed")
	l.Pass(30 * time.Minute)
	l.Fire(cronJob)
	l.Pass(50 * time.Minute)
	l.Edit(cronJob, func(c *batchv1.CronJob) { c.Spec.Schedule = "10 * * * *" })
	l.Pass(20 * time.Minute)
	l.Fire(cronJob)

	l.Restart(5 * time.Hour) // the runs went on, and left no Job behind
	cronJob.Status.LastScheduleTime = new(l.Stamp())
	l.Pass(30 * time.Minute)
	l.CatchUp()
	l.Pass(20 * time.Minute)

	l.Restart(2 * time.Hour) // it was suspended and resumed meanwhile
	cronJob.Generation += 2
	l.CatchUp()
	l.Pass(10 * time.Minute)
	l.Fire(cronJob)

	l.Restart(90 * time.Minute) // the whole control plane was down, and the controller starts the run late
	l.CatchUp()
	l.Pass(20 * time.Second)
	l.Fire(cronJob)
	l.WantAfter(25*time.Minute, "")

	l.Restart(3 * time.Hour) // and this one was really missed
	l.CatchUp()
	l.WantAfter(time.Minute+rules.ReleaseDelay, "missed:")
}

func TestRunsAreDueWhenTheControllerStartsThem(t *testing.T) {
	for name, c := range map[string]struct{ schedule, own, configured, times string }{
		"its own zone":            {"0 9 * * *", "Asia/Kathmandu", "Europe/Berlin", "01-01T00:00 01-01T03:15 01-02T03:15 01-03T03:15"},
		"the control plane's":     {"0 9 * * *", "", "America/New_York", "01-01T00:00 01-01T14:00 01-02T14:00"},
		"a zone in the schedule":  {"CRON_TZ=Asia/Tokyo 0 9 * * *", "", "", "01-01T01:00 01-02T00:00 01-03T00:00"},
		"an hour that is skipped": {"30 2 * * *", "Europe/Berlin", "", "03-28T00:00 03-28T01:30 03-30T00:30 03-31T00:30"},
		"an hour that repeats":    {"30 2 * * *", "Europe/Berlin", "", "10-24T00:00 10-24T00:30 10-25T00:30 10-25T01:30 10-26T01:30"},
		"from its last run":       {"@every 90m", "", "", "01-01T00:07 01-01T01:37 01-01T03:07 01-01T04:37"},
	} {
		t.Run(name, func(t *testing.T) {
			var times []time.Time // its creation, the runs that start, and one that does not
			for text := range strings.FieldsSeq(c.times) {
				parsed, _ := time.Parse(time.RFC3339, "2026-"+text+":00Z")
				times = append(times, parsed)
			}
			l := sim.NewLeader(t, config.Watch{TimeZone: c.configured}, times[0])
			cronJob := l.NewCronJob("c", c.schedule, func(cronJob *batchv1.CronJob) {
				if c.own != "" {
					cronJob.Spec.TimeZone = &c.own
				}
			})
			for _, due := range times[1 : len(times)-1] {
				l.WantAfter(due.Sub(l.Now), "")
				l.Fire(cronJob)
			}
			l.WantAfter(times[len(times)-1].Sub(l.Now)+5*time.Minute, "missed:")
		})
	}
}

func TestABadScheduleAffectsItsOwnCronJobAlone(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
	for _, schedule := range []string{"0 0 31 2 *", "every day", "TZ=UTC", "TZ=Nowhere * * * * *"} {
		if _, problem := l.CronJobProblems(string(l.NewCronJob(schedule, schedule).UID)); problem == "" {
			t.Errorf("%q has no problem", schedule)
		}
	}
	l.NewCronJob("ignored", "@hourly", func(c *batchv1.CronJob) {
		c.Spec.JobTemplate.Annotations = map[string]string{"jobherald/ignore": "true"}
	})
	l.NewCronJob("good", "@hourly")
	l.Pass(1000 * time.Hour)
	if got := l.Want("missed:").Subject; got != "ns/good" {
		t.Errorf("%s was missed", got)
	}
}

func TestAWatchOnPodsThatComesAndGoesDoesNotHoldAMissedRun(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
	l.NewCronJob("c", "@hourly")
	for range 2 * 60 * 2 {
		l.SetFeed("", rules.PodFeed, rules.Behind, l.Now)
		l.SetFeed("", rules.PodFeed, rules.Current, l.Now)
		l.Pass(30 * time.Second)
	}
	l.Want("missed:")
}
