package status_test

import (
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/rules"
	"github.com/jobherald/jobherald/watcher/internal/sim"
)

func labelled(team string) sim.JobChange {
	return func(job *batchv1.Job) { job.Labels = map[string]string{"team": team} }
}

func TestAnAnnotationEndsTheAlertOfAFailingCronJob(t *testing.T) {
	for annotation, c := range map[string]struct{ harmless, ending, why, text string }{
		"ignore": {"false", "true", event.EndedIgnored, "jobherald/ignore"},
		"series": {"not valid", "other", event.EndedSeriesChanged, "the series other"},
	} {
		cl := newCluster(t)
		cronJob := cl.NewCronJob("nightly", yearly)
		cl.play(cronJob, "F")
		cl.editCronJob(cronJob, annotation, c.harmless)
		cl.WantOpen("CronJob/nightly:failing")
		cl.editCronJob(cronJob, annotation, c.ending)
		cl.wantEnded(c.why, c.text)
		cl.WantOpen()
	}
}

func TestIgnoringACronJobEndsWhatItsRunHasLeftInAnotherSeries(t *testing.T) {
	c := newCluster(t)
	cronJob := c.NewCronJob("nightly", yearly)
	c.playJobs("F", sim.RunOf(cronJob, "cronjob.kubernetes.io/instantiate", "manual"), sim.Annotated("series", "etl"))
	c.playJobs("F", sim.Annotated("series", "other"))
	c.WantOpen("Named/etl:failing", "Named/other:failing")
	c.editCronJob(cronJob, "ignore", "true")
	c.wantEnded(event.EndedIgnored, "ns/etl")
	c.WantOpen("Named/other:failing")
}

// The run keeps its labels, so its own series is still covered.
func TestACronJobThatLeavesTheSelectorEndsOnlyTheAlertOfItsOwnSeries(t *testing.T) {
	c := newCluster(t)
	c.Settings.Selector = "team!=b"
	c.FailOver()
	cronJob := c.NewCronJob("nightly", yearly)
	c.play(cronJob, "F")
	c.playJobs("F", sim.RunOf(cronJob, "cronjob.kubernetes.io/instantiate", "manual"), sim.Annotated("series", "etl"))
	c.WantOpen("CronJob/nightly:failing", "Named/etl:failing")
	c.Edit(cronJob, func(cronJob *batchv1.CronJob) { cronJob.Spec.JobTemplate.Labels = map[string]string{"team": "b"} })
	c.wantEnded(event.EndedOutOfScope, "ns/nightly")
	c.WantOpen("Named/etl:failing")
	c.FailOver()
	c.WantOpen("Named/etl:failing")
}

func TestTheConditionOfAStuckRunGoesWhereTheRunGoes(t *testing.T) {
	c := newCluster(t)
	job := c.startStuck(sim.Named("seed"))
	c.edit(job, sim.Annotated("ignore", "true"))
	c.wantEnded(event.EndedIgnored, "ns/seed")
	c.WantOpen()
	c.edit(job, sim.Annotated("ignore", "false"))
	if c.WantOpen("Job/seed:stuck"); !c.Alerts()[0].Conditions[0].IsRestated {
		t.Error("it passes for news")
	}
	c.edit(job, sim.Annotated("series", "setup"))
	c.wantEnded(event.EndedSeriesChanged, "setup")
	c.WantOpen("Named/setup:stuck")
	c.Want("stuck:ImagePull")
}

func TestAnAlertSpeaksOfARunThatIsStillStuck(t *testing.T) {
	c := newCluster(t)
	first, second := c.startStuck(sim.Annotated("series", "shards")), c.startStuck(sim.Annotated("series", "shards"))
	c.edit(second, sim.Annotated("ignore", "true"))
	if got := c.status(event.SeriesNamed, "shards").Trouble; got == nil || got.Data.Job.Name != first.Name {
		t.Errorf("its trouble is %+v", got)
	}
}

func TestIgnoringAJobThatHasFailedEndsItsAlert(t *testing.T) {
	for name, show := range map[string]func(cluster, *batchv1.Job){
		"the watch": func(c cluster, job *batchv1.Job) { c.edit(job) },
		"a list":    func(c cluster, _ *batchv1.Job) { c.Relist("Job") },
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			job := c.playJobs("F", sim.Named("once"))
			show(c, job)
			c.WantOpen("Job/once:failing")
			sim.Annotated("ignore", "true")(job)
			show(c, job)
			c.wantEnded(event.EndedIgnored, "")
		})
	}
}

