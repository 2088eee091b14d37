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

// RunUID is empty in an event about no Job.
func (e *Event) RunUID() string {
	if e.Data.Job == nil {
		return ""
	}
	return e.Data.Job.UID
}
