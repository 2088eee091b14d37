package detect

import "github.com/jobherald/jobherald/watcher/internal/state"

// HasOutdated reports whether the watch on namespace has Jobs that were saved in an earlier format, without all that the rules need.
// No watch will show those again until they change.
func (d *JobDetector) HasOutdated(namespace string) bool {
	for _, entry := range d.State.Jobs {
		if entry.Job.IsOutdated() && watches(namespace, entry.Job.Namespace) {
			return true
		}
	}
	return false
}

// Refresh fills in what was not saved of a Job that has not changed since.
func (d *JobDetector) Refresh(job *state.Job) {
	if entry := d.State.Jobs[job.UID]; entry != nil && entry.Job.Version == job.Version {
		d.State.Jobs[job.UID] = &state.TrackedJob{Job: job, Reported: entry.Reported}
	}
}