func TestAChangedSelectorEndsOnlyWhatItNoLongerCovers(t *testing.T) {
	c := newCluster(t)
	for _, team := range []string{"a", "b"} {
		c.playJobs("F", sim.Named("failed-"+team), labelled(team))
		c.startStuck(sim.Named("stuck-"+team), labelled(team))
	}
	c.Settings.Selector = "team=a"
	c.FailOver()
	c.wantEnded(event.EndedOutOfScope, "selector")
	c.WantOpen("Job/failed-a:failing", "Job/stuck-a:stuck")
}

func TestDeletingAStuckJobEndsItsAlertAndDeletingAFailedOneDoesNot(t *testing.T) {
	c := newCluster(t)
	c.delete(c.playJobs("F", sim.Named("failed")))
	c.delete(c.startStuck(sim.Named("stuck")))
	c.wantEnded(event.EndedDeleted, "Job stuck has been deleted")
	c.WantOpen("Job/failed:failing")
	c.Pass(3 * sim.Day)
	c.wantEnded(event.EndedExpired, "no recovery")
	if c.WantOpen(); len(c.Snapshot().Alerts) > 0 {
		t.Errorf("it remembers %v", c.Snapshot().Alerts)
	}
}

func TestAStuckRunOfARecurringSeriesNeedsASuccessSinceItBegan(t *testing.T) {
	c := newCluster(t)
	cronJob := c.NewCronJob("nightly", yearly)
	c.play(cronJob, "S")
	c.delete(c.startStuck(sim.RunOf(cronJob, "a", "b")))
	if c.WantOpen("CronJob/nightly:stuck"); !strings.Contains(c.Alerts()[0].Summary, "that run is over") {
		t.Errorf("it says %q", c.Alerts()[0].Summary)
	}
	c.play(cronJob, "S")
	c.wantEnded("job.succeeded", "")

	job := c.startStuck(sim.RunOf(cronJob, "a", "b"))
	c.play(cronJob, "S")
	c.WantOpen("CronJob/nightly:stuck")
	c.delete(job)
	c.wantEnded(event.EndedDeleted, "")
}

func TestAStuckJobThatIsSuspendedIsStuckUntilItsWorkGetsGoing(t *testing.T) {
	c := newCluster(t)
	job := c.StartJob(sim.Named("train"), withPods)
	pod := c.NewPod(job, sim.Waits("ErrImageNeverPull"))
	c.Pass(sim.Grace + time.Second)
	c.Suspend(job, corev1.ConditionTrue)
	c.SendPod(watch.Deleted, pod)
	c.WantOpen("Job/train:stuck")
	c.Suspend(job, corev1.ConditionFalse)
	pod = c.NewPod(job)
	c.WantOpen("Job/train:stuck")
	c.SendPod(watch.Modified, pod, sim.Runs("main"))
	c.wantEnded(event.EndedOver, "no run is stuck")
}

func TestADeletedNamespaceEndsItsAlerts(t *testing.T) {
	for name, after := range map[string]func(cluster) rules.Namespace{
		"while it goes":          func(c cluster) rules.Namespace { return rules.Namespace{IsDeleted: true, DeletedAt: c.Now} },
		"once it is gone":        func(cluster) rules.Namespace { return rules.Namespace{IsDeleted: true} },
		"once it has come again": func(c cluster) rules.Namespace { return rules.Namespace{CreatedAt: c.Now} },
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			c.Namespace.CreatedAt = c.Now
			c.delete(c.playJobs("F", sim.Named("cleaned-up")))
			c.DeleteCronJob(c.NewCronJob("stale", yearly, sim.WithAnnotation("success-within", "1m")))
			c.DeleteCronJob(c.NewCronJob("not-yet", yearly, sim.WithAnnotation("success-within", "1h")))
			c.Pass(10 * time.Minute)
			c.WantOpen("CronJob/stale:stale", "Job/cleaned-up:failing")
			c.Namespace = after(c)
			c.Pass(time.Minute)
			c.wantEnded(event.EndedNamespaceDeleted, "namespace")
			c.Pass(sim.Day)
			c.WantOpen()
		})
	}
}

