package smoke

import (
	"slices"
	"testing"

	batchv1 "k8s.io/api/batch/v1"

	"github.com/jobherald/jobherald/test/internal/binaries"
	"github.com/jobherald/jobherald/test/internal/cluster"
	"github.com/jobherald/jobherald/test/internal/harness"
	"github.com/jobherald/jobherald/test/internal/jobs"
)

func TestVerdictsOfJobsThatTheRealControllerRuns(t *testing.T) {
	e := harness.New(t)
	d := e.Start()
	retries := func(job *batchv1.Job) { job.Spec.BackoffLimit = new(int32(3)) }
	isOld, completed := binaries.KubernetesBefore("1.31"), "CompletionsReached"
	if isOld { // a success has no reason there, and a Job no successPolicy
		completed = ""
	}
	type jobCase struct {
		name, exitCodes, events, reason string
		options                         []jobs.Option
	}
	cases := []jobCase{
		{"succeeds", "0", "started succeeded", completed, nil},
		{"fails", "3", "started failed", "BackoffLimitExceeded", nil},
		{"retries", "1 0", "started retrying succeeded", completed, []jobs.Option{retries}},
		{"ttl-succeeds", "0", "started succeeded deleted", completed, []jobs.Option{jobs.TTLZero}},
		{"ttl-fails", "4", "started failed deleted", "BackoffLimitExceeded", []jobs.Option{jobs.TTLZero}},
		{"parallel", "0 0 1", "started failed", "BackoffLimitExceeded", []jobs.Option{func(job *batchv1.Job) {
			job.Spec.Completions, job.Spec.Parallelism = new(int32(3)), new(int32(2))
		}}},
		{"work-queue", "1 0", "started succeeded", completed, []jobs.Option{retries, func(job *batchv1.Job) {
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
	cases = slices.DeleteFunc(cases, func(c jobCase) bool { return isOld && c.reason == "SuccessPolicy" })
	want, created := harness.EventsByJob{}, map[string]*batchv1.Job{}
	for _, c := range cases {
		want[c.name], created[c.name] = c.events, e.Create(jobs.Real(e.Namespace, c.name, c.exitCodes, c.options...))
	}
	e.Expect(d, want)
	for _, c := range cases {
		harness.WantEqual(e, "the reason of "+c.name, e.VerdictOf(created[c.name]).Data.Reason, c.reason)
	}
	harness.WantEqual(e, "the failed Pods of the Job that retried", e.VerdictOf(created["retries"]).Data.Job.Failed, 1)
	harness.WantEqual(e, "a work queue's completions", e.VerdictOf(created["work-queue"]).Data.Job.Completions, nil)
}

func indexed(count int32) jobs.Option {
	return func(job *batchv1.Job) {
		job.Spec.CompletionMode, job.Spec.Completions, job.Spec.Parallelism = new(batchv1.IndexedCompletion), &count, &count
	}
}

func TestAVerdictOutlivesItsJobItsSinkAndTheLeader(t *testing.T) {
	e := harness.New(t)
	down := e.NewReceiver()
	down.Down()
	e.Sinks, e.LeaderElection = append(e.Sinks, down.Sink("down")), harness.QuickLease
	leader, follower := e.Start(), e.Start()
	e.Create(jobs.Foreign(e.Namespace, "gone", jobs.TTLZero), jobs.FailedNow())
	want := harness.EventsByJob{"gone": "started failed deleted"}
	e.AwaitSaved(func(r harness.Status) bool { return r.Sink("down").Pending == 3 && r.Sink("hook").Pending == 0 })

	leader.Kill()
	e.AwaitMetric(follower, `jobherald_queue_depth{sink="down"}`, 3)
	down.Answer(nil)
	e.AwaitEvents(down, want)
	e.Expect(follower, want)
	e.WantEvents(down.Events(), want)
}
