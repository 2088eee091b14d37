package rules

import (
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// started reports the first start. Kubernetes sets the start time anew at each resumption.
func started(known Memory, seen *Observation) (Memory, outcome) {
	isTooLate := known.Started || known.Verdict != nil
	if isTooLate || !seen.isRunning() {
		return known, outcome{}
	}
	known.Started = true
	return known, report(Finding{Condition: state.Condition{At: seen.Job.StartedAt}, Type: event.JobStarted, key: "started"})
}
