package detect

// HasOutdated reports whether the watch on namespace has Jobs that were saved in format 1, without their containers
// and most of their annotations. No watch will show those again until they change.
func (k *Known) HasOutdated(namespace string) bool {
	for _, entry := range k.Roster {
		if len(entry.Job.Containers) == 0 && watches(namespace, entry.Job.Namespace) {
			return true
		}
	}
	return false
}

// Refresh fills in what was not saved of a Job that has not changed since.
func (k *Known) Refresh(job *Job) {
	if entry := k.Roster[job.UID]; entry != nil && entry.Job.Version == job.Version {
		k.Roster[job.UID] = &Entry{job, entry.said}
	}
}
