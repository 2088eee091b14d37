package status_test

import (
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/sim"
	"github.com/jobherald/jobherald/watcher/internal/status"
)

func TestAResolveHoldsWhileTheSameTroubleGoesOn(t *testing.T) {
	c := newCluster(t)
	cronJob := c.NewCronJob("nightly", yearly, sim.WithAnnotation("success-within", "2h"))
	c.play(cronJob, "FF")
	c.Pass(2 * time.Hour)
	c.startStuck(sim.Named("seed"))
	c.playJobs("F", sim.Named("other"))
	before := c.Alerts()[0].ID
	c.act(event.VerbResolve, "[ns]*")
	c.wantEnded(event.EndedResolved, "ana has resolved it")
	c.Pass(time.Hour)
	if c.WantOpen("Job/other:failing"); c.Gauges(c.Now)[0].IsStale {
		t.Error("the metrics still call it stale")
	}
	c.play(cronJob, "F")
	c.WantOpen("CronJob/nightly:failing", "Job/other:failing")
	if c.status(event.SeriesCronJob, "nightly").Alert.ID == before {
		t.Error("the new alert has the old ID")
	}
}

func TestAResolveRetiresThePromiseOfADeletedCronJobOnly(t *testing.T) {
	c := newCluster(t)
	promised := sim.WithAnnotation("success-within", "1h")
	c.DeleteCronJob(c.NewCronJob("retired", yearly, promised))
	later := c.NewCronJob("deleted-later", yearly, promised)
	c.Pass(time.Minute)
	c.act(event.VerbResolve, "*")
	c.DeleteCronJob(later)
	c.Pass(2 * time.Hour)
	c.WantOpen("CronJob/deleted-later:stale")
	c.Pass(8 * sim.Day)
	c.wantEnded(event.EndedExpired, "no other has taken its name")
}

func TestAnAcknowledgementOutlastsItsActionAndItsLeader(t *testing.T) {
	c := newCluster(t)
	c.playJobs("F", sim.Named("seed"))
	c.act(event.VerbAcknowledge, "seed")
	c.Marks = status.Marks{}
	c.FailOver()
	if ack := c.status(event.SeriesJob, "seed").Alert.Acknowledged; ack == nil || ack.By != "ana" {
		t.Errorf("it is acknowledged by %+v", ack)
	}
}

func TestMuteUntilHoldsAtOnceAndEndsAtOnce(t *testing.T) {
	c := newCluster(t)
	cronJob := c.NewCronJob("nightly", yearly)
	c.play(cronJob, "F")
	job := c.playJobs("F", sim.Named("once"))
	for _, until := range []string{"2030-01-01", ""} {
		c.Changed = nil
		c.editCronJob(cronJob, "mute-until", until)
		c.edit(job, sim.Annotated("mute-until", until))
		for _, alert := range c.Changed {
			if isSilenced := alert.Silenced != nil; isSilenced != (until != "") {
				t.Errorf("with %q, %s is silenced by %+v", until, alert.Series.Name, alert.Silenced)
			}
		}
		if len(c.Changed) != 2 {
			t.Errorf("with %q, %d alerts have changed", until, len(c.Changed))
		}
	}
}

func TestARunsOwnMuteOutlastsThatOfItsCronJob(t *testing.T) {
	c := newCluster(t)
	cronJob := c.NewCronJob("nightly", yearly, sim.WithAnnotation("mute-until", "2029-01-01"))
	c.edit(c.playJobs("F", sim.RunOf(cronJob, "cronjob.kubernetes.io/instantiate", "manual")), sim.Annotated("mute-until", "2030-01-01"))
	c.editCronJob(cronJob, "mute-until", "")
	if silenced := c.status(event.SeriesCronJob, "nightly").Alert.Silenced; silenced == nil || silenced.Until.Year() != 2030 {
		t.Errorf("it is silenced by %+v", silenced)
	}
}

func TestAResolveLeavesTroubleThatItsAuthorCannotHaveSeen(t *testing.T) {
	c := newCluster(t)
	cronJob := c.NewCronJob("nightly", yearly)
	c.delete(c.startStuck(sim.RunOf(cronJob, "a", "b")))
	c.Marks.Actions = []status.Action{{Verb: event.VerbResolve, Namespace: "ns", Series: "nightly", Revision: c.Snapshot().Revision}}
	c.play(cronJob, "F")
	c.FailOver()
	if c.WantOpen("CronJob/nightly:failing"); len(c.Alerts()[0].Conditions) != 1 {
		t.Errorf("it has %+v", c.Alerts()[0].Conditions)
	}
}

func TestAResolveHoldsWhenItsCronJobIsCreatedAgain(t *testing.T) {
	c := newCluster(t)
	cronJob := c.NewCronJob("nightly", yearly)
	c.play(cronJob, "F")
	c.act(event.VerbResolve, "nightly")
	c.DeleteCronJob(cronJob)
	c.FailOver()
	c.NewCronJob("nightly", yearly, func(again *batchv1.CronJob) { again.UID = "again" })
	c.Pass(time.Minute)
	c.WantOpen()
}

func TestSilencesHoldThroughAListAndANewTerm(t *testing.T) {
	c := newCluster(t)
	cronJob := c.NewCronJob("nightly", yearly)
	c.play(cronJob, "F")
	c.Edit(cronJob, func(muted *batchv1.CronJob) {
		muted.Spec.JobTemplate.Annotations = map[string]string{"jobherald/mute-until": "2030-01-01"}
	})
	if c.Relist("Job"); c.Alerts()[0].Silenced == nil {
		t.Error("the list has ended the template's mute")
	}

	c.Marks.Silences = []config.Silence{{EndsAt: c.Now.Add(sim.Day)}}
	c.FailOver()
	c.playJobs("F", sim.Annotated("series", "shared"), labelled("a"))
	c.startStuck(sim.Annotated("series", "shared"), labelled("b"))
	c.Settings.Selector, c.Changed = "team!=b", nil
	if c.FailOver(); len(c.Changed) != 1 || c.Changed[0].Silenced == nil {
		t.Errorf("the new leader has handed out %+v", c.Changed)
	}
}

func TestAPromiseCountsAnewFromAResolve(t *testing.T) {
	for runs, want := range map[string][]string{"": {"CronJob/backup:stale"}, "S": nil} {
		c := newCluster(t)
		cronJob := c.NewCronJob("backup", yearly, sim.WithAnnotation("success-within", "1h"))
		c.Pass(2 * time.Hour)
		c.act(event.VerbResolve, "backup")
		c.Pass(50 * time.Minute)
		c.WantOpen()
		c.play(cronJob, runs)
		c.Pass(20 * time.Minute)
		c.WantOpen(want...)
	}
}
