package detect

import (
	"cmp"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/scrub"
)

// ReadRecord returns the ending that a Kubernetes Event attests, or nil.
// The Job controller records these Events only after it has written the terminal condition.
func ReadRecord(e *corev1.Event) *Ending {
	if cmp.Or(e.Source.Component, e.ReportingController) != "job-controller" {
		return nil
	}
	at := cmp.Or(timeOf(&e.FirstTimestamp), timeOf(&e.CreationTimestamp))
	switch e.Reason {
	case "Completed":
		return &Ending{Condition{At: at}, event.OutcomeSucceeded}
	case batchv1.JobReasonBackoffLimitExceeded, batchv1.JobReasonDeadlineExceeded, batchv1.JobReasonPodFailurePolicy,
		batchv1.JobReasonMaxFailedIndexesExceeded, batchv1.JobReasonFailedIndexes:
		return &Ending{Condition{at, e.Reason, scrub.Head(e.Message, maxMessageBytes)}, event.OutcomeFailed}
	}
	return nil
}
