package workload

import (
	"cmp"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/jobherald/jobherald/config/clip"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/diagnose"
	"github.com/jobherald/jobherald/watcher/internal/scrub"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// AttestedEnding returns the ending that a Kubernetes Event attests, or nil.
// The Job controller records these Events only after it has written the terminal condition.
func AttestedEnding(e *corev1.Event) *state.Ending {
	if cmp.Or(e.Source.Component, e.ReportingController) != "job-controller" {
		return nil
	}
	at := diagnose.FirstRecorded(e)
	switch e.Reason {
	case "Completed":
		return &state.Ending{Condition: state.Condition{At: at}, Outcome: event.OutcomeSucceeded}
	case batchv1.JobReasonBackoffLimitExceeded, batchv1.JobReasonDeadlineExceeded, batchv1.JobReasonPodFailurePolicy,
		batchv1.JobReasonMaxFailedIndexesExceeded, batchv1.JobReasonFailedIndexes:
		return &state.Ending{Condition: state.Condition{At: at, Reason: e.Reason, Message: clip.Bytes.Head(e.Message, scrub.MaxMessageBytes)}, Outcome: event.OutcomeFailed}
	}
	return nil
}

// EndedAsDecided is for a Job that has been deleted. If its outcome was decided first, it ends with that:
// the condition that confirms it waits for Pods to stop, and may never come.
func EndedAsDecided(job *state.Job) *state.Job {
	wasDecidedFirst := job.Decided != nil && (job.DeletedAt.IsZero() || !job.Decided.At.After(job.DeletedAt))
	if !wasDecidedFirst || EndedByItself(job) {
		return job
	}
	ended := *job
	ended.Ending = job.Decided
	return &ended
}

// EndedByItself reports whether the Job has an ending that came before any deletion. The two are stamped by
// different clocks, and a short TTL deletes so soon after the end that skew could swap them.
func EndedByItself(job *state.Job) bool {
	const skew = time.Minute
	if job.Ending == nil || job.Workload != nil {
		return job.Ending != nil
	}
	wasDeletedFirst := !job.DeletedAt.IsZero() && job.DeletedAt.Before(job.Ending.At)
	byTTL := job.TTLSeconds != nil && job.DeletedAt.Add(skew).After(job.Ending.At.Add(time.Duration(*job.TTLSeconds)*time.Second))
	return !wasDeletedFirst || byTTL
}
