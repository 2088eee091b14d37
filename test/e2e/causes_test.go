package e2e

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/jobherald/jobherald/test/internal/cluster"
	"github.com/jobherald/jobherald/test/internal/harness"
	"github.com/jobherald/jobherald/test/internal/jobs"
)

func TestAJobThatCameAndWentWithoutALeaderStillHasItsCause(t *testing.T) {
	e := harness.New(t)
	e.Must(e.Start().Terminate())
	job := e.Create(jobs.Real(e.Namespace, "brief", "out-of-memory", jobs.TTLZero, jobs.MemoryLimit("1Gi")))
	e.AwaitGone(job)
	e.Expect(e.Start(), harness.EventsByJob{"brief": "started failed deleted"})
	harness.WantEqual(e, "the limit", e.CauseOf(job).MemoryLimit, "1Gi")
}

func TestTimersFireByThemselvesAndWhatTheySaidSurvivesTheLeader(t *testing.T) {
	e := harness.New(t)
	e.AddWatchSettings("stuckAfter: 1s")
	d := e.Start()
	job := e.Create(jobs.Real(e.Namespace, "typo", "misspelt-image"))
	e.Create(jobs.Real(e.Namespace, "slow", cluster.Runs, jobs.Annotated("jobherald/expected-duration", "2s")))
	want := harness.EventsByJob{"typo": "started stuck", "slow": "started overdue"}
	e.Expect(d, want)
	e.Must(d.Terminate())

	d = e.Start()
	e.Create(jobs.Real(e.Namespace, "later", "misspelt-image")) // shows that the new leader's timers have run
	want["later"] = "started stuck"
	e.Expect(d, want)
	e.Must(e.Cluster.ReplayPod(e.Context(), e.AwaitPod(job, corev1.PodPending), cluster.RunningStream))
	want["typo"] = "started stuck unstuck"
	e.Expect(d, want)
}

func TestMissingRightsCostDetailWithOneWarningEachAndNoVerdict(t *testing.T) {
	e := harness.New(t)
	e.Must(e.Account.Grant(e.Context(), cluster.WatchRole, e.Namespace, "pods", "events", "cronjobs"))
	d := e.Start()
	job := e.Create(jobs.Real(e.Namespace, "fails", "3"))
	e.Create(jobs.Real(e.Namespace, "slow", cluster.Runs, jobs.Annotated("jobherald/expected-duration", "1s")))
	e.Expect(d, harness.EventsByJob{"fails": "started failed", "slow": "started overdue"})
	harness.WantEqual(e, "the cause", e.VerdictOf(job).Data.Cause, nil)
	for _, kind := range []string{"Pods", "Events", "CronJobs"} {
		harness.WantEqual(e, "the number of warnings about "+kind, len(d.Logged("cannot read "+kind)), 1)
	}
}

func TestWithoutTheRightToLogsTheCauseComesWithoutThem(t *testing.T) {
	e := harness.New(t)
	e.AddWatchSettings("logLines: 10")
	d := e.Start()
	first := e.Create(jobs.Real(e.Namespace, "first", "3"))
	e.Create(jobs.Real(e.Namespace, "second", "3"))
	e.Expect(d, harness.EventsByJob{"first": "started failed", "second": "started failed"})
	harness.WantEqual(e, "the log tail", e.CauseOf(first).LogTail, "")
	harness.WantEqual(e, "the number of warnings", len(d.Logged("cannot read logs")), 1)
}
