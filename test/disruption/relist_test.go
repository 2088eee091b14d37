package disruption

import (
	"slices"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobherald/jobherald/test/internal/await"
	"github.com/jobherald/jobherald/test/internal/cluster"
	"github.com/jobherald/jobherald/test/internal/harness"
	"github.com/jobherald/jobherald/test/internal/jobs"
	"github.com/jobherald/jobherald/watcher/event"
)

func TestWithoutWatchHistoryEachJobStillGetsTheRightVerdict(t *testing.T) {
	// The leader's clock must not sway what is news. Four years keep a leap day valid.
	for name, years := range map[string]int{"the cluster's clock is behind": -4, "the cluster's clock is ahead": 4} {
		t.Run(name, func(t *testing.T) {
			e := newExclusiveEnv(t)
			e.ThroughProxy(nil).SkewClock(years)
			job := recoverWithoutHistory(e)
			harness.WantEqual(e, "the year that the daemon saw", e.VerdictOf(job).Data.Job.CreatedAt.Year(), job.CreationTimestamp.UTC().Year()+years)
		})
	}
}

// recoverWithoutHistory returns a Job that was created inside the gap.
func recoverWithoutHistory(e *harness.Env) *batchv1.Job {
	e.CreateForeign("history", jobs.SucceededNow())
	d := e.Start()
	told := e.CreateForeign("told", jobs.SucceededNow())
	ends, noRecord, reused := e.CreateForeign("ends", jobs.StartedNow()), e.CreateForeign("no-record", jobs.StartedNow()), e.CreateForeign("reused", jobs.StartedNow())
	recordedSuccess := e.Create(jobs.Real(e.Namespace, "recorded-success", cluster.Runs, jobs.TTLZero))
	recordedFailure := e.Create(jobs.Real(e.Namespace, "recorded-failure", cluster.Runs, jobs.TTLZero))
	e.AwaitEvents(e.Hook, harness.EventsByJob{"reused": "started", "recorded-success": "started", "recorded-failure": "started"})
	e.Must(d.Terminate())

	e.EndPod(recordedSuccess, 0)
	e.EndPod(recordedFailure, 1)
	for _, job := range []*batchv1.Job{recordedSuccess, recordedFailure} {
		e.AwaitGone(job)
		awaitFinalEvent(e, job)
	}
	e.Update(told, jobs.Labelled("changed", "in-the-gap"))
	e.SetStatus(ends, jobs.FailedNow())
	e.Delete(noRecord)
	e.Delete(reused)
	successor := e.CreateForeign("reused", jobs.SucceededNow())
	e.CreateForeign("inside", jobs.FailedNow())
	restartAPIServer(e)

	d = e.Start()
	e.Expect(d, harness.EventsByJob{
		"told": "started succeeded", "ends": "started failed", "inside": "started failed",
		"no-record": "started lost deleted", "reused": "started lost deleted started succeeded",
		"recorded-success": "started succeeded deleted", "recorded-failure": "started failed deleted",
	})
	harness.WantEqual(e, "the number of relists", e.Metric(d, "jobherald_relists_total"), 1)
	harness.WantEqual(e, "the new Job's verdict", e.VerdictOf(successor).Type, event.JobSucceeded)
	harness.WantEqual(e, "the lost Job's outcome", e.VerdictOf(noRecord).Data.Job.Outcome, event.OutcomeUnknown)
	harness.WantEqual(e, "the evidence for a Job that is there", e.VerdictOf(ends).Data.Evidence, "")
	harness.WantEqual(e, "the evidence for a Job that is gone", e.VerdictOf(recordedFailure).Data.Evidence, event.EvidenceEvents)
	harness.WantEqual(e, "its reason", e.VerdictOf(recordedFailure).Data.Reason, "BackoffLimitExceeded")
	return successor
}

func awaitFinalEvent(e *harness.Env, job *batchv1.Job) {
	e.Helper()
	e.Until("the Job controller's last Event", func() error {
		list, err := e.Cluster.CoreV1().Events(job.Namespace).List(e.Context(), metav1.ListOptions{FieldSelector: "involvedObject.uid=" + string(job.UID)})
		e.Must(err)
		isFinal := func(item corev1.Event) bool {
			return item.Reason == "Completed" || item.Reason == "BackoffLimitExceeded"
		}
		return await.That(slices.ContainsFunc(list.Items, isFinal), "it is not among the %d", len(list.Items))
	})
}

func TestARelistFindsTheCauseInThePodThatIsLeft(t *testing.T) {
	e := newExclusiveEnv(t)
	e.Must(e.Start().Terminate())
	job := e.Create(jobs.Real(e.Namespace, "failed", "9"))
	e.AwaitJob(job, func(job *batchv1.Job) bool { return len(job.Status.Conditions) == 2 })
	restartAPIServer(e)
	d := e.Start()
	e.Expect(d, harness.EventsByJob{"failed": "started failed"})
	harness.WantEqual(e, "the exit code", *e.CauseOf(job).ExitCode, 9)
	harness.WantEqual(e, "the relists", e.Metric(d, "jobherald_relists_total"), 1)
}

func TestAJobThatCameAndWentInsideTheGapIsReportedOnceFromItsEvents(t *testing.T) {
	e := newExclusiveEnv(t)
	runAndVanish := func(name, exitCode string) *batchv1.Job {
		job := e.Create(jobs.Real(e.Namespace, name, exitCode, jobs.TTLZero))
		e.AwaitGone(job)
		awaitFinalEvent(e, job)
		return job
	}
	runAndVanish("history", "0")
	d := e.Start()
	runAndVanish("told", "0")
	want := harness.EventsByJob{"told": "started succeeded deleted"}
	e.Expect(d, want)
	e.Must(d.Terminate())

	runAndVanish("succeeded", "0")
	failed := runAndVanish("failed", "1")
	restartAPIServer(e)
	d = e.Start()
	want["succeeded"], want["failed"] = "succeeded deleted", "failed deleted"
	e.Expect(d, want)
	harness.WantEqual(e, "the evidence", e.VerdictOf(failed).Data.Evidence, event.EvidenceEvents)

	e.Must(d.Terminate())
	e.CreateForeign("later", jobs.SucceededNow())
	restartAPIServer(e)
	d = e.Start()
	want["later"] = "started succeeded"
	e.Expect(d, want)
	harness.WantEqual(e, "the relists of the second gap", e.Metric(d, "jobherald_relists_total"), 1)
}
