package evaluator_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/rules"
	"github.com/jobherald/jobherald/watcher/internal/state"
	"github.com/jobherald/jobherald/watcher/internal/workload"
)

type cronChange func(*batchv1.CronJob)

func (l *live) newCronJob(name, schedule string, changes ...cronChange) *batchv1.CronJob {
	cronJob := &batchv1.CronJob{
		ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: name, UID: types.UID(name), CreationTimestamp: l.stamp()},
		Spec:       batchv1.CronJobSpec{Schedule: schedule},
	}
	l.cronJobs = append(l.cronJobs, cronJob)
	l.edit(cronJob, changes...)
	return cronJob
}

func (l *live) edit(cronJob *batchv1.CronJob, changes ...cronChange) {
	for _, apply := range changes {
		apply(cronJob)
	}
	cronJob.Generation++
	l.sendCronJob(workload.FromCronJob(cronJob))
}

func (l *live) sendCronJob(cronJob workload.CronJob) {
	l.collect(l.ObserveCronJob(cronJob, l.now))
}

func (l *live) deleteCronJob(cronJob *batchv1.CronJob) {
	l.cronJobs = slices.DeleteFunc(l.cronJobs, func(c *batchv1.CronJob) bool { return c == cronJob })
	gone := workload.FromCronJob(cronJob)
	gone.GoneAt = l.now
	l.sendCronJob(gone)
}

// fire does what the CronJob controller does when a run is due now.
func (l *live) fire(cronJob *batchv1.CronJob) {
	cronJob.Status.LastScheduleTime = new(l.stamp())
	l.sendCronJob(workload.FromCronJob(cronJob))
}

func runOf(cronJob *batchv1.CronJob, key, value string) change {
	return func(job *batchv1.Job) {
		job.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(cronJob, batchv1.SchemeGroupVersion.WithKind("CronJob"))}
		job.Spec.ManagedBy, job.Annotations = new("example.com/test"), map[string]string{key: value}
	}
}

func (l *live) startRun(cronJob *batchv1.CronJob) *batchv1.Job {
	return l.start("run-"+l.next(), runOf(cronJob, batchv1.CronJobScheduledTimestampAnnotation, l.now.In(time.FixedZone("", 3600)).Format(time.RFC3339)))
}

func suspended(on bool) cronChange { return func(c *batchv1.CronJob) { c.Spec.Suspend = &on } }

func TestAStreakCountsManualRunsAndSurvivesTheLeader(t *testing.T) {
	l := newLive(t, config.Watch{}, epoch)
	cronJob := l.newCronJob("nightly", "0 2 * * *")
	l.fail(l.startRun(cronJob), overLimit)
	if got := l.want("failed").Data.CronJob; got.ConsecutiveFailures != 1 || !got.ScheduledAt.Equal(epoch) || got.Schedule != "0 2 * * *" || got.Manual {
		t.Errorf("got %+v", got)
	}
	l.sendJob(watch.Deleted, l.startRun(cronJob))
	l.want("aborted deleted")
	l.restart(time.Minute)
	l.catchUp()
	l.fail(l.start("by-hand", runOf(cronJob, "cronjob.kubernetes.io/instantiate", "manual"), func(job *batchv1.Job) {
		job.OwnerReferences[0].Controller = nil // as older kubectls leave it
	}), overLimit)
	if got := l.want("failed").Data.CronJob; got.ConsecutiveFailures != 2 || !got.ScheduledAt.IsZero() || !got.Manual {
		t.Errorf("got %+v", got)
	}
	l.sendJob(watch.Modified, l.startRun(cronJob), completeAt(70))
	if got := l.want("succeeded recovered"); got.Data.CronJob.RecoveredAfter != 2 || got.Data.CronJob.ConsecutiveFailures != 0 || got.Subject != "ns/nightly" {
		t.Errorf("got %+v", got.Data.CronJob)
	}
	l.sendJob(watch.Modified, l.startRun(cronJob), completeAt(80))
	l.want("succeeded")
}

func TestRecoveredRunsCountInTheOrderOfTheirEnds(t *testing.T) {
	l := newLive(t, config.Watch{}, epoch)
	run := runOf(l.newCronJob("c", "0 2 * * *"), "a", "b")
	listing := l.ListJobs("")
	for name, end := range map[string]change{"d": failedAt(1), "c": failedAt(2), "b": completeAt(3), "a": failedAt(4)} {
		job := newJob(name, run, end)
		job.ResourceVersion = l.next()
		listing.Add([]*state.Job{workload.FromJob(job, nil)})
	}
	l.collect(listing.Finish(l.next(), nil, l.now))
	if got := l.want("failed failed succeeded recovered failed").Data.CronJob.ConsecutiveFailures; got != 1 {
		t.Errorf("the streak is %d", got)
	}
}

