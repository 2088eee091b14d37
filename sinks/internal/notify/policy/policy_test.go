package policy

import (
	"strings"
	"testing"
	"time"

	"github.com/jobherald/jobherald/watcher/event"
)

func TestRunsThatFailAndSucceed(t *testing.T) {
	const cronJob, minute = event.SeriesCronJob, time.Minute
	for name, c := range map[string]struct {
		kind                    event.SeriesKind
		afterFailures, override int
		every                   time.Duration
		runs                    string
		want                    []string
	}{
		"successes": {cronJob, 1, 0, minute, "SSS", nil},
		"a streak":  {cronJob, 1, 0, minute, "FFFS", []string{"open job.failed at 0s", "resolve cronjob.recovered at 3m0s"}},
		"a streak past repeatAfter": {cronJob, 1, 0, 40 * minute, "FFFS", []string{
			"open job.failed at 0s", "update job.failed at 1h20m0s", "resolve cronjob.recovered at 2h0m0s",
		}},
		"short of afterFailures":           {cronJob, 3, 0, minute, "FFS", nil},
		"afterFailures for a named series": {event.SeriesNamed, 2, 0, 2 * time.Hour, "FFS", []string{"open job.failed at 2h0m0s", "resolve job.succeeded at 4h0m0s"}},
		"a lone Job has no next run":       {event.SeriesJob, 3, 0, minute, "FS", []string{"open job.failed at 0s", "resolve job.succeeded at 1m0s"}},
		"unless its annotation says so":    {event.SeriesJob, 1, 2, minute, "FS", nil},
		"the annotation lowers it":         {cronJob, 3, 1, minute, "FS", []string{"open job.failed at 0s", "resolve cronjob.recovered at 1m0s"}},
		"a hook that runs again in time":   {event.SeriesHook, 2, 0, minute, "FS", nil},
		"a hook that does not":             {event.SeriesHook, 2, 0, 2 * time.Hour, "FS", []string{"open job.failed at 1h0m0s", "resolve job.succeeded at 2h0m0s"}},

		"every other minute": {cronJob, 1, 0, minute, "FSFSFSFSFSF" + "SSSSSSS", []string{
			"open job.failed at 0s", "resolve cronjob.recovered at 1m0s", "open job.failed 2/3 at 2m0s", "resolve job.succeeded 6/16 at 16m0s",
		}},
		"every other minute, short of afterFailures": {cronJob, 2, 0, minute, "FSFSFSFSFSF" + "SSSSSSS", []string{
			"open job.failed 4/7 at 6m0s", "resolve job.succeeded 6/16 at 16m0s",
		}},
		"long streaks, short of afterFailures": {cronJob, 4, 0, minute, "FFFSFFFSFFFSFS", []string{"open job.failed 10/13 at 12m0s", "resolve job.succeeded 10/14 at 43m0s"}},
		"now and then, short of afterFailures": {cronJob, 2, 0, minute, strings.Repeat("FSSS", 20), nil},
		"every other hour is no flood": {cronJob, 1, 0, time.Hour, "FSFS", []string{
			"open job.failed at 0s", "resolve cronjob.recovered at 1h0m0s", "open job.failed at 2h0m0s", "resolve cronjob.recovered at 3h0m0s",
		}},
		"every eighth minute": {cronJob, 1, 0, minute, strings.Repeat("FSSSSSSS", 7), []string{
			"open job.failed at 0s", "resolve cronjob.recovered at 1m0s", "open job.failed 2/9 at 8m0s", "resolve job.succeeded 2/14 at 14m0s",
			"open job.failed 3/17 at 16m0s", "resolve job.succeeded 7/56 at 1h19m0s",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t, c.kind)
			h.rules.AfterFailures, h.hints.AfterFailures = c.afterFailures, c.override
			h.play(c.runs, c.every)
			h.wait(2 * keepWatched)
			h.want(c.want...)
			h.wantForgotten()
		})
	}
}

