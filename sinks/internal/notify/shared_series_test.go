package notify_test

import (
	"testing"
	"time"

	"github.com/jobherald/jobherald/watcher/event"
)

func TestOtherWorkInItsSeriesDoesNotEndTheTroubleOfACronJobItself(t *testing.T) {
	ofThis, ofAnother := ofCronJob("backup"), ofCronJob("another")
	for _, trouble := range []event.Type{event.CronJobStale, event.CronJobMissed} {
		run(t, event.SeriesNamed, "", func(h *harness) {
			h.emit("", trouble, ofThis)
			h.emit("by-a-pipeline", event.JobSucceeded)
			h.emit("a", event.JobSucceeded, ofAnother)
			h.emit("", event.CronJobRecovered, ofAnother)
			h.emit("", event.CronJobDeleted, ofAnother)
			h.wait(time.Hour)
			h.emit("", event.CronJobRecovered, ofThis)
			h.want("open "+trouble.Short()+" at 0s", "resolve cronjob.recovered at 1h0m0s")
		})
	}
}

func ofCronJob(name string) func(*event.Data) {
	return func(d *event.Data) { d.CronJob = &event.CronJob{Namespace: "ns", Name: name} }
}

func TestTheAlertOfSeveralCronJobsLastsUntilEachHasRecovered(t *testing.T) {
	for _, trouble := range []event.Type{event.CronJobStale, event.CronJobMissed} {
		for _, recoveries := range [][]string{{"eu", "us"}, {"us", "eu"}} {
			run(t, event.SeriesNamed, "", func(h *harness) {
				h.emit("", trouble, ofCronJob("eu"))
				h.wait(time.Minute)
				h.emit("", trouble, ofCronJob("us"))
				for _, name := range recoveries {
					h.wait(time.Hour)
					h.emit("", event.CronJobRecovered, ofCronJob(name))
				}
				h.want("open "+trouble.Short()+" at 0s", "update "+trouble.Short()+" at 1m0s", "resolve cronjob.recovered at 2h1m0s")
			})
		}
	}
}

func TestADeletionEndsOnlyTheTroubleOfThatCronJob(t *testing.T) {
	run(t, event.SeriesNamed, "", func(h *harness) {
		h.emit("a", event.JobFailed, ofCronJob("eu"))
		h.emit("", event.CronJobDeleted, ofCronJob("us"), deleted)
		h.wait(14 * day)
		h.emit("", event.CronJobDeleted, ofCronJob("eu"), deleted)
		h.want("open job.failed at 0s", "resolve cronjob.deleted at 336h0m0s")
	})
}

func TestACronJobsMuteHoldsWhateverTheOthersInItsSeriesDo(t *testing.T) {
	run(t, event.SeriesNamed, "", func(h *harness) {
		h.hints.MuteUntil = h.start.Add(time.Hour)
		h.emit("", event.CronJobStale, ofCronJob("eu"))
		h.hints = event.Hints{}
		h.emit("a", event.JobSucceeded, ofCronJob("us"))
		h.wait(2 * time.Hour)
		h.want("open cronjob.stale at 1h0m0s")
	})
}