func TestASuccessDoesNotOvertakeAFailureThatWaitsForItsCause(t *testing.T) {
	l := newLive(t, config.Watch{}, epoch)
	cronJob := l.newCronJob("c", "0 2 * * *")
	first := l.startRun(cronJob)
	l.newPod(first, runs("main"))
	l.fail(first, overLimit)
	l.sendJob(watch.Modified, l.startRun(cronJob), completeAt(1))
	l.want("failed succeeded recovered")
}

func TestAfterARecoveryOrAnEditAFurtherMissIsNews(t *testing.T) {
	l := newLive(t, config.Watch{}, epoch)
	cronJob := l.newCronJob("c", "@hourly")
	l.wantAfter(65*time.Minute, "missed:")
	l.sendJob(watch.Modified, l.start("by-hand", runOf(cronJob, "cronjob.kubernetes.io/instantiate", "manual")), completeAt(65*60))
	l.want("succeeded recovered")
	l.wantAfter(time.Hour, "missed:")
	l.edit(cronJob, func(c *batchv1.CronJob) { c.Spec.Schedule = "30 * * * *" })
	l.wantAfter(30*time.Minute, "missed:")
}

func TestARunIsReportedStuckOnceItsCronJobIsNoLongerIgnored(t *testing.T) {
	l := newLive(t, config.Watch{}, epoch)
	cronJob := l.newCronJob("c", "@yearly", func(c *batchv1.CronJob) { c.Annotations = map[string]string{"jobherald/ignore": "true"} })
	l.newPod(l.startRun(cronJob), waits("ErrImagePull"))
	l.wantAfter(time.Hour, "")
	l.edit(cronJob, func(c *batchv1.CronJob) { c.Annotations = nil })
	l.pass(0)
	l.want("stuck:ImagePull")
}

func TestAJobCannotBorrowACronJobOfAnotherNamespace(t *testing.T) {
	l := newLive(t, config.Watch{}, epoch)
	cronJob := l.newCronJob("c", "0 2 * * *", func(c *batchv1.CronJob) {
		c.Namespace, c.Annotations = "other", map[string]string{"jobherald/callback": "http://other/"}
	})
	l.fail(l.startRun(cronJob), overLimit)
	if got := l.want("failed").Data.CronJob; got != nil || l.notices[0].Hints.Callback != "" || l.Snapshot().CronJobs["c"].Failures != 0 {
		t.Errorf("got %+v and %+v", got, l.notices[0].Hints)
	}
}

func TestAMissIsReportedOnceForASeriesAndGivesItsReason(t *testing.T) {
	for reason, prepare := range map[string]func(*live, *batchv1.CronJob){
		"": func(*live, *batchv1.CronJob) {},
		"Forbid": func(l *live, c *batchv1.CronJob) {
			c.Spec.ConcurrencyPolicy, c.Status.Active = batchv1.ForbidConcurrent, []corev1.ObjectReference{{Name: "slow-run"}}
			l.edit(c)
		},
		"JobCreation":      func(l *live, c *batchv1.CronJob) { l.warn("CronJob", c.UID, "FailedCreate", "exceeded quota") },
		"StartingDeadline": func(l *live, c *batchv1.CronJob) { c.Spec.StartingDeadlineSeconds = new(int64(30)); l.edit(c) },
	} {
		l := newLive(t, config.Watch{}, epoch)
		cronJob := l.newCronJob("hourly", "@hourly")
		l.pass(time.Hour)
		prepare(l, cronJob)
		got := l.wantAfter(5*time.Minute, "missed:"+reason)
		if due := epoch.Add(time.Hour); got.ID != "hourly_missed-1767229200" || !got.Time.Equal(due) || !got.Data.CronJob.ScheduledAt.Equal(due) {
			t.Errorf("got %+v", got)
		}
		l.restart(time.Minute)
		l.catchUp()
		l.wantAfter(10*time.Hour-6*time.Minute, "")
		l.fire(cronJob)
		l.sendJob(watch.Modified, l.startRun(cronJob), completeAt(40000))
		l.want("succeeded recovered")
		cronJob.Spec, cronJob.Status.Active = batchv1.CronJobSpec{Schedule: "@hourly"}, nil
		l.edit(cronJob)
		l.wantAfter(65*time.Minute, "missed:")
	}
}