func TestAnAlertsNotificationsShareItsIdentity(t *testing.T) {
	h := newHarness(t, event.SeriesCronJob)
	h.rules.RemindAfter = time.Hour
	h.emit("a", event.JobOverdue)
	h.wait(time.Minute)
	h.emit("a", event.JobFailed)
	h.wait(150 * time.Minute)
	h.emit("b", event.JobSucceeded)
	ids := map[string]bool{}
	for i, n := range h.outputs {
		severity := map[bool]event.Severity{true: event.SeverityWarning, false: event.SeverityError}[i == 0]
		if n.Key != "prod/ns/work" || n.OpenID != "event-1" || !n.Since.Equal(start) || n.Severity != severity || ids[n.ID] {
			t.Errorf("notification %d is %+v", i, n.Notification)
		}
		ids[n.ID] = true
	}
	if was := h.outputs[len(h.outputs)-1].Was; was != "a job.overdue" {
		t.Errorf("the end says that it was %q", was)
	}
	h.want("open job.overdue at 0s", "update job.failed at 1m0s", "remind job.failed at 1h1m0s", "remind job.failed at 2h1m0s", "resolve cronjob.recovered at 2h31m0s")
}

func TestEveryAlertEnds(t *testing.T) {
	for name, c := range map[string]struct {
		kind event.SeriesKind
		play func(*harness)
		want string
	}{
		"by moving again": {event.SeriesJob, func(h *harness) { h.emit("a", event.JobUnstuck) }, "resolve job.unstuck at 0s"},
		"by deletion":     {event.SeriesCronJob, func(h *harness) { h.emit("", event.CronJobDeleted) }, "resolve cronjob.deleted at 0s"},
		"by a later run":  {event.SeriesJob, func(h *harness) { h.emit("a", event.JobAborted); h.emit("b", event.JobSucceeded) }, "resolve job.succeeded at 0s"},
		"for a lone Job":  {event.SeriesJob, func(h *harness) { h.emit("a", event.JobAborted) }, "expire job.stuck at 72h0m0s"},
		"for a named one": {event.SeriesNamed, func(h *harness) { h.emit("a", event.JobAborted) }, "expire job.stuck at 960h0m0s"},
		"if nothing more is heard of an unfinished Job": {event.SeriesJob, func(*harness) {}, "expire job.stuck at 9600h0m0s"},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t, c.kind)
			h.emit("a", event.JobStuck)
			c.play(h)
			h.wait(2 * keepWatched)
			h.want("open job.stuck at 0s", c.want)
			h.wantForgotten()
		})
	}
}

func TestAStaleCronJobThatIsDeletedUnderItsPromiseIsStillStale(t *testing.T) {
	promised := func(d *event.Data) { d.CronJob.SuccessWithinSeconds = 3600 }
	for name, c := range map[string]struct {
		then func(*harness)
		want string
	}{
		"until it expires": {func(*harness) {}, "expire cronjob.stale at 168h0m0s"},
		"or another of its name succeeds": {func(h *harness) {
			h.emit("b", event.JobAborted)
			h.wait(10 * day)
			h.emit("c", event.JobSucceeded)
		}, "resolve cronjob.recovered at 240h0m0s"},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t, event.SeriesCronJob)
			h.emit("", event.CronJobStale, promised)
			h.emit("", event.CronJobDeleted, promised, deleted)
			h.emit("a", event.JobAborted, deleted)
			c.then(h)
			h.wait(2 * keepWatched)
			h.want("open cronjob.stale at 0s", c.want)
		})
	}
}

func TestAReminderKnowsThatItsStaleCronJobHasBeenDeleted(t *testing.T) {
	h := newHarness(t, event.SeriesCronJob)
	h.rules.RemindAfter = time.Hour
	h.emit("", event.CronJobStale)
	h.emit("", event.CronJobDeleted, deleted, func(d *event.Data) { d.CronJob.SuccessWithinSeconds = 3600 })
	h.wait(time.Hour)
	if len(h.outputs) != 2 || h.outputs[0].Event.Data.CronJob.Deleted || !h.outputs[1].Event.Data.CronJob.Deleted {
		t.Errorf("told: %+v", h.outputs)
	}
}

func TestAFailureThatComesAfterItsCronJobsDeletionDoesNotWaitAYearForAnotherRun(t *testing.T) {
	h := newHarness(t, event.SeriesCronJob)
	h.emit("", event.CronJobDeleted, deleted)
	h.emit("a", event.JobFailed, deleted)
	h.wait(2 * keepWatched)
	h.want("open job.failed at 0s", "expire job.failed at 168h0m0s")
}

