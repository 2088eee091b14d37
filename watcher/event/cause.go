package event

import (
	"cmp"
	"fmt"
	"strings"
)

// HasLog reports whether the container ran until it exited or failed a probe, and its Pod is still there to serve the log.
func (c Cause) HasLog() bool {
	neverStarted := c.Reason == "StartError" || c.Reason == "ContainerCannotRun"
	hasExited := c.ExitCode != nil && !neverStarted
	hasRun := hasExited || c.Reason == "ProbeFailed"
	return hasRun && c.Pod != "" && c.Container != "" && !c.PodGone
}

// ReadTheLog begins each hint that needs the Pod's log.
const ReadTheLog = "Read the log of "

// WithoutPod returns the cause as it is once its Pod has been deleted.
func (c Cause) WithoutPod() *Cause {
	if advice, isAboutLog := strings.CutPrefix(c.Hint, ReadTheLog); isAboutLog {
		c.Hint = "Its Pod is gone. Where your cluster's logs are collected, read the log of " + advice
	}
	c.PodGone = true
	return &c
}

// ExitCodeSeparator stands between the reason and the exit code in a ShortCause.
const ExitCodeSeparator = ", exit code "

// ShortCause is a few words, the same for runs that went wrong in the same way. It is empty if nothing has gone wrong.
func (d Data) ShortCause() string {
	switch cause := d.Cause; {
	case cause != nil && cause.ExitCode != nil:
		return fmt.Sprint(cause.Reason, ExitCodeSeparator, *cause.ExitCode)
	case cause != nil:
		return cmp.Or(cause.Reason, d.Reason)
	}
	// Kubernetes also gives reasons for a success or a resumption.
	outcome := cmp.Or(d.Job, &Job{Outcome: OutcomeUnfinished}).Outcome
	if outcome == OutcomeSucceeded || outcome == OutcomeUnfinished && d.Severity == SeverityInfo {
		return ""
	}
	return d.Reason
}
