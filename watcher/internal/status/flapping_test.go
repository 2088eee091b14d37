package status_test

import (
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"

	"github.com/jobherald/jobherald/watcher/internal/sim"
)

func TestRunsThatKeepBeingDeletedAreTrouble(t *testing.T) {
	for runs, want := range map[string][]string{"DD": {"Job/scan:stale"}, "DDD": {"Job/scan:stale"}, "D": nil, "DSD": nil, "DDS": nil} {
		c := newCluster(t)
		c.playJobs(runs, sim.Named("scan"))
		c.WantOpen(want...)
	}
}

func TestRunsThatAreDeletedTogetherAreNot(t *testing.T) {
	c := newCluster(t)
	jobs := []*batchv1.Job{c.StartJob(sim.Annotated("series", "shards")), c.StartJob(sim.Annotated("series", "shards"))}
	c.Pass(time.Minute)
	for _, job := range jobs {
		c.delete(job)
	}
	c.WantOpen()
}

func TestFlappingEndsWithALongStreak(t *testing.T) {
	c := newCluster(t)
	cronJob := c.NewCronJob("nightly", yearly)
	c.play(cronJob, "FSFS")
	c.WantOpen("CronJob/nightly:flapping")
	c.play(cronJob, "FFFF")
	c.WantOpen("CronJob/nightly:flapping")
	c.play(cronJob, "F")
	c.WantOpen("CronJob/nightly:failing")
	c.play(cronJob, "S")
	c.WantOpen()
}

func TestALookupOfTheNamespaceForgetsNoTally(t *testing.T) {
	c := newCluster(t)
	c.Namespace.CreatedAt = c.Now.Add(-sim.Day)
	c.delete(c.playJobs("F", sim.Named("looked-up")))
	c.play(c.NewCronJob("nightly", yearly), "FSF")
	c.playJobs("DD", sim.Named("loop"))
	c.WantOpen("CronJob/nightly:flapping", "Job/looked-up:failing", "Job/loop:stale")
}

func TestAMissThatOnlyWaitsForTheEndOfFlappingDoesNotOutlastIt(t *testing.T) {
	c := newCluster(t)
	cronJob := c.NewCronJob("hourly", "0 * * * *")
	c.PassTo(sim.Epoch.Add(50 * time.Minute))
	c.play(cronJob, "FSFS")
	c.PassTo(sim.Epoch.Add(70 * time.Minute))
	c.Edit(cronJob, func(edited *batchv1.CronJob) { edited.Spec.Schedule = yearly })
	c.play(cronJob, "SFFFFFS")
	c.WantOpen()
}

func TestFlappingEndsThoughItsLastTroubleWasNotCured(t *testing.T) {
	c := newCluster(t)
	shared := sim.WithAnnotation("series", "shared")
	flaps, misses := c.NewCronJob("flaps", yearly, shared), c.NewCronJob("misses", "0 * * * *", shared)
	c.PassTo(sim.Epoch.Add(50 * time.Minute))
	c.play(flaps, "FSFS")
	c.PassTo(sim.Epoch.Add(70 * time.Minute))
	c.editCronJob(misses, "ignore", "true")
	c.WantOpen("Named/shared:flapping")
	c.Pass(time.Hour)
	c.WantOpen()
}
