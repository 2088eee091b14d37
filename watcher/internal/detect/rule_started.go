package detect

import "github.com/jobherald/jobherald/watcher/event"

// started reports the first start. Kubernetes sets the start time anew at each resumption.
func started(known Entry, seen sighting) (Entry, *finding) {
	job := seen.job
	if known.Started || known.Verdict != nil || job.StartedAt.IsZero() || job.Suspended || job.SpecSuspend {
		return known, nil
	}
	known.Started = true
	return known, &finding{Condition: Condition{At: job.StartedAt}, eventType: event.JobStarted, key: "started"}
}
