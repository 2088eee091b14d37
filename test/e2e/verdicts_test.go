package e2e

import (
	"slices"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/jobherald/jobherald/test/internal/cluster"
	"github.com/jobherald/jobherald/test/internal/harness"
	"github.com/jobherald/jobherald/test/internal/jobs"
	"github.com/jobherald/jobherald/watcher/event"
)

func TestEachSuspensionHasItsOwnEvent(t *testing.T) {
	e := harness.New(t)
	d := e.Start()
	suspend := func(on bool) jobs.Option { return func(job *batchv1.Job) { job.Spec.Suspend = &on } }
	job := e.Create(jobs.Real(e.Namespace, "queued", cluster.Runs, suspend(true)))
	e.Expect(d, harness.EventsByJob{"queued": "suspended"})
	for _, on := range []bool{false, true, false} {
		if !on && cluster.RefusesSecondStartTime() {
			_, err := e.Cluster.BatchV1().Jobs(job.Namespace).Patch(e.Context(), job.Name, types.MergePatchType,
				[]byte(`{"status": {"startTime": null}}`), metav1.PatchOptions{}, "status")
			e.Must(err)
		}
		e.Update(job, suspend(on))
		e.AwaitJob(job, func(job *batchv1.Job) bool { return (job.Status.Conditions[0].Status == corev1.ConditionTrue) == on })
	}
	e.Expect(d, harness.EventsByJob{"queued": "suspended resumed started suspended resumed"})

	var ids []string
	for _, got := range e.Hook.Events() {
		ids = append(ids, got.ID)
	}
	harness.WantEqual(e, "the number of distinct IDs", len(slices.Compact(slices.Sorted(slices.Values(ids)))), len(ids))
}

func TestDeletingAnUnfinishedJobAbortsIt(t *testing.T) {
	e := harness.New(t)
	d := e.Start()
	want := harness.EventsByJob{}
	for name, policy := range map[string]metav1.DeletionPropagation{
		"background": metav1.DeletePropagationBackground, "foreground": metav1.DeletePropagationForeground, "orphan": metav1.DeletePropagationOrphan,
	} {
		job := e.Create(jobs.Real(e.Namespace, name, cluster.Runs))
		e.AwaitJob(job, func(job *batchv1.Job) bool { return job.Status.Active == 1 })
		e.DeleteWith(job, policy)
		want[name] = "started aborted deleted"
	}

	held := e.Create(jobs.Foreign(e.Namespace, "held", func(job *batchv1.Job) { job.Finalizers = []string{"example.com/hold"} }), jobs.StartedNow())
	e.Delete(held)
	e.SetStatus(held, jobs.FailedNow()) // as when it fails for the Pods that its deletion took
	want["held"] = "started aborted"
	e.Expect(d, want)

	e.Update(held, func(job *batchv1.Job) { job.Finalizers = nil })
	want["held"] = "started aborted deleted"
	e.Expect(d, want)
}

func TestAReusedNameIsAnotherJob(t *testing.T) {
	e := harness.New(t)
	d := e.Start()
	first := e.CreateForeign("migrate", jobs.StartedNow(), jobs.FailedNow())
	e.Delete(first)
	second := e.CreateForeign("migrate", jobs.StartedNow(), jobs.SucceededNow())
	e.Expect(d, harness.EventsByJob{"migrate": "started failed deleted started succeeded"})
	harness.WantEqual(e, "the first verdict", e.VerdictOf(first).Type, event.JobFailed)
	harness.WantEqual(e, "the second verdict", e.VerdictOf(second).Type, event.JobSucceeded)
}
