package detect

import (
	"cmp"
	"time"

	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

var verdictTypes = map[event.Outcome]event.Type{
	event.OutcomeSucceeded: event.JobSucceeded,
	event.OutcomeFailed:    event.JobFailed,
	event.OutcomeAborted:   event.JobAborted,
	event.OutcomeUnknown:   event.JobLost,
}

// verdict reports how a Job ended, once.
func verdict(known jobMemory, seen *observation) (jobMemory, outcome) {
	ending := endingOf(seen)
	if known.Verdict != nil || ending == nil {
		return known, outcome{}
	}
	known.foundEnded = known.foundEnded || seen.listed
	if until := awaitResult(&known, seen, ending); seen.now.Before(until) {
		return known, outcome{recheckAt: until}
	}
	if until := awaitLastProgress(&known, seen, ending); seen.now.Before(until) {
		return known, outcome{recheckAt: until}
	}
	// All four share one ID. A leader that dies right after sending a verdict may be followed by
	// one that can only call the Job lost, and a receiver must take that for the repeat it is.
	found := finding{Condition: ending.Condition, eventType: verdictTypes[ending.Outcome], key: "verdict"}
	if seen.record != nil {
		found.evidence = event.EvidenceEvents
	}
	if ending.Outcome == event.OutcomeSucceeded {
		hasWaited := !known.resultDeadline.IsZero() && !seen.now.Before(known.resultDeadline)
		if !hasWaited && seen.awaitsLastPod(known.foundEnded) && known.mayWaitForCause(seen.now) {
			return known, outcome{recheckAt: known.verdictDeadline}
		}
		found.result, found.onlySubmitted = seen.result(), seen.job.Owner.IsRayJob()
		qualifyCutShort(&found, seen)
	}
	if ending.Outcome == event.OutcomeFailed {
		if until := awaitRestart(&known, seen); seen.now.Before(until) {
			return known, outcome{recheckAt: until}
		}
		rootCause := findRootCause(seen, ending)
		if shouldWaitForCause(seen, rootCause, known.foundEnded) && known.mayWaitForCause(seen.now) {
			return known, outcome{recheckAt: known.verdictDeadline}
		}
		found.explanation = explainFailure(seen, ending, rootCause)
	}
	qualifyNamespaceDeleted(&found, seen, ending)
	known.Verdict, known.Stuck = ending, nil
	return known, report(found)
}

// mayWaitForCause starts the verdict's wait, and reports whether any of it is left.
func (w *waits) mayWaitForCause(now time.Time) bool {
	w.verdictDeadline = cmp.Or(w.verdictDeadline, now.Add(causeWait))
	return now.Before(w.verdictDeadline)
}

// endingOf returns how the Job ended, or nil if it has not.
func endingOf(seen *observation) *state.Ending {
	job := seen.job
	switch {
	case seen.vanished:
		return cmp.Or(seen.record, job.Decided, &state.Ending{Outcome: event.OutcomeUnknown})
	case job.Ending != nil && !deletedFirst(job):
		return job.Ending
	case seen.gone || !job.DeletedAt.IsZero():
		// Waiting would not help: a Job that is being deleted may never finish, or fail for its lost Pods.
		return &state.Ending{Condition: state.Condition{At: cmp.Or(job.DeletedAt, seen.now)}, Outcome: event.OutcomeAborted}
	}
	return nil
}

// endedAsDecided is for a Job that has been deleted. If its outcome was decided first, it ends with that:
// the condition that confirms it waits for Pods to stop, and may never come.
func endedAsDecided(job *state.Job) *state.Job {
	wasDecidedFirst := job.Decided != nil && (job.DeletedAt.IsZero() || !job.Decided.At.After(job.DeletedAt))
	if !wasDecidedFirst || job.Ending != nil && !deletedFirst(job) {
		return job
	}
	ended := *job
	ended.Ending = job.Decided
	return &ended
}

// deletedFirst orders a deletion and an ending that are seen together. They are stamped by
// different clocks, and a short TTL deletes so soon after the end that skew could swap them.
func deletedFirst(job *state.Job) bool {
	const skew = time.Minute
	byTTL := job.TTLSeconds != nil && job.DeletedAt.Add(skew).After(job.Ending.At.Add(time.Duration(*job.TTLSeconds)*time.Second))
	return !job.DeletedAt.IsZero() && !byTTL && job.DeletedAt.Before(job.Ending.At)
}
