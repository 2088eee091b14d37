package evaluator_test

import (
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher/internal/sim"
)

func TestAWaitingVerdictSurvivesTheLeaderAndARelist(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
	job := l.Start("a")
	l.FailJob(job, sim.OverLimit)
	l.SendJob(watch.Deleted, job)
	l.Restart(time.Hour)
	l.Collect(l.ListJobs("").Finish(l.NextVersion(), nil, l.Now))
	l.WantAfter(2*time.Second, "failed deleted")
}

func TestAWaitingVerdictComesBeforeTheNextJobOfItsName(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
	job := l.Start("a")
	l.FailJob(job, sim.OverLimit)
	l.SendJob(watch.Deleted, job)
	l.SendJob(watch.Added, sim.NewJob("b", sim.StartedAt(1), func(job *batchv1.Job) { job.Name = "a" }))
	l.Want("failed deleted started")
}

func TestASuccessDoesNotOvertakeAFailureThatWaitsForItsCause(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
	cronJob := l.NewCronJob("c", "0 2 * * *")
	first := l.StartRun(cronJob)
	l.NewPod(first, sim.Runs("main"))
	l.FailJob(first, sim.OverLimit)
	l.SendJob(watch.Modified, l.StartRun(cronJob), sim.CompleteAt(1))
	l.Want("failed succeeded recovered")
}

func TestASuccessDoesNotOvertakeAWaitingFailureOfItsSeries(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
	first := l.StartJob(sim.Annotated("series", "etl"))
	l.NewPod(first, sim.Runs("main"))
	l.FailJob(first, sim.OverLimit)
	l.Succeed(l.StartJob(sim.Annotated("series", "etl")))
	l.WantSeries("failed succeeded", 0, sim.Epoch)
}

func TestOnlyALaterGeneratedJobEndsTheWaitForACause(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
	generated := func(job *batchv1.Job) { job.GenerateName = "job-" }
	first, beside := l.StartJob(generated), l.StartJob(generated)
	l.NewPod(first, sim.Runs("main"))
	l.Pass(time.Minute)
	l.FailJob(first, sim.OverLimit)
	l.Succeed(beside)
	l.Want("succeeded")
	l.Succeed(l.StartJob(generated))
	l.WantSeries("failed succeeded", 0, l.Now)
}