func TestNoFalseMissAroundEditsAndDowntime(t *testing.T) {
	l := newLive(t, config.Watch{}, epoch.Add(30*time.Minute))
	cronJob := l.newCronJob("c", "@hourly", suspended(true), func(c *batchv1.CronJob) { c.CreationTimestamp.Time = epoch.AddDate(-1, 0, 0) })
	l.pass(10 * time.Hour)
	l.edit(cronJob, suspended(false))
	l.want("resumed")
	l.pass(30 * time.Minute)
	l.fire(cronJob)
	l.pass(50 * time.Minute)
	l.edit(cronJob, func(c *batchv1.CronJob) { c.Spec.Schedule = "10 * * * *" })
	l.pass(20 * time.Minute)
	l.fire(cronJob)

	l.restart(5 * time.Hour) // the runs went on, and left no Job behind
	cronJob.Status.LastScheduleTime = new(l.stamp())
	l.pass(30 * time.Minute)
	l.catchUp()
	l.pass(20 * time.Minute)

	l.restart(2 * time.Hour) // it was suspended and resumed meanwhile
	cronJob.Generation += 2
	l.catchUp()
	l.pass(10 * time.Minute)
	l.fire(cronJob)

	l.restart(90 * time.Minute) // the whole control plane was down, and the controller starts the run late
	l.catchUp()
	l.pass(20 * time.Second)
	l.fire(cronJob)
	l.wantAfter(25*time.Minute, "")

	l.restart(3 * time.Hour) // and this one was really missed
	l.catchUp()
	l.wantAfter(time.Minute+rules.ReleaseDelay, "missed:")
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
			l := newLive(t, config.Watch{TimeZone: c.configured}, times[0])
			cronJob := l.newCronJob("c", c.schedule, func(cronJob *batchv1.CronJob) {
				if c.own != "" {
					cronJob.Spec.TimeZone = &c.own
				}
			})
			for _, due := range times[1 : len(times)-1] {
				l.wantAfter(due.Sub(l.now), "")
				l.fire(cronJob)
			}
			l.wantAfter(times[len(times)-1].Sub(l.now)+5*time.Minute, "missed:")
		})
	}
}

func TestABadScheduleAffectsItsOwnCronJobAlone(t *testing.T) {
	l := newLive(t, config.Watch{}, epoch)
	for _, schedule := range []string{"0 0 31 2 *", "every day", "TZ=UTC", "TZ=Nowhere * * * * *"} {
		if _, problem := l.CronJobProblems(string(l.newCronJob(schedule, schedule).UID)); problem == "" {
			t.Errorf("%q has no problem", schedule)
		}
	}
	l.newCronJob("ignored", "@hourly", func(c *batchv1.CronJob) {
		c.Spec.JobTemplate.Annotations = map[string]string{"jobherald/ignore": "true"}
	})
	l.newCronJob("good", "@hourly")
	l.pass(1000 * time.Hour)
	if got := l.want("missed:").Subject; got != "ns/good" {
		t.Errorf("%s was missed", got)
	}
}

func TestADeletedCronJobIsForgottenAndAnUnreadableOneIsNotMissed(t *testing.T) {
	l := newLive(t, config.Watch{}, epoch)
	l.newCronJob("unreadable", "@hourly")
	l.deleteCronJob(l.newCronJob("gone", "* * * * *"))
	l.want("deleted")
	l.SetFeed("", rules.CronJobFeed, rules.Refused, l.now)
	l.wantAfter(3*time.Hour, "")
	if len(l.Snapshot().CronJobs) != 1 {
		t.Errorf("kept: %v", l.Snapshot().CronJobs)
	}
}

func TestHintsComeFromTheJobThenItsTemplateThenItsCronJob(t *testing.T) {
	l := newLive(t, config.Watch{}, epoch)
	cronJob := l.newCronJob("c", "@daily", func(c *batchv1.CronJob) {
		c.Annotations = map[string]string{"jobherald/callback": "third", "jobherald/slack-channel": "third", "jobherald/mute-until": "2027-01-01T01:00:00+01:00"}
		c.Annotations["jobherald/after-failures"] = "3"
	})
	l.start("a", runOf(cronJob, "jobherald/callback", "first"), completeAt(1), func(job *batchv1.Job) {
		job.Spec.Template.Annotations = map[string]string{"jobherald/callback": "second", "jobherald/slack-channel": "second"}
	})
	if got, want := l.notices[0].Hints, (event.Hints{Callback: "first", SlackChannel: "second", MuteUntil: epoch.AddDate(1, 0, 0), AfterFailures: 3}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
