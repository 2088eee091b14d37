package notify_test

import (
	"fmt"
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
		"short of afterFailures":            {cronJob, 3, 0, minute, "FFS", nil},
		"afterFailures for a named series":  {event.SeriesNamed, 2, 0, 2 * time.Hour, "FFS", []string{"open job.failed at 2h0m0s", "resolve job.succeeded at 4h0m0s"}},
		"a lone Job has no next run":        {event.SeriesJob, 3, 0, minute, "FS", []string{"open job.failed at 0s", "resolve job.succeeded at 1m0s"}},
		"unless its annotation says so":     {event.SeriesJob, 1, 2, minute, "FS", nil},
		"the annotation lowers it":          {cronJob, 3, 1, minute, "FS", []string{"open job.failed at 0s", "resolve cronjob.recovered at 1m0s"}},
		"nor has a generated name at first": {event.SeriesGenerated, 2, 0, minute, "FS", []string{"open job.failed at 0s", "resolve job.succeeded at 1m0s"}},
		"until it has shown that it recurs": {event.SeriesGenerated, 2, 0, minute, "SFS", nil},
		"a hook that runs again in time":    {event.SeriesHook, 2, 0, minute, "FS", nil},
		"a hook that does not":              {event.SeriesHook, 2, 0, 2 * time.Hour, "FS", []string{"open job.failed at 1h0m0s", "resolve job.succeeded at 2h0m0s"}},

		"every other minute": {cronJob, 1, 0, minute, "FSFSFSFSFSF" + "SSSSSSS", []string{
			"open job.failed at 0s", "resolve cronjob.recovered at 1m0s", "open job.failed 2/3 at 2m0s", "resolve job.succeeded 6/16 at 16m0s",
		}},
		"every other minute, short of afterFailures": {cronJob, 2, 0, minute, "FSFSFSFSFSF" + "SSSSSSS", []string{
			"open job.failed 4/7 at 6m0s", "resolve job.succeeded 6/16 at 16m0s",
		}},
		"long streaks, short of afterFailures": {cronJob, 4, 0, minute, "FFFSFFFSFFFSFS", []string{"open job.failed 10/13 at 12m0s", "resolve cronjob.recovered 10/14 at 43m0s"}},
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
			run(t, c.kind, fmt.Sprintf("alerts: {afterFailures: %d}", c.afterFailures), func(h *harness) {
				h.hints.AfterFailures = c.override
				h.play(c.runs, c.every)
				h.wait(forEver)
				h.want(c.want...)
				h.wantForgotten()
			})
		})
	}
}

func TestAnAlertsNotificationsShareItsIdentity(t *testing.T) {
	run(t, event.SeriesCronJob, "alerts: {remindAfter: 1h}", func(h *harness) {
		h.emit("a", event.JobOverdue)
		h.wait(time.Minute)
		h.emit("a", event.JobFailed)
		h.wait(150 * time.Minute)
		h.emit("b", event.JobSucceeded)
		ids := map[string]bool{}
		told := h.want("open job.overdue at 0s", "update job.failed at 1m0s", "remind job.failed at 1h1m0s", "remind job.failed at 2h1m0s", "resolve cronjob.recovered at 2h31m0s")
		for i, envelope := range told {
			n := envelope.Alert
			severity := map[bool]event.Severity{true: event.SeverityWarning, false: event.SeverityError}[i == 0]
			if n.Key != "prod/ns/CronJob/work" || n.OpenID != "event-1" || !n.Since.Equal(h.start) || n.Severity != severity || ids[n.ID] {
				t.Errorf("notification %d is %+v", i, n)
			}
			ids[n.ID] = true
		}
		if was := told[len(told)-1].Alert.Was; was != "a job.failed" {
			t.Errorf("the end says that it was %q", was)
		}
	})
}

func TestEveryAlertEnds(t *testing.T) {
	for name, c := range map[string]struct {
		kind event.SeriesKind
		play func(*harness)
		want string
	}{
		"by moving again":               {event.SeriesJob, func(h *harness) { h.emit("a", event.JobUnstuck) }, "resolve job.unstuck at 0s"},
		"by the deletion of a lone Job": {event.SeriesJob, func(h *harness) { h.emit("a", event.JobAborted) }, "resolve alert.ended:Deleted at 0s"},
		"or of its CronJob":             {event.SeriesCronJob, func(h *harness) { h.emit("a", event.JobAborted); h.emit("", event.CronJobDeleted, deleted) }, "resolve cronjob.deleted at 0s"},
		"by a later run":                {event.SeriesNamed, func(h *harness) { h.emit("a", event.JobAborted); h.emit("b", event.JobSucceeded) }, "resolve job.succeeded at 0s"},
		"by a person":                   {event.SeriesJob, func(h *harness) { h.watcher.Resolve("ns/work", "ana", ""); h.emit("a", event.JobUnstuck) }, "resolve alert.ended:Resolved at 0s"},
		"by expiry":                     {event.SeriesNamed, func(h *harness) { h.emit("a", event.JobAborted) }, "expire alert.ended:Expired at 960h0m0s"},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, c.kind, "", func(h *harness) {
				h.emit("a", event.JobStuck)
				c.play(h)
				h.wait(forEver)
				h.want("open job.stuck at 0s", c.want)
				h.wantForgotten()
			})
		})
	}
}

