package state

import (
	"unique"

	"github.com/jobherald/jobherald/watcher/event"
)

// KeptEvent copies an event for an alert. Its log is left out: that is large, and should not lie in the saved state for months.
// The copy shares the text that many events have, because an instance may keep thousands.
func KeptEvent(e *event.Event) *event.Event {
	kept := new(*e)
	data := &kept.Data
	kept.Type, data.Severity = shared(kept.Type), shared(data.Severity)
	share(&kept.SpecVersion, &kept.Source, &kept.DataContentType, &data.Cluster, &data.Reason, &data.Message, &data.Runbook)
	if data.Cause != nil {
		data.Cause = new(*data.Cause)
		data.Cause.LogTail = ""
		share(&data.Cause.Reason, &data.Cause.Container, &data.Cause.Node, &data.Cause.Hint)
	}
	if data.Job != nil {
		data.Job = new(*data.Job)
		data.Job.Labels = sharedLabels(data.Job)
		share(&data.Job.Namespace)
	}
	return kept
}

// ShareText is for a record that has just been decoded.
func (a *Alert) ShareText() {
	share(&a.Cluster, &a.Namespace)
	for i := range a.Conditions {
		e := KeptEvent(a.Conditions[i].Event)
		if a.Conditions[i].Event = e; a.Summary == e.Data.Summary {
			a.Summary = e.Data.Summary
		}
	}
}

func sharedLabels(job *event.Job) map[string]string {
	if len(job.Labels) == 0 {
		return job.Labels
	}
	labels := make(map[string]string, len(job.Labels))
	for key, value := range job.Labels {
		switch value { // Kubernetes puts each of these in two labels
		case job.Name:
			value = job.Name
		case job.UID:
			value = job.UID
		default:
			value = shared(value)
		}
		labels[shared(key)] = value
	}
	return labels
}

func shared[T ~string](text T) T { return unique.Make(text).Value() }

func share(texts ...*string) {
	for _, text := range texts {
		*text = shared(*text)
	}
}
