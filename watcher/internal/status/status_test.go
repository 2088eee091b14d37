package status_test

import (
	"slices"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/sim"
)

func TestAFirstStartFindsWhatIsWrongAndSendsNoOldEvent(t *testing.T) {
	c := newCluster(t)
	c.play(c.NewCronJob("failing", yearly), "FSFFF")
	c.play(c.NewCronJob("mended", yearly), "FFS")
	cleanedUp := c.NewCronJob("mended-and-cleaned-up", yearly)
	c.play(cleanedUp, "F")
	cleanedUp.Status.LastSuccessfulTime = new(c.Stamp())
	c.play(c.NewCronJob("ignored", yearly, sim.WithAnnotation("ignore", "true")), "F")
	c.NewCronJob("new", yearly)
	c.NewCronJob("paused", yearly, sim.Suspended(true))
	c.playJobs("F", sim.Named("lone"))
	c.StartJob(sim.Named("running"))
	c.StartJob(sim.Named("queued"), sim.SuspendedAt(0, corev1.ConditionTrue), func(job *batchv1.Job) { job.Status.StartTime = nil })

	c.install()
	if c.Want(""); len(c.Changed) > 0 {
		t.Errorf("%d alerts were handed out one by one", len(c.Changed))
	}
	got := map[string]event.Status{}
	for _, key := range c.SeriesKeys(c.Now) {
		got[key.Name] = c.Status(key, c.Now)
	}
	want := map[string]event.State{
		"failing": event.StateFailing, "mended": event.StateOK, "mended-and-cleaned-up": event.StateOK, "new": event.StateUnknown,
		"paused": event.StateSuspended, "running": event.StateRunning, "queued": event.StateQueued,
	}
	for name, s := range got {
		if s.State != want[name] || len(got) != len(want) {
			t.Errorf("of %d series, %s is %s", len(got), name, s.State)
		}
	}
	if s := got["failing"]; s.ConsecutiveFailures != 3 || s.LastSuccessAt.IsZero() || s.LastRun.Outcome != event.OutcomeFailed || s.Trouble.Data.Job.UID != s.LastRun.UID {
		t.Errorf("the failing one has %+v", s)
	}
	if s := got["queued"]; s.Running != 0 || s.Queued != 1 || got["new"].NextRunAt.Month() != time.December {
		t.Errorf("the queued one has %+v, and the new one %+v", s, got["new"])
	}
	c.wantOpen("CronJob/failing:failing")

	c.play(c.CronJobs[0], "S")
	c.wantEnded("cronjob.recovered", "after 3 failed runs")
}

func TestACronJobThatComesIntoScopeBringsItsStreak(t *testing.T) {
	for runs, want := range map[string][]string{"SFF": {"CronJob/nightly:failing"}, "FFS": nil} {
		c := newCluster(t)
		cronJob := c.NewCronJob("nightly", yearly)
		c.play(cronJob, "F")
		c.editCronJob(cronJob, "ignore", "true")
		c.play(cronJob, runs)
		c.wantOpen()
		c.editCronJob(cronJob, "ignore", "false")
		c.wantOpen(want...)
		if got := c.status(event.SeriesCronJob, "nightly").ConsecutiveFailures; got != 2*len(want) {
			t.Errorf("after %s its streak is %d", runs, got)
		}
	}
}

func TestACronJobThatIsCreatedAgainIsNotDeleted(t *testing.T) {
	for runs, want := range map[string]event.State{"S": event.StateOK, "F": event.StateFailing} {
		c := newCluster(t)
		cronJob := c.NewCronJob("nightly", yearly)
		c.play(cronJob, runs)
		c.DeleteCronJob(cronJob)
		c.wantOpen()
		if got := c.status(event.SeriesCronJob, "nightly"); got.State != event.StateDeleted || !got.NextRunAt.IsZero() {
			t.Errorf("once deleted it has %+v", got)
		}
		c.NewCronJob("nightly", yearly, func(again *batchv1.CronJob) { again.UID = "again" })
		c.Pass(time.Second)
		if got := c.status(event.SeriesCronJob, "nightly").State; got != want {
			t.Errorf("after %s it is %s", runs, got)
		}
	}
}

func TestAStatusIsTouchedWhenItsNextRunHasPassed(t *testing.T) {
	c := newCluster(t)
	c.NewCronJob("hourly", "0 * * * *")
	c.Pass(time.Second)
	first := c.status(event.SeriesCronJob, "hourly")
	c.Now = first.NextRunAt
	touched := c.Tick(c.Now).Touched
	if next := c.status(event.SeriesCronJob, "hourly"); len(touched) == 0 || next.NextRunAt.Sub(first.NextRunAt) != time.Hour || next.Revision <= first.Revision {
		t.Errorf("%v are touched, and %+v follows %+v", touched, next, first)
	}
}

func TestAJobDoesNotEndTheAlertOfACronJobOfItsName(t *testing.T) {
	c := newCluster(t)
	c.play(c.NewCronJob("certs", yearly), "F")
	c.playJobs("F", sim.Named("certs"))
	c.wantOpen("CronJob/certs:failing", "Job/certs:failing")
	c.playJobs("S", sim.Named("certs"))
	c.wantOpen("CronJob/certs:failing")
}

func TestAFirstStartSeesThatOtherWorkInASeriesHasSucceededSince(t *testing.T) {
	for _, order := range [][]string{{"a", "b"}, {"b", "a"}} {
		c := newCluster(t)
		c.play(c.NewCronJob(order[0], yearly, sim.WithAnnotation("series", "shared")), "F")
		c.play(c.NewCronJob(order[1], yearly, sim.WithAnnotation("series", "shared")), "S")
		c.install()
		if c.wantOpen(); c.status(event.SeriesNamed, "shared").ConsecutiveFailures != 0 {
			t.Errorf("with %s first, it has a streak", order[0])
		}
	}
}

// A reader learns of a series only from the list, or from its being forgotten.
func TestEverySeriesIsListedOrForgotten(t *testing.T) {
	c := newCluster(t)
	var jobs []*batchv1.Job
	for range 150 { // more first successes than are saved
		jobs = append(jobs, c.playJobs("S"))
	}
	keys := c.SeriesKeys(c.Now)
	for _, job := range jobs {
		if s := c.status(event.SeriesJob, job.Name); s.Forgotten == slices.Contains(keys, s.SeriesKey) {
			t.Fatalf("%s is listed: %t, and forgotten too", job.Name, s.Forgotten)
		}
	}
}
