package detect

import (
	"cmp"
	"fmt"

	"github.com/jobherald/jobherald/watcher/event"
)

// suspension reports each flip of the Suspended condition.
func suspension(known jobMemory, seen *observation) (jobMemory, outcome) {
	job := seen.job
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
	if start := cmp.Or(job.StartedAt, cmp.Or(seen.before, job).StartedAt); job.Suspended && known.Started && !start.IsZero() {
		known.RanFor += max(job.LastSuspension().At.Sub(start), 0)
	}
	known.Suspended, known.FlippedAt = job.Suspended, job.Generation
	return known, report(found)
}
