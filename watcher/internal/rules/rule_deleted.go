package detect

import (
	"cmp"

	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// deleted reports that the object is gone. It waits with a verdict that waits for its cause.
func deleted(known jobMemory, seen *observation) (jobMemory, outcome) {
	if !seen.gone || known.Verdict == nil {
		return known, outcome{}
	}
	at := clock.Later(cmp.Or(seen.job.DeletedAt, seen.now), known.Verdict.At)
	return known, report(finding{Condition: state.Condition{At: at}, eventType: event.JobDeleted, key: "deleted"})
}
