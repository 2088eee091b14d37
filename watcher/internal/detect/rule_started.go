package detect

import "github.com/jobherald/jobherald/watcher/event"

// started reports the first start. Kubernetes sets the start time anew at each resumption.
func started(known said, seen *sighting) (said, outcome) {
	job := seen.job
	if known.Started || known.Verdict != nil || job.StartedAt.IsZero() || job.isPaused() {
		return known, outcome{}
	}
	known.Started = true
	return known, tell(finding{Condition: Condition{At: job.StartedAt}, eventType: event.JobStarted, key: "started"})
}