func TestACronJobTakesOverNothingFromAnotherNamespaceOfItsName(t *testing.T) {
	for isNew, want := range map[bool][]string{true: nil, false: {"CronJob/nightly:failing"}} {
		c := newCluster(t)
		cronJob := c.NewCronJob("nightly", yearly, sim.WithAnnotation("success-within", "1h"))
		c.play(cronJob, "SF")
		c.DeleteCronJob(cronJob)
		c.Pass(50 * time.Minute)
		if isNew {
			c.Namespace.CreatedAt = c.Now
		}
		c.NewCronJob("nightly", yearly, sim.WithAnnotation("success-within", "1h"), func(again *batchv1.CronJob) { again.UID = "again" })
		c.Pass(30 * time.Minute)
		c.WantOpen(want...)
	}
}

func TestASuccessThatOnlyItsCronJobShowsEndsTheFailure(t *testing.T) {
	for offset, want := range map[time.Duration][]string{0: nil, -time.Hour: {"CronJob/nightly:failing"}} {
		c := newCluster(t)
		cronJob := c.NewCronJob("nightly", yearly)
		c.play(cronJob, "F")
		c.Edit(cronJob, func(seen *batchv1.CronJob) {
			seen.Status.LastSuccessfulTime = new(c.Stamp())
			seen.Status.LastSuccessfulTime.Time = c.Stamp().Add(offset)
		})
		c.Pass(2 * time.Minute)
		c.WantOpen(want...)
	}
}

func TestARelaxedPromiseEndsStalenessAndNotTheFailure(t *testing.T) {
	c := newCluster(t)
	cronJob := c.NewCronJob("backup", yearly, sim.WithAnnotation("success-within", "1m"))
	c.play(cronJob, "FF")
	c.editCronJob(cronJob, "success-within", "0s")
	if alert := c.Alerts()[0]; len(alert.Conditions) != 1 || alert.State != event.StateFailing {
		t.Errorf("its alert is %+v", alert)
	}
}

func TestNothingIsToldFromMemoryUntilTheFeedsHaveCaughtUp(t *testing.T) {
	c := newCluster(t)
	c.Marks.Silences = []config.Silence{{EndsAt: c.Now.Add(time.Hour)}}
	c.FailOver()
	c.playJobs("F", sim.Named("once"))
	c.Changed = nil
	c.Restart(4 * sim.Day)
	if c.Pass(time.Hour); len(c.Changed) > 0 {
		t.Fatalf("it has told %+v", c.Changed[0])
	}
	c.CatchUp()
	c.Pass(time.Second)
	c.wantEnded(event.EndedExpired, "")
}

func TestASiblingsSuccessEndsWhatADeletedRunLeftAndNotAFailure(t *testing.T) {
	c := newCluster(t)
	sibling := c.StartJob(sim.Annotated("series", "stuck"))
	c.delete(c.startStuck(sim.Annotated("series", "stuck")))
	c.Succeed(sibling)
	sibling = c.StartJob(sim.Annotated("series", "failed"))
	c.playJobs("F", sim.Annotated("series", "failed"))
	c.Succeed(sibling)
	c.Pass(time.Minute)
	c.WantOpen("Named/failed:failing")
}

func TestASuccessThatOnlyItsCronJobShowsEndsWhatAStuckRunLeft(t *testing.T) {
	c := newCluster(t)
	cronJob := c.NewCronJob("nightly", yearly)
	c.FailJob(c.startStuck(sim.RunOf(cronJob, "a", "b")), sim.OverLimit)
	c.Pass(time.Hour)
	c.Edit(cronJob, func(seen *batchv1.CronJob) { seen.Status.LastSuccessfulTime = new(c.Stamp()) })
	c.Pass(time.Hour)
	c.WantOpen()
}

func TestANewLeaderTellsNoAlertOfANamespaceThatHasGoneMeanwhile(t *testing.T) {
	c := newCluster(t)
	c.delete(c.playJobs("F", sim.Named("cleaned-up")))
	c.Restart(time.Hour)
	c.Namespace, c.IsSlow = rules.Namespace{IsDeleted: true}, true
	c.CatchUp()
	c.Now = c.Now.Add(time.Second)
	if out := c.Tick(c.Now); out.CaughtUp || len(out.Namespaces) != 1 {
		t.Errorf("before it has looked, it gives %+v", out)
	}
}
