package rules

import (
	"cmp"

	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// deleted reports that the object is gone. It waits with a verdict that waits for its cause.
func deleted(known Memory, seen *Observation) (Memory, outcome) {
	if !seen.Gone || known.Verdict == nil {
		return known, outcome{}
	}
	at := clock.Later(cmp.Or(seen.Job.DeletedAt, seen.Now), known.Verdict.At)
	return known, report(Finding{Condition: state.Condition{At: at}, Type: event.JobDeleted, key: "deleted"})
}