func TestAFailureThatComesAfterItsCronJobsDeletionDoesNotWaitAYearForAnotherRun(t *testing.T) {
	run(t, event.SeriesCronJob, "", func(h *harness) {
		h.emit("", event.CronJobDeleted, deleted)
		h.emit("a", event.JobFailed, deleted)
		h.wait(forEver)
		h.want("open job.failed at 0s", "expire alert.ended:Expired at 168h0m0s")
	})
}

func TestRunsThatOverlap(t *testing.T) {
	t.Run("a sibling's success is no recovery", func(t *testing.T) {
		run(t, event.SeriesNamed, "", func(h *harness) {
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
	})
	t.Run("stuck until the last one moves", func(t *testing.T) {
		run(t, event.SeriesCronJob, "", func(h *harness) {
			h.emit("a", event.JobStuck)
			h.emit("b", event.JobStuck)
			h.emit("b", event.JobUnstuck)
			h.emit("c", event.JobFailed)
			h.emit("d", event.JobSucceeded)
			h.want("open job.stuck at 0s", "update job.failed at 0s")
			h.emit("a", event.JobUnstuck)
			h.want("resolve job.unstuck at 0s")
		})
	})
	t.Run("a restart is no trouble", func(t *testing.T) {
		run(t, event.SeriesJobSet, "", func(h *harness) {
			h.emit("a", event.JobFailed, harmless)
			h.emit("b", event.JobAborted, harmless)
			h.want()
			h.wantForgotten()
		})
	})
}

func TestASuccessThatWasTooQuickIsAWarning(t *testing.T) {
	run(t, event.SeriesCronJob, "", func(h *harness) {
		h.emit("a", event.JobSucceeded, func(d *event.Data) { d.Anomaly = event.AnomalySlow })
		h.want()
		h.emit("b", event.JobSucceeded, tooQuick)
		h.emit("c", event.JobSucceeded, tooQuick)
		if severity := h.want("open job.succeeded at 0s")[0].Alert.Severity; severity != event.SeverityWarning {
			t.Errorf("its severity is %s", severity)
		}
		h.emit("d", event.JobFailed)
		h.emit("e", event.JobSucceeded, tooQuick)
		h.wait(time.Minute)
		h.want("update job.failed at 0s")
		h.emit("f", event.JobSucceeded)
		h.want("resolve job.succeeded at 1m0s")
	})
}

func TestASuccessThatRanOutOfMemoryIsAWarning(t *testing.T) {
	run(t, event.SeriesJob, "", func(h *harness) {
		outOfMemory := func(d *event.Data) { d.Anomaly = event.AnomalyOOM }
		h.emit("a", event.JobSucceeded, outOfMemory)
		h.emit("b", event.JobSucceeded, outOfMemory)
		h.emit("c", event.JobSucceeded, tooQuick)
		h.want("open job.succeeded at 0s")
		h.emit("d", event.JobSucceeded)
		h.want("resolve job.succeeded at 0s")
	})
}

func TestAJobThatIsStuckInEachRoundOfAQueueIsOneTrouble(t *testing.T) {
	run(t, event.SeriesJob, "", func(h *harness) {
		for _, reason := range []string{"ImagePull", "ImagePull", "ImagePull", "Unschedulable"} {
			h.emit("a", event.JobStuck, because(reason))
			h.wait(5 * time.Minute)
			h.emit("a", event.JobSuspended)
			h.emit("a", event.JobResumed)
		}
		h.want("open job.stuck at 0s", "update job.stuck at 15m0s")
	})
}

func TestTheSuccessOfARayJobsSubmitterEndsNoAlert(t *testing.T) {
	ofRayJob := func(d *event.Data) { d.Job.Owner = &event.Owner{APIVersion: "ray.io/v1", Kind: "RayJob", Name: "work"} }
	for _, trouble := range []event.Type{event.JobLost, event.JobOverdue} {
		run(t, event.SeriesJob, "", func(h *harness) {
			h.emit("a", trouble, ofRayJob)
			if !trouble.IsVerdict() {
				h.emit("a", event.JobSucceeded, ofRayJob)
			}
			h.emit("b", event.JobSucceeded, ofRayJob)
			h.wait(time.Hour)
			h.want("open " + trouble.Short() + " at 0s")
			h.emit("c", event.JobSucceeded)
			h.want("resolve job.succeeded at 1h0m0s")
		})
	}
}

func TestASlowCronJobThatSkipsRunsIsOneTrouble(t *testing.T) {
	run(t, event.SeriesCronJob, "", func(h *harness) {
		h.emit("", event.CronJobMissed, because("Forbid"))
		h.ailing = false // the watcher reports no recovery until a run starts on time
		h.play("SSSS", 3*time.Minute)
		h.want("open cronjob.missed at 0s")
		h.emit("", event.CronJobRecovered)
		h.want("resolve cronjob.recovered at 12m0s")
	})
}

func TestASlowRunIsNoNewsTwiceUnlessItGoesOn(t *testing.T) {
	run(t, event.SeriesCronJob, "", func(h *harness) {
		for _, run := range []string{"a", "b"} {
			h.emit(run, event.JobOverdue)
			h.emit(run, event.JobSucceeded)
			h.wait(time.Minute)
		}
		h.emit("hangs", event.JobOverdue)
		h.wait(2 * time.Hour)
		h.want("open job.overdue at 0s", "resolve job.succeeded at 0s", "open job.overdue at 1h0m0s")
	})
}
