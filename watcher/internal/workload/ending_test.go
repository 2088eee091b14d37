package workload_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/workload"
)

func TestOnlyTheJobControllersFinalEventsAreARecord(t *testing.T) {
	for _, c := range []struct {
		source, reason string
		want           event.Outcome
	}{
		{"job-controller", "Completed", event.OutcomeSucceeded},
		{"job-controller", "DeadlineExceeded", event.OutcomeFailed},
		{"job-controller", "FailedIndexes", event.OutcomeFailed},
		{"job-controller", "FailedCreate", ""},
		{"job-controller", "SuccessfulDelete", ""},
		{"someone-else", "Completed", ""},
	} {
		var got event.Outcome
		if record := workload.AttestedEnding(&corev1.Event{Source: corev1.EventSource{Component: c.source}, Reason: c.reason}); record != nil {
			got = record.Outcome
		}
		if got != c.want {
			t.Errorf("%s from %s reads as %q, want %q", c.reason, c.source, got, c.want)
		}
	}
}
