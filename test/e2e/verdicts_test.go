package e2e

import (
	"slices"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobherald/jobherald/test/internal/cluster"
	"github.com/jobherald/jobherald/test/internal/jobs"
	"github.com/jobherald/jobherald/watcher/event"
)

func indexed(count int32) jobs.Option {
	return func(job *batchv1.Job) {
		job.Spec.CompletionMode, job.Spec.Completions, job.Spec.Parallelism = new(batchv1.IndexedCompletion), &count, &count
	}
}

func TestVerdictsOfJobsThatTheRealControllerRuns(t *testing.T) {
	e := newEnv(t)
	d := e.start()
	retries := func(job *batchv1.Job) { job.Spec.BackoffLimit = new(int32(3)) }
	cases := []struct {
		name, exitCodes, story, reason string
		options                        []jobs.Option
	}{
		{"succeeds", "0", "started succeeded", "CompletionsReached", nil},
		{"fails", "3", "started failed", "BackoffLimitExceeded", nil},
		{"retries", "1 0", "started retrying succeeded", "CompletionsReached", []jobs.Option{retries}},
		{"ttl-succeeds", "0", "started succeeded deleted", "CompletionsReached", []jobs.Option{jobs.TTLZero}},
		{"ttl-fails", "4", "started failed deleted", "BackoffLimitExceeded", []jobs.Option{jobs.TTLZero}},
		{"parallel", "0 0 1", "started failed", "BackoffLimitExceeded", []jobs.Option{func(job *batchv1.Job) {
			job.Spec.Completions, job.Spec.Parallelism = new(int32(3)), new(int32(2))
		}}},
		{"work-queue", "1 0", "started succeeded", "CompletionsReached", []jobs.Option{retries, func(job *batchv1.Job) {
			job.Spec.Parallelism = new(int32(2))
		}}},
		{"one-index-fails", "0 7 0", "started failed", "FailedIndexes", []jobs.Option{indexed(3), func(job *batchv1.Job) {
			job.Spec.BackoffLimit, job.Spec.BackoffLimitPerIndex = nil, new(int32(0))
		}}},
		{"success-policy", "0 runs", "started succeeded", "SuccessPolicy", []jobs.Option{indexed(3), func(job *batchv1.Job) {
			job.Spec.SuccessPolicy = &batchv1.SuccessPolicy{Rules: []batchv1.SuccessPolicyRule{{SucceededIndexes: new("0")}}}
		}}},
		{"failure-policy", "42", "started failed", "PodFailurePolicy", []jobs.Option{retries, func(job *batchv1.Job) {
			job.Spec.PodFailurePolicy = &batchv1.PodFailurePolicy{Rules: []batchv1.PodFailurePolicyRule{{
				Action:      batchv1.PodFailurePolicyActionFailJob,
				OnExitCodes: &batchv1.PodFailurePolicyOnExitCodesRequirement{Operator: batchv1.PodFailurePolicyOnExitCodesOpIn, Values: []int32{42}},
			}}}
		}}},
		{"past-deadline", cluster.Runs, "started failed", "DeadlineExceeded", []jobs.Option{func(job *batchv1.Job) {
			job.Spec.ActiveDeadlineSeconds = new(int64(2))
		}}},
	}
	want, created := stories{}, map[string]*batchv1.Job{}
	for _, c := range cases {
		want[c.name], created[c.name] = c.story, e.create(jobs.Real(e.namespace, c.name, c.exitCodes, c.options...))
	}
	e.expect(d, want)
	for _, c := range cases {
		wantEqual(e, "the reason of "+c.name, e.verdictOf(created[c.name]).Data.Reason, c.reason)
	}
	wantEqual(e, "the failed Pods of the Job that retried", e.verdictOf(created["retries"]).Data.Job.Failed, 1)
	wantEqual(e, "a work queue's completions", e.verdictOf(created["work-queue"]).Data.Job.Completions, nil)
}

func TestEachSuspensionHasItsOwnEvent(t *testing.T) {
	e := newEnv(t)
	d := e.start()
	suspend := func(on bool) jobs.Option { return func(job *batchv1.Job) { job.Spec.Suspend = &on } }
	job := e.create(jobs.Real(e.namespace, "queued", cluster.Runs, suspend(true)))
	e.expect(d, stories{"queued": "suspended"})
	for _, on := range []bool{false, true, false} {
		e.update(job, suspend(on))
		e.awaitJob(job, func(job *batchv1.Job) bool { return (job.Status.Conditions[0].Status == corev1.ConditionTrue) == on })
	}
	e.expect(d, stories{"queued": "suspended resumed started suspended resumed"})

	var ids []string
	for _, got := range e.hook.Events() {
		ids = append(ids, got.ID)
	}
	wantEqual(e, "the number of distinct IDs", len(slices.Compact(slices.Sorted(slices.Values(ids)))), len(ids))
}

func TestDeletingAnUnfinishedJobAbortsIt(t *testing.T) {
	e := newEnv(t)
	d := e.start()
	want := stories{}
	for name, policy := range map[string]metav1.DeletionPropagation{
		"background": metav1.DeletePropagationBackground, "foreground": metav1.DeletePropagationForeground, "orphan": metav1.DeletePropagationOrphan,
	} {
		job := e.create(jobs.Real(e.namespace, name, cluster.Runs))
		e.awaitJob(job, func(job *batchv1.Job) bool { return job.Status.Active == 1 })
		e.deleteWith(job, policy)
		want[name] = "started aborted deleted"
	}

	held := e.create(jobs.Foreign(e.namespace, "held", func(job *batchv1.Job) { job.Finalizers = []string{"example.com/hold"} }), running())
	e.delete(held)
	e.setStatus(held, failed()) // as when it fails for the Pods that its deletion took
	want["held"] = "started aborted"
	e.expect(d, want)

	e.update(held, func(job *batchv1.Job) { job.Finalizers = nil })
	want["held"] = "started aborted deleted"
	e.expect(d, want)
}

func TestAReusedNameIsAnotherJob(t *testing.T) {
	e := newEnv(t)
	d := e.start()
	first := e.foreign("migrate", running(), failed())
	e.delete(first)
	second := e.foreign("migrate", running(), succeeded())
	e.expect(d, stories{"migrate": "started failed deleted started succeeded"})
	wantEqual(e, "the first verdict", e.verdictOf(first).Type, event.JobFailed)
	wantEqual(e, "the second verdict", e.verdictOf(second).Type, event.JobSucceeded)
}
