package e2e

import (
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/jobherald/jobherald/test/internal/cluster"
	"github.com/jobherald/jobherald/test/internal/jobs"
	"github.com/jobherald/jobherald/watcher/event"
)

// watchWith adds settings to the next daemon's watch.
func (e *env) watchWith(settings string) {
	e.watch = strings.TrimSuffix(e.watch, "}") + ", " + settings + "}"
}

func (e *env) causeOf(job *batchv1.Job) event.Cause {
	e.Helper()
	cause := e.verdictOf(job).Data.Cause
	if cause == nil {
		e.Fatalf("%s has no cause", job.Name)
	}
	return *cause
}

func TestAJobThatCameAndWentWithoutALeaderStillHasItsCause(t *testing.T) {
	e := newEnv(t)
	e.must(e.start().Terminate())
	job := e.create(jobs.Real(e.namespace, "brief", "out-of-memory", jobs.TTLZero, jobs.MemoryLimit("1Gi")))
	e.awaitGone(job)
	e.expect(e.start(), stories{"brief": "started failed deleted"})
	wantEqual(e, "the limit", e.causeOf(job).MemoryLimit, "1Gi")
}

func TestARelistFindsTheCauseInThePodThatIsLeft(t *testing.T) {
	e := newPrivateEnv(t)
	e.must(e.start().Terminate())
	job := e.create(jobs.Real(e.namespace, "failed", "9"))
	e.awaitJob(job, func(job *batchv1.Job) bool { return len(job.Status.Conditions) == 2 })
	e.restartAPIServer()
	d := e.start()
	e.expect(d, stories{"failed": "started failed"})
	wantEqual(e, "the exit code", *e.causeOf(job).ExitCode, 9)
	wantEqual(e, "the relists", e.metric(d, "jobherald_relists_total"), 1)
}

func TestTimersFireByThemselvesAndWhatTheySaidSurvivesTheLeader(t *testing.T) {
	e := newEnv(t)
	e.watchWith("stuckAfter: 1s")
	d := e.start()
	job := e.create(jobs.Real(e.namespace, "typo", "misspelt-image"))
	e.create(jobs.Real(e.namespace, "slow", cluster.Runs, jobs.Annotated("jobherald/expected-duration", "2s")))
	want := stories{"typo": "started stuck", "slow": "started overdue"}
	e.expect(d, want)
	e.must(d.Terminate())

	d = e.start()
	e.create(jobs.Real(e.namespace, "later", "misspelt-image")) // shows that the new leader's timers have run
	want["later"] = "started stuck"
	e.expect(d, want)
	e.must(e.cluster.ReplayPod(e.ctx, e.awaitPod(job, corev1.PodPending), cluster.RunningStream))
	want["typo"] = "started stuck unstuck"
	e.expect(d, want)
}

func TestMissingRightsCostDetailWithOneWarningEachAndNoVerdict(t *testing.T) {
	e := newEnv(t)
	e.must(e.account.Grant(e.ctx, cluster.WatchRole, e.namespace, "pods", "events", "cronjobs"))
	d := e.start()
	job := e.create(jobs.Real(e.namespace, "fails", "3"))
	e.create(jobs.Real(e.namespace, "slow", cluster.Runs, jobs.Annotated("jobherald/expected-duration", "1s")))
	e.expect(d, stories{"fails": "started failed", "slow": "started overdue"})
	wantEqual(e, "the cause", e.verdictOf(job).Data.Cause, nil)
	for _, kind := range []string{"Pods", "Events", "CronJobs"} {
		wantEqual(e, "the number of warnings about "+kind, len(d.Logged("cannot read "+kind)), 1)
	}
}

func TestWithoutTheRightToLogsTheCauseComesWithoutThem(t *testing.T) {
	e := newEnv(t)
	e.watchWith("logLines: 10")
	d := e.start()
	first := e.create(jobs.Real(e.namespace, "first", "3"))
	e.create(jobs.Real(e.namespace, "second", "3"))
	e.expect(d, stories{"first": "started failed", "second": "started failed"})
	wantEqual(e, "the log tail", e.causeOf(first).LogTail, "")
	wantEqual(e, "the number of warnings", len(d.Logged("cannot read logs")), 1)
}
