package detect

import (
	"cmp"
	"fmt"

	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// suspension reports each flip of the Suspended condition.
func suspension(known jobMemory, seen *observation) (jobMemory, outcome) {
	job, before := seen.job, cmp.Or(seen.before, seen.job)
	if !before.Suspended && !before.StartedAt.IsZero() && job.StartedAt.After(before.StartedAt) {
		known.RanLonger = true
	}
	// A flip that is first seen along with the end is stale, and the generation in its ID has moved on.
	if known.Verdict != nil || endingOf(seen) != nil || job.Suspended == known.Suspended {
		return known, outcome{}
	}
	found := finding{Condition: job.LastSuspension(), eventType: event.JobResumed, key: fmt.Sprintf("resumed-%d", job.Generation)}
	if job.Suspended {
		found.eventType, found.key = event.JobSuspended, fmt.Sprintf("suspended-%d", job.Generation)
	}
	// Each flip follows a change of spec.suspend, unless a foreign controller flips the condition alone.
	if job.Generation == known.FlippedAt {
		found.key += "-" + job.Version
	}
	// From Kubernetes 1.36 a suspension clears the start time.
	if start := cmp.Or(job.StartedAt, before.StartedAt); job.Suspended && known.Started && !start.IsZero() {
		round := max(job.LastSuspension().At.Sub(start), 0)
		known.RanFor, known.Stuck = known.RanFor+round, withRound(known, seen, start, round)
	}
	known.Suspended, known.FlippedAt = job.Suspended, job.Generation
	return known, report(found)
}

// keepingStart gives a Job back its start time until it is marked as suspended. Kueue clears that time first, in a write of its own.
func keepingStart(job, before *state.Job) *state.Job {
	if !job.StartedAt.IsZero() || before.StartedAt.IsZero() || job.Suspended || before.Suspended {
		return job
	}
	kept := *job
	kept.StartedAt = before.StartedAt
	return &kept
}
