package detect

import (
	"cmp"

	"github.com/jobherald/jobherald/watcher/event"
)

// deleted reports that the object is gone. The verdict rule has spoken by then.
func deleted(known Entry, seen sighting) (Entry, *finding) {
	if !seen.gone {
		return known, nil
	}
	at := later(cmp.Or(seen.job.DeletedAt, seen.now), known.Verdict.At)
	return known, &finding{Condition: Condition{At: at}, eventType: event.JobDeleted, key: "deleted"}
}
