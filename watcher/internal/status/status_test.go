package status_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"k8s.io/apimachinery/pkg/watch"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/diagnose"
	"github.com/jobherald/jobherald/watcher/internal/sim"
	"github.com/jobherald/jobherald/watcher/internal/status"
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
	c.WantOpen("CronJob/failing:failing")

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
		c.WantOpen()
		c.editCronJob(cronJob, "ignore", "false")
		c.WantOpen(want...)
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
		c.WantOpen()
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
	c.WantOpen("CronJob/certs:failing", "Job/certs:failing")
	c.playJobs("S", sim.Named("certs"))
	c.WantOpen("CronJob/certs:failing")
}

func TestAFirstStartSeesThatOtherWorkInASeriesHasSucceededSince(t *testing.T) {
	for _, order := range [][]string{{"a", "b"}, {"b", "a"}} {
		c := newCluster(t)
		c.play(c.NewCronJob(order[0], yearly, sim.WithAnnotation("series", "shared")), "F")
		c.play(c.NewCronJob(order[1], yearly, sim.WithAnnotation("series", "shared")), "S")
		c.install()
		if c.WantOpen(); c.status(event.SeriesNamed, "shared").ConsecutiveFailures != 0 {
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

func TestAStatusHasEveryStateThatHolds(t *testing.T) {
	c := newCluster(t)
	cronJob := c.NewCronJob("nightly", yearly)
	wantStates := func(want string) {
		t.Helper()
		if got := fmt.Sprint(new(c.status(event.SeriesCronJob, "nightly")).AllStates()); got != want {
			t.Errorf("the states are %s, want %s", got, want)
		}
	}
	c.play(cronJob, "F")
	wantStates("[failing]")
	c.play(cronJob, "SF")
	wantStates("[flapping failing]")
	c.play(cronJob, "S")
	wantStates("[flapping]")
	c.play(cronJob, "F")
	c.startStuck(sim.RunOf(cronJob, "cronjob.kubernetes.io/instantiate", "manual"))
	c.Edit(cronJob, sim.Suspended(true))
	wantStates("[stuck flapping failing suspended]")
}

func TestAStatusListsTheSilencesThatHoldAndIsTouchedWhenTheyChange(t *testing.T) {
	c := newCluster(t)
	cronJob := c.NewCronJob("nightly", yearly)
	c.NewCronJob("other", yearly)
	c.Pass(time.Second)
	silence := func(id string, lasts time.Duration, match config.SilenceMatch) config.Silence {
		return config.Silence{ID: id, EndsAt: c.Now.Add(lasts), Match: match}
	}
	want := func(touched []event.SeriesKey, ids string) {
		t.Helper()
		var got []string
		for _, silence := range c.status(event.SeriesCronJob, "nightly").Silences {
			got = append(got, silence.ID+silence.By)
		}
		isOther := func(key event.SeriesKey) bool { return key.Name != "nightly" }
		if strings.Join(got, " ") != ids || len(touched) == 0 || slices.ContainsFunc(touched, isOther) {
			t.Errorf("it has the silences %q, want %q, and %v are touched", got, ids, touched)
		}
	}
	nightly := config.Patterns{"nightly"}
	c.Marks.Silences = []config.Silence{
		silence("short", time.Hour, config.SilenceMatch{Series: nightly}), silence("long", 2*time.Hour, config.SilenceMatch{Series: nightly}),
		silence("of-the-job", time.Hour, config.SilenceMatch{Series: nightly, Kind: event.SeriesJob}),
		silence("by-label", 3*time.Hour, config.SilenceMatch{Series: nightly, Selector: "!team"}),
	}
	want(c.SetMarks(new(c.Marks), c.Now).Touched, "long short")
	c.Now = c.Now.Add(time.Hour)
	want(c.Tick(c.Now).Touched, "long")
	c.play(cronJob, "F")
	c.editCronJob(cronJob, "mute-until", "2999-01-01")
	c.Marks.Silences = c.Marks.Silences[2:]
	want(c.SetMarks(new(c.Marks), c.Now).Touched, "jobherald/mute-until by-label")
}

func TestAnAlertNoticesThatItsPodIsGone(t *testing.T) {
	list := func(c cluster, pods ...diagnose.Observation) {
		listing := c.ListPods("")
		listing.Add(pods)
		c.Collect(listing.Finish(c.NextVersion(), c.Now))
	}
	for change, apply := range map[string]func(cluster, *batchv1.Job, *corev1.Pod){
		"gone, as the watch shows": func(c cluster, _ *batchv1.Job, pod *corev1.Pod) { c.SendPod(watch.Deleted, pod) },
		"gone, as a list shows":    func(c cluster, _ *batchv1.Job, _ *corev1.Pod) { list(c) },
		"gone with its Job":        func(c cluster, job *batchv1.Job, _ *corev1.Pod) { c.delete(job) },
		"there, as a list shows":   func(c cluster, _ *batchv1.Job, pod *corev1.Pod) { list(c, diagnose.Read(pod, false)) },
		"there, unlike its sibling": func(c cluster, _ *batchv1.Job, pod *corev1.Pod) {
			pod.Name, pod.UID = "sibling", "sibling"
			c.SendPod(watch.Deleted, pod)
		},
	} {
		c := newCluster(t)
		job := c.StartJob(sim.Named("export"), withPods)
		pod := c.NewPod(job, c.Exits("main", 1))
		c.FailJob(job, sim.OverLimit)
		c.Pass(time.Minute)
		c.act(event.VerbAcknowledge, "export")
		apply(c, job, pod)
		c.FailOver()
		got := c.status(event.SeriesJob, "export")
		if cause := got.Trouble.Data.Cause; cause.HasLog() != strings.HasPrefix(change, "there") || cause.HasLog() != strings.HasPrefix(cause.Hint, "Read") || got.Alert.Acknowledged == nil {
			t.Errorf("with the Pod %s, the cause is %+v and the alert %+v", change, cause, got.Alert)
		}
	}
}

func TestAResolvedOneOffJobSaysWhoResolvedItAndKeepsItsOwnSilence(t *testing.T) {
	c := newCluster(t)
	job := c.playJobs("F")
	key := c.Alerts()[0].Key()
	for id, target := range map[string]string{"own": job.Namespace + "/" + key.Name, "wide": job.Namespace} {
		c.Marks.Silences = append(c.Marks.Silences, config.Silence{ID: id, Target: target, EndsAt: c.Now.Add(time.Hour)})
	}
	c.act(event.VerbResolve, key.Name)
	if status := c.status(key.Kind, key.Name); status.Resolved == nil || len(status.Silences) != 1 || status.Silences[0].ID != "own" {
		t.Errorf("it is resolved by %v, and has the silences %v", status.Resolved, status.Silences)
	}
	c.SetMarks(&status.Marks{}, c.Now)
	if resolved := c.status(key.Kind, key.Name).Resolved; resolved != nil {
		t.Errorf("the board keeps %v after its action has gone", resolved)
	}
}
