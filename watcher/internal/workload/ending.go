package detect

import (
	"cmp"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/jobherald/jobherald/config/clip"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/diagnose"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// ReadRecord returns the ending that a Kubernetes Event attests, or nil.
// The Job controller records these Events only after it has written the terminal condition.
func ReadRecord(e *corev1.Event) *state.Ending {
	if cmp.Or(e.Source.Component, e.ReportingController) != "job-controller" {
		return nil
	}
	at := diagnose.FirstRecorded(e)
	switch e.Reason {
	case "Completed":
		return &state.Ending{Condition: state.Condition{At: at}, Outcome: event.OutcomeSucceeded}
	case batchv1.JobReasonBackoffLimitExceeded, batchv1.JobReasonDeadlineExceeded, batchv1.JobReasonPodFailurePolicy,
		batchv1.JobReasonMaxFailedIndexesExceeded, batchv1.JobReasonFailedIndexes:
		return &state.Ending{Condition: state.Condition{At: at, Reason: e.Reason, Message: clip.Bytes.Head(e.Message, maxMessageBytes)}, Outcome: event.OutcomeFailed}
	}
	return nil
}
