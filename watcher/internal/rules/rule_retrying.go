package detect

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
func retrying(known jobMemory, seen *observation) (jobMemory, outcome) {
	var last state.Retrying
	if known.Retrying != nil {
		last = *known.Retrying
	}
	isEdited := seen.before != nil && seen.before.Generation != seen.job.Generation
	if known.Verdict != nil || !isEdited && last.Handled == seen.history.Retries {
		return known, outcome{}
	}
	retries := new(last)
	known.Retrying = retries
	if isEdited {
		retries.EditedAt = seen.now
	}
	// The Pods' watch may be ahead of the Job's, and job.started comes first.
	if !known.Started && !seen.isOver(known) {
		return known, outcome{}
	}
	var result outcome
	pending := pendingRetries(retries, seen.history)
	for i, failure := range pending {
		if retries.Count >= unthrottledRetries && i < len(pending)-1 {
			continue
		}
		if until, mustWait := known.retryWaitsFor(failure, seen); mustWait && !seen.isOver(known) {
			result.recheckAt = until
			return known, result
		} else if retries.Count >= unthrottledRetries && seen.now.Before(retries.ReportedAt.Add(retryInterval)) {
			break
		}
		explanation := seen.explain(failure)
		result.findings = append(result.findings, finding{
			Condition: state.Condition{At: failure.At, Reason: explanation.Cause.Reason}, eventType: event.JobRetrying,
			key: "retrying-" + failure.Key, explanation: &explanation,
		})
		retries.Handled, retries.Count, retries.ReportedAt, known.retryDeadline = failure.Retry, retries.Count+1, seen.now, time.Time{}
	}
	retries.Handled = seen.history.Retries
	return known, result
}

// pendingRetries lists the retries to report, in order. A Pod that went because the Job was edited has not failed.
func pendingRetries(r *state.Retrying, history podHistory) []*state.FailedAttempt {
	var pending []*state.FailedAttempt
	for i := range history.Failures {
		if failure := &history.Failures[i]; failure.Retry > r.Handled && (!failure.IsDeletion() || failure.SeenAt.After(r.EditedAt.Add(editWindow))) {
			pending = append(pending, failure)
		}
	}
	slices.SortFunc(pending, func(a, b *state.FailedAttempt) int { return a.Retry - b.Retry })
	return pending
}

func (m *jobMemory) retryWaitsFor(failure *state.FailedAttempt, seen *observation) (until time.Time, mustWait bool) {
	r := m.Retrying
	switch earliest := r.ReportedAt.Add(retryInterval); {
	case seen.ignored || seen.noWait:
		return time.Time{}, false
	case r.Count >= unthrottledRetries && seen.now.Before(earliest):
		return earliest, true
	case failure.IsDeletion() && !seen.feeds.hasPassed(time.Time{}, seen.now): // the edit may be still to come
		return seen.feeds.timer(seen.now), true
	case !seen.awaitsDetail(failure):
		return time.Time{}, false
	}
	if m.retryDeadline.IsZero() {
		m.retryDeadline = seen.now.Add(causeWait)
	}
	return m.retryDeadline, seen.now.Before(m.retryDeadline)
}
