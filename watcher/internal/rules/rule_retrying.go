package rules

import (
	"slices"
	"time"

	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

const (
	// A Job's first few retries are each reported. After that, the newest is once in a while.
	unthrottledRetries = 5
	retryInterval      = time.Minute
	// The Job controller deletes Pods within this time of a suspension or a scale-down.
	editWindow = 10 * time.Second
)

// retrying reports a failed attempt after which another has begun.
func retrying(known Memory, seen *Observation) (Memory, outcome) {
	var last state.Retrying
	if known.Retrying != nil {
		last = *known.Retrying
	}
	isEdited := seen.Before != nil && seen.Before.Generation != seen.Job.Generation
	hasNews := isEdited || last.Handled != seen.Pods.Retries
	if known.Verdict != nil || !hasNews || seen.isWorkload() { // nothing tells a step's next try from the next step
		return known, outcome{}
	}
	retries := new(last)
	known.Retrying = retries
	if isEdited {
		retries.EditedAt = seen.Now
	}
	// The Pods' watch may be ahead of the Job's, and job.started comes first.
	if !known.Started && !seen.isOver(known) {
		return known, outcome{}
	}
	var result outcome
	pending := pendingRetries(retries, seen.Pods.Failures)
	for i, failure := range pending {
		if retries.Count >= unthrottledRetries && i < len(pending)-1 {
			continue
		}
		if until, mustWait := known.retryWaitsFor(failure, seen); mustWait && !seen.isOver(known) {
			result.recheckAt = until
			return known, result
		} else if retries.Count >= unthrottledRetries && seen.Now.Before(retries.ReportedAt.Add(retryInterval)) {
			break
		}
		explanation := seen.explain(failure)
		result.findings = append(result.findings, Finding{
			Condition: state.Condition{At: failure.At, Reason: explanation.Cause.Reason}, Type: event.JobRetrying,
			key: "retrying-" + failure.Key, explanation: &explanation,
		})
		retries.Handled, retries.Count, retries.ReportedAt, known.retryDeadline = failure.Retry, retries.Count+1, seen.Now, time.Time{}
	}
	retries.Handled = seen.Pods.Retries
	return known, result
}

// pendingRetries lists the retries to report, in order. A Pod that went because the Job was edited has not failed.
func pendingRetries(r *state.Retrying, failures []state.FailedAttempt) []*state.FailedAttempt {
	var pending []*state.FailedAttempt
	for i := range failures {
		failure := &failures[i]
		wentWithEdit := failure.IsDeletion() && !failure.SeenAt.After(r.EditedAt.Add(editWindow))
		if failure.Retry > r.Handled && !wentWithEdit {
			pending = append(pending, failure)
		}
	}
	slices.SortFunc(pending, func(a, b *state.FailedAttempt) int { return a.Retry - b.Retry })
	return pending
}

func (m *Memory) retryWaitsFor(failure *state.FailedAttempt, seen *Observation) (until time.Time, mustWait bool) {
	r := m.Retrying
	switch earliest := r.ReportedAt.Add(retryInterval); {
	case !seen.mayWait():
		return time.Time{}, false
	case r.Count >= unthrottledRetries && seen.Now.Before(earliest):
		return earliest, true
	case failure.IsDeletion() && !seen.Feeds.AreCaughtUp(seen.Now): // the edit may be still to come
		return seen.Feeds.Timer(seen.Now), true
	case !seen.awaitsDetail(failure):
		return time.Time{}, false
	}
	if m.retryDeadline.IsZero() {
		m.retryDeadline = seen.Now.Add(CauseWait)
	}
	return m.retryDeadline, seen.Now.Before(m.retryDeadline)
}
