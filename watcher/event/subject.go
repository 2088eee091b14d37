package event

// Namespace is that of the Job, or else of the CronJob, that an event is about.
func (d Data) Namespace() string {
	switch {
	case d.Job != nil:
		return d.Job.Namespace
	case d.CronJob != nil:
		return d.CronJob.Namespace
	case d.Series != nil:
		return d.Series.Namespace
	}
	return ""
}

// Labels are those of the same Job or CronJob.
func (d Data) Labels() map[string]string {
	switch {
	case d.Job != nil:
		return d.Job.Labels
	case d.CronJob != nil:
		return d.CronJob.Labels
	}
	return nil
}

// SeriesName is empty in CheckTest, which has no Series.
func (d Data) SeriesName() string {
	if d.Series == nil {
		return ""
	}
	return d.Series.Name
}

// JobUID is empty in an event about no Job.
func (e *Event) JobUID() string {
	if e.Data.Job == nil {
		return ""
	}
	return e.Data.Job.UID
}

// RunUID is empty in an event about no Job.
func (e *Event) RunUID() string {
	if e.Data.Job == nil {
		return ""
	}
	return e.Data.Job.RunUID()
}

// RunUID is what the history and a [Run] know the run by.
func (j *Job) RunUID() string { return RunUID(j.UID, j.Run) }

// RunUID names one run of an object: its UID, and for a later run a dash and [Job.Run].
func RunUID(uid, run string) string {
	if run == "" {
		return uid
	}
	return uid + "-" + run
}

// IsOfChild reports whether the event is about a run for which its owner speaks.
func (e *Event) IsOfChild() bool { return e.Data.Job != nil && e.Data.Job.Child }
