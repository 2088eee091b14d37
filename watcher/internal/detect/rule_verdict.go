package detect

import (
	"cmp"
	"time"

	"github.com/jobherald/jobherald/watcher/event"
)

var verdictTypes = map[event.Outcome]event.Type{
	event.OutcomeSucceeded: event.JobSucceeded,
	event.OutcomeFailed:    event.JobFailed,
	event.OutcomeAborted:   event.JobAborted,
	event.OutcomeUnknown:   event.JobLost,
}

// verdict reports how a Job ended, once.
func verdict(known said, seen *sighting) (said, outcome) {
	ending := judge(seen)
	if known.Verdict != nil || ending == nil {
		return known, outcome{}
	}
	// All four share one ID. A leader that dies right after sending a verdict may be followed by
	// one that can only call the Job lost, and a receiver must take that for the repeat it is.
	found := finding{Condition: ending.Condition, eventType: verdictTypes[ending.Outcome], key: "verdict"}
	if seen.record != nil {
		found.evidence = event.EvidenceEvents
	}
	if ending.Outcome == event.OutcomeFailed {
		culprit := findCulprit(seen, ending)
		if known.foundEnded = known.foundEnded || seen.listed; mayYetLearnMore(seen, culprit, known.foundEnded) {
			if known.heldUntil = cmp.Or(known.heldUntil, seen.now.Add(causeWait)); seen.now.Before(known.heldUntil) {
				return known, outcome{again: known.heldUntil}
			}
		}
		found.explanation = explainFailure(seen, ending, culprit)
	}
	known.Verdict, known.Stuck = ending, nil
	return known, tell(found)
}

// judge returns how the Job ended, or nil if it has not.
func judge(seen *sighting) *Ending {
	job := seen.job
	switch {
	case seen.unwitnessed:
		return cmp.Or(seen.record, &Ending{Outcome: event.OutcomeUnknown})
	case job.Ending != nil && !deletedFirst(job):
		return job.Ending
	case seen.gone || !job.DeletedAt.IsZero():
		// Waiting would not help: a Job that is being deleted may never finish, or fail for its lost Pods.
		return &Ending{Condition{At: cmp.Or(job.DeletedAt, seen.now)}, event.OutcomeAborted}
	}
	return nil
}

// deletedFirst orders a deletion and an ending that are seen together. They are stamped by
// different clocks, and a short TTL deletes so soon after the end that skew could swap them.
func deletedFirst(job *Job) bool {
	const skew = time.Minute
	byTTL := job.TTLSeconds != nil && job.DeletedAt.Add(skew).After(job.Ending.At.Add(time.Duration(*job.TTLSeconds)*time.Second))
	return !job.DeletedAt.IsZero() && !byTTL && job.DeletedAt.Before(job.Ending.At)
}
