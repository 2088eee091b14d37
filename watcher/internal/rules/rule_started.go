package detect

import (
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// started reports the first start. Kubernetes sets the start time anew at each resumption.
func started(known jobMemory, seen *observation) (jobMemory, outcome) {
	job := seen.job
	if known.Started || known.Verdict != nil || job.StartedAt.IsZero() || job.IsPaused() {
		return known, outcome{}
	}
	known.Started = true
	return known, report(finding{Condition: state.Condition{At: job.StartedAt}, eventType: event.JobStarted, key: "started"})
}