func TestASuccessWillDoIfNoRecoveryFollows(t *testing.T) {
	h := newHarness(t, event.SeriesCronJob)
	h.emit("", event.CronJobStale)
	h.ailing = false
	h.emit("a", event.JobSucceeded)
	h.wait(time.Minute)
	h.want("open cronjob.stale at 0s", "resolve job.succeeded at 10s")
}

func TestRunsThatOverlap(t *testing.T) {
	t.Run("a sibling's success is no recovery", func(t *testing.T) {
		h := newHarness(t, event.SeriesNamed)
		h.emit("b", event.JobStarted)
		h.wait(time.Second)
		h.emit("a", event.JobFailed)
		h.wait(time.Minute)
		h.emit("b", event.JobSucceeded)
		h.emit("c", event.JobSucceeded, func(d *event.Data) { d.Series.ConsecutiveFailures = 1 }) // as in a JobSet
		h.want("open job.failed at 1s")
		h.emit("d", event.JobSucceeded)
		h.want("resolve job.succeeded at 1m1s")
	})
	t.Run("stuck until the last one moves", func(t *testing.T) {
		h := newHarness(t, event.SeriesCronJob)
		h.emit("a", event.JobStuck)
		h.emit("b", event.JobStuck)
		h.emit("b", event.JobUnstuck)
		h.emit("c", event.JobFailed)
		h.emit("d", event.JobSucceeded)
		h.want("open job.stuck at 0s", "update job.failed at 0s")
		h.emit("a", event.JobUnstuck)
		h.want("resolve job.unstuck at 0s")
	})
	t.Run("a restart is no trouble", func(t *testing.T) {
		h := newHarness(t, event.SeriesJobSet)
		h.emit("a", event.JobFailed, harmless)
		h.emit("b", event.JobAborted, harmless)
		h.want()
		h.wantForgotten()
	})
}

func TestASuccessThatWasTooQuickIsAWarning(t *testing.T) {
	h := newHarness(t, event.SeriesCronJob)
	h.emit("a", event.JobSucceeded, func(d *event.Data) { d.Anomaly = event.AnomalySlow })
	h.want()
	h.emit("b", event.JobSucceeded, tooQuick)
	h.emit("c", event.JobSucceeded, tooQuick)
	if severity := h.outputs[0].Severity; severity != event.SeverityWarning {
		t.Errorf("its severity is %s", severity)
	}
	h.emit("d", event.JobFailed)
	h.emit("e", event.JobSucceeded, tooQuick)
	h.wait(time.Minute)
	h.want("open job.succeeded at 0s", "update job.failed at 0s")
	h.emit("f", event.JobSucceeded)
	h.want("resolve job.succeeded at 1m0s")
}

func TestASuccessThatRanOutOfMemoryIsAWarning(t *testing.T) {
	h := newHarness(t, event.SeriesJob)
	outOfMemory := func(d *event.Data) { d.Anomaly = event.AnomalyOOM }
	h.emit("a", event.JobSucceeded, outOfMemory)
	h.emit("b", event.JobSucceeded, outOfMemory)
	h.emit("c", event.JobSucceeded, tooQuick)
	h.want("open job.succeeded at 0s")
	h.emit("d", event.JobSucceeded)
	h.want("resolve job.succeeded at 0s")
}

func TestAJobThatIsStuckInEachRoundOfAQueueIsOneTrouble(t *testing.T) {
	h := newHarness(t, event.SeriesJob)
	for _, reason := range []string{"ImagePull", "ImagePull", "ImagePull", "Unschedulable"} {
		h.emit("a", event.JobStuck, because(reason))
		h.wait(5 * time.Minute)
		h.emit("a", event.JobSuspended)
		h.emit("a", event.JobResumed)
	}
	h.want("open job.stuck at 0s", "update job.stuck at 15m0s")
}

func TestTheSuccessOfARayJobsSubmitterEndsNoAlert(t *testing.T) {
	ofRayJob := func(d *event.Data) { d.Job.Owner = &event.Owner{APIVersion: "ray.io/v1", Kind: "RayJob", Name: "work"} }
	for _, trouble := range []event.Type{event.JobLost, event.JobOverdue} {
		h := newHarness(t, event.SeriesJob)
		h.emit("a", trouble, ofRayJob)
		if !trouble.IsVerdict() {
			h.emit("a", event.JobSucceeded, ofRayJob)
		}
		h.emit("b", event.JobSucceeded, ofRayJob)
		h.wait(time.Hour)
		h.want("open " + trouble.Short() + " at 0s")
		h.emit("c", event.JobSucceeded)
		h.want("resolve job.succeeded at 1h0m0s")
	}
}

