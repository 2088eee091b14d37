package rules

import (
	"cmp"
	"fmt"

	"github.com/jobherald/jobherald/watcher/event"
)

// suspension reports each flip of the Suspended condition.
func suspension(known Memory, seen *Observation) (Memory, outcome) {
	job, before := seen.Job, cmp.Or(seen.Before, seen.Job)
	wasRunning := !before.Suspended && !before.StartedAt.IsZero()
	if wasRunning && job.StartedAt.After(before.StartedAt) { // it has been suspended and resumed unseen
		known.RanLonger = true
	}
	// A flip that is first seen along with the end is stale, and the generation in its ID has moved on.
	if seen.isOver(known) || job.Suspended == known.Suspended {
		return known, outcome{}
	}
	found := Finding{Condition: job.LastSuspension(), Type: event.JobResumed, key: fmt.Sprintf("resumed-%d", job.Generation)}
	if job.Suspended {
		found.Type, found.key = event.JobSuspended, fmt.Sprintf("suspended-%d", job.Generation)
	}
	// Each flip follows a change of spec.suspend, unless a foreign controller flips the condition alone.
	if job.Generation == known.FlippedAt {
		found.key += "-" + job.Version
	}
	// From Kubernetes 1.36 a suspension clears the start time.
	start := cmp.Or(job.StartedAt, before.StartedAt)
	endsRound := job.Suspended && known.Started && !start.IsZero()
	if endsRound {
		round := max(job.LastSuspension().At.Sub(start), 0)
		known.RanFor, known.Stuck = known.RanFor+round, withRound(known, seen, start, round)
	}
	known.Suspended, known.FlippedAt = job.Suspended, job.Generation
	return known, report(found)
}
