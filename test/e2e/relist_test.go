package e2e

import (
	"slices"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobherald/jobherald/test/internal/await"
	"github.com/jobherald/jobherald/test/internal/cluster"
	"github.com/jobherald/jobherald/test/internal/jobs"
	"github.com/jobherald/jobherald/watcher/event"
)

func TestWithoutWatchHistoryEachJobStillGetsTheRightVerdict(t *testing.T) {
	// The leader's clock must not sway what is news. Four years keep a leap day valid.
	for name, years := range map[string]int{"the cluster's clock is behind": -4, "the cluster's clock is ahead": 4} {
		t.Run(name, func(t *testing.T) {
			e := newPrivateEnv(t)
			e.throughProxy(nil).skewClock(years)
			job := e.recoverWithoutHistory()
			wantEqual(e, "the year that the daemon saw", e.verdictOf(job).Data.Job.CreatedAt.Year(), job.CreationTimestamp.UTC().Year()+years)
		})
	}
}

// recoverWithoutHistory returns a Job that was created inside the gap.
func (e *env) recoverWithoutHistory() *batchv1.Job {
	e.foreign("history", succeeded())
	d := e.start()
	told := e.foreign("told", succeeded())
	ends, noRecord, reused := e.foreign("ends", running()), e.foreign("no-record", running()), e.foreign("reused", running())
	recordedSuccess := e.create(jobs.Real(e.namespace, "recorded-success", cluster.Runs, jobs.TTLZero))
	recordedFailure := e.create(jobs.Real(e.namespace, "recorded-failure", cluster.Runs, jobs.TTLZero))
	e.awaitStories(e.hook, stories{"reused": "started", "recorded-success": "started", "recorded-failure": "started"})
	e.must(d.Terminate())

	e.endPod(recordedSuccess, 0)
	e.endPod(recordedFailure, 1)
	for _, job := range []*batchv1.Job{recordedSuccess, recordedFailure} {
		e.awaitGone(job)
		e.awaitFinalEvent(job)
	}
	e.update(told, jobs.Labelled("changed", "in-the-gap"))
	e.setStatus(ends, failed())
	e.delete(noRecord)
	e.delete(reused)
	successor := e.foreign("reused", succeeded())
	e.foreign("inside", failed())
	e.restartAPIServer()

	d = e.start()
	e.expect(d, stories{
		"told": "started succeeded", "ends": "started failed", "inside": "started failed",
		"no-record": "started lost deleted", "reused": "started lost deleted started succeeded",
		"recorded-success": "started succeeded deleted", "recorded-failure": "started failed deleted",
	})
	wantEqual(e, "the number of relists", e.metric(d, "jobherald_relists_total"), 1)
	wantEqual(e, "the new Job's verdict", e.verdictOf(successor).Type, event.JobSucceeded)
	wantEqual(e, "the lost Job's outcome", e.verdictOf(noRecord).Data.Job.Outcome, event.OutcomeUnknown)
	wantEqual(e, "the evidence for a Job that is there", e.verdictOf(ends).Data.Evidence, "")
	wantEqual(e, "the evidence for a Job that is gone", e.verdictOf(recordedFailure).Data.Evidence, event.EvidenceEvents)
	wantEqual(e, "its reason", e.verdictOf(recordedFailure).Data.Reason, "BackoffLimitExceeded")
	return successor
}

func (e *env) awaitFinalEvent(job *batchv1.Job) {
	e.Helper()
	e.until("the Job controller's last Event", func() error {
		list, err := e.cluster.CoreV1().Events(job.Namespace).List(e.ctx, metav1.ListOptions{FieldSelector: "involvedObject.uid=" + string(job.UID)})
		e.must(err)
		isFinal := func(item corev1.Event) bool {
			return item.Reason == "Completed" || item.Reason == "BackoffLimitExceeded"
		}
		return await.That(slices.ContainsFunc(list.Items, isFinal), "it is not among the %d", len(list.Items))
	})
}
