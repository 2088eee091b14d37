package detect

import (
	"cmp"

	"github.com/jobherald/jobherald/watcher/event"
)

// deleted reports that the object is gone. It waits with a verdict that waits for its cause.
func deleted(known said, seen *sighting) (said, outcome) {
	if !seen.gone || known.Verdict == nil {
		return known, outcome{}
	}
	at := later(cmp.Or(seen.job.DeletedAt, seen.now), known.Verdict.At)
	return known, tell(finding{Condition: Condition{At: at}, eventType: event.JobDeleted, key: "deleted"})
}
