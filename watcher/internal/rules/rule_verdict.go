package rules

import (
	"cmp"
	"time"

	"github.com/jobherald/jobherald/watcher/event"
)

// verdict reports how a Job ended, once.
func verdict(known Memory, seen *Observation) (Memory, outcome) {
	ending := seen.ending()
	if known.Verdict != nil || ending == nil {
		return known, outcome{}
	}
	known.foundEnded = known.foundEnded || seen.Listed
	if until := awaitResult(&known, seen, ending); seen.Now.Before(until) {
		return known, outcome{recheckAt: until}
	}
	if until := awaitLastProgress(&known, seen, ending); seen.Now.Before(until) {
		return known, outcome{recheckAt: until}
	}
	// All four share one ID. A leader that dies right after sending a verdict may be followed by
	// one that can only call the Job lost, and a receiver must take that for the repeat it is.
	found := Finding{Condition: ending.Condition, Type: ending.Outcome.Verdict(), key: "verdict"}
	if seen.Attested != nil {
		found.evidence = event.EvidenceEvents
	}
	if ending.Outcome == event.OutcomeSucceeded {
		hasWaited := !known.resultDeadline.IsZero() && !seen.Now.Before(known.resultDeadline)
		isWorthWaiting := !hasWaited && seen.awaitsLastPod(known.foundEnded)
		if isWorthWaiting && known.mayWaitForCause(seen.Now) {
			return known, outcome{recheckAt: known.verdictDeadline}
		}
		found.result, found.onlySubmitted = seen.result(), seen.Job.Owner.IsRayJob()
		qualifyCutShort(&found, seen)
		qualifyDuration(&found, known, seen)
	}
	if ending.Outcome == event.OutcomeFailed {
		if until := awaitRestart(&known, seen); seen.Now.Before(until) {
			return known, outcome{recheckAt: until}
		}
		rootCause := findRootCause(seen, ending)
		if shouldWaitForCause(seen, rootCause, known.foundEnded) && known.mayWaitForCause(seen.Now) {
			return known, outcome{recheckAt: known.verdictDeadline}
		}
		found.explanation = explainFailure(seen, ending, rootCause)
	}
	qualifyNamespaceDeleted(&found, seen, ending)
	qualifyForJobSet(&found, seen)
	qualifyReplaced(&found, seen)
	known.Verdict, known.Stuck = ending, nil
	return known, report(found)
}

// mayWaitForCause starts the verdict's wait, and reports whether any of it is left.
func (w *Waits) mayWaitForCause(now time.Time) bool {
	w.verdictDeadline = cmp.Or(w.verdictDeadline, now.Add(CauseWait))
	return now.Before(w.verdictDeadline)
}
