package ability

import "github.com/jobherald/jobherald/watcher/event"

// Namespace is that of the Job, or else of the CronJob, that an event is about.
func Namespace(data event.Data) string {
	switch {
	case data.Job != nil:
		return data.Job.Namespace
	case data.CronJob != nil:
		return data.CronJob.Namespace
	}
	return ""
}

// Labels are those of the same Job or CronJob.
func Labels(data event.Data) map[string]string {
	switch {
	case data.Job != nil:
		return data.Job.Labels
	case data.CronJob != nil:
		return data.CronJob.Labels
	}
	return nil
}
