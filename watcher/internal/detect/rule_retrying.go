package detect

import (
	"slices"
	"time"

	"github.com/jobherald/jobherald/watcher/event"
)

const (
	// A Job's first few retries are each reported. After that, the newest is once in a while.
	freeRetries   = 5
	retryInterval = time.Minute
	// The Job controller deletes Pods within this time of a suspension or a scale-down.
	editReach = 10 * time.Second
)

// Retrying is what has been said of a Job's retries.
type Retrying struct {
	// Handled is the number of the last retry that was reported or passed over.
	Handled int       `json:"handled,omitempty"`
	Told    int       `json:"told,omitempty"`
	ToldAt  time.Time `json:"toldAt,omitzero"`
	// EditedAt is when the Job's spec was last seen to change.
	EditedAt time.Time `json:"editedAt,omitzero"`

	heldUntil time.Time
}

// retrying reports a failed attempt after which another has begun.
func retrying(known said, seen *sighting) (said, outcome) {
	var last Retrying
	if known.Retrying != nil {
		last = *known.Retrying
	}
	isEdited := seen.before != nil && seen.before.Generation != seen.job.Generation
	if known.Verdict != nil || !isEdited && last.Handled == seen.work.Retries {
		return known, outcome{}
	}
	state := new(last)
	if known.Retrying = state; isEdited {
		state.EditedAt = seen.now
	}
	// The Pods' watch may be ahead of the Job's, and job.started comes first.
	if !known.Started && !seen.isOver(known) {
		return known, outcome{}
	}
	var result outcome
	pending := state.pending(seen.work)
	for i, failure := range pending {
		if state.Told >= freeRetries && i < len(pending)-1 {
			continue
		}
		if until, waits := state.waitsFor(failure, seen); waits && !seen.isOver(known) {
			result.again = until
			return known, result
		} else if state.Told >= freeRetries && seen.now.Before(state.ToldAt.Add(retryInterval)) {
			break
		}
		explanation := failure.Explain()
		result.findings = append(result.findings, finding{
			Condition: Condition{At: failure.At, Reason: failure.Cause.Reason}, eventType: event.JobRetrying,
			key: "retrying-" + failure.Key, explanation: &explanation,
		})
		state.Handled, state.Told, state.ToldAt, state.heldUntil = failure.Retry, state.Told+1, seen.now, time.Time{}
	}
	state.Handled = seen.work.Retries
	return known, result
}

// pending lists the retries to report, in order. A Pod that went because the Job was edited has not failed.
func (r *Retrying) pending(work Work) []*Failure {
	var pending []*Failure
	for i := range work.Failures {
		if failure := &work.Failures[i]; failure.Retry > r.Handled && (!failure.isStop() || failure.SeenAt.After(r.EditedAt.Add(editReach))) {
			pending = append(pending, failure)
		}
	}
	slices.SortFunc(pending, func(a, b *Failure) int { return a.Retry - b.Retry })
	return pending
}

func (r *Retrying) waitsFor(failure *Failure, seen *sighting) (until time.Time, waits bool) {
	switch turn := r.ToldAt.Add(retryInterval); {
	case seen.muted || seen.hurried:
		return time.Time{}, false
	case r.Told >= freeRetries && seen.now.Before(turn):
		return turn, true
	case failure.isStop() && !seen.feeds.hasPassed(time.Time{}, seen.now): // the edit may be still to come
		return seen.feeds.timer(seen.now), true
	case !seen.awaitsLog(failure):
		return time.Time{}, false
	}
	if r.heldUntil.IsZero() {
		r.heldUntil = seen.now.Add(causeWait)
	}
	return r.heldUntil, seen.now.Before(r.heldUntil)
}