func TestASlowCronJobThatSkipsRunsIsOneTrouble(t *testing.T) {
	h := newHarness(t, event.SeriesCronJob)
	h.emit("", event.CronJobMissed, because("Forbid"))
	h.ailing = false // the watcher reports no recovery until a run starts on time
	h.play("SSSS", 3*time.Minute)
	h.want("open cronjob.missed at 0s")
	h.emit("", event.CronJobRecovered)
	h.want("resolve cronjob.recovered at 12m0s")
}

func TestASlowRunIsNoNewsTwiceUnlessItGoesOn(t *testing.T) {
	h := newHarness(t, event.SeriesCronJob)
	for _, run := range []string{"a", "b"} {
		h.emit(run, event.JobOverdue)
		h.emit(run, event.JobSucceeded)
		h.wait(time.Minute)
	}
	h.emit("hangs", event.JobOverdue)
	h.wait(2 * time.Hour)
	h.want("open job.overdue at 0s", "resolve job.succeeded at 0s", "open job.overdue at 1h0m0s")
}

func TestSilences(t *testing.T) {
	for name, silence := range map[string]func(h *harness, until time.Time){
		"a silence":  func(h *harness, until time.Time) { h.silencedUntil = until },
		"mute-until": func(h *harness, until time.Time) { h.hints.MuteUntil = until },
	} {
		silenced := func(t *testing.T) *harness {
			h := newHarness(t, event.SeriesCronJob)
			silence(h, start.Add(time.Hour))
			return h
		}
		t.Run(name+" keeps what ends within it untold", func(t *testing.T) {
			h := silenced(t)
			h.emit("a", event.JobFailed)
			if !strings.Contains(h.heldBack, name+" quiets it until 2030-01-31T03:00:00Z") {
				t.Errorf("the reason is %q", h.heldBack)
			}
			h.play("FS", time.Hour/3)
			h.wait(day)
			h.want()
		})
		t.Run(name+" tells what is still wrong at its end", func(t *testing.T) {
			h := silenced(t)
			h.emit("a", event.JobOverdue)
			h.emit("a", event.JobStuck)
			h.emit("a", event.JobUnstuck)
			h.wait(day)
			if len(h.outputs) > 0 && !h.outputs[0].WasSilenced {
				t.Error("it does not say that it was silenced")
			}
			h.want("open job.overdue at 1h0m0s")
		})
		t.Run(name+" that is longer than a lone Job is remembered still tells of it", func(t *testing.T) {
			h := newHarness(t, event.SeriesJob)
			silence(h, start.Add(7*day))
			h.play("F", 2*keepWatched)
			h.want("open job.failed at 168h0m0s", "expire job.failed at 240h0m0s")
			h.wantForgotten()
		})
		t.Run(name+" that never ends is not remembered for ever", func(t *testing.T) {
			h := newHarness(t, event.SeriesJob)
			silence(h, start.AddDate(900, 0, 0))
			h.play("F", 2*keepWatched)
			h.want()
			h.wantForgotten()
		})
		t.Run(name+" tells it when it is ended early", func(t *testing.T) {
			h := silenced(t)
			h.play("F", time.Minute)
			silence(h, time.Time{})
			h.emit("b", event.JobStarted)
			h.want("open job.failed at 1m0s")
		})
		t.Run(name+" holds back a reminder and not the end", func(t *testing.T) {
			h := newHarness(t, event.SeriesCronJob)
			h.rules.RemindAfter = 10 * time.Minute
			h.play("F", time.Minute)
			silence(h, start.Add(time.Hour))
			h.play("FS", 20*time.Minute)
			h.want("open job.failed at 0s", "resolve cronjob.recovered at 21m0s")
		})
	}
}

func TestTroubleFromBeforeAJobJoinedASeriesStillEnds(t *testing.T) {
	h := newHarness(t, event.SeriesHook)
	h.emit("a", event.JobStuck, func(d *event.Data) { d.Series = &event.Series{Kind: event.SeriesJob, Name: "a"} })
	h.emit("a", event.JobUnstuck)
	h.want("open job.stuck at 0s", "resolve job.unstuck at 0s")
}
