package detect

import (
	"fmt"

	"github.com/jobherald/jobherald/watcher/event"
)

// suspension reports each flip of the Suspended condition.
func suspension(known Entry, seen sighting) (Entry, *finding) {
	job := seen.job
	// A flip that is first seen along with the end is stale, and the generation in its ID has moved on.
	if known.Verdict != nil || judge(seen) != nil || job.Suspended == known.Suspended {
		return known, nil
	}
	found := &finding{Condition: job.Suspension, eventType: event.JobResumed, key: fmt.Sprintf("resumed-%d", job.Generation)}
	if job.Suspended {
		found.eventType, found.key = event.JobSuspended, fmt.Sprintf("suspended-%d", job.Generation)
	}
	// Each flip follows a change of spec.suspend, unless a foreign controller flips the condition alone.
	if job.Generation == known.FlippedAt {
		found.key += "-" + job.Version
	}
	known.Suspended, known.FlippedAt = job.Suspended, job.Generation
	return known, found
}
