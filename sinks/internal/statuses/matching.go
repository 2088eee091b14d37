package statuses

import (
	"slices"

	"github.com/jobherald/jobherald/sinks/internal/route"
	"github.com/jobherald/jobherald/watcher/event"
)

// matching is a source that knows nothing of what a sink's filters leave out.
type matching struct {
	source event.StatusSource
	route  *route.Route
}

func (m matching) SeriesKeys() []event.SeriesKey {
	return slices.DeleteFunc(m.source.SeriesKeys(), func(key event.SeriesKey) bool { return !m.route.CoversNamespace(key.Namespace) })
}

func (m matching) Statuses(keys []event.SeriesKey) []event.Status {
	statuses := m.source.Statuses(keys)
	for i := range statuses {
		if s := &statuses[i]; !m.route.CoversNamespace(s.Namespace) {
			*s = event.Status{Cluster: s.Cluster, SeriesKey: s.SeriesKey, Revision: s.Revision, State: event.StateUnknown, Forgotten: true}
		}
	}
	return statuses
}

// UnfinishedRuns has those whose start the sink would have been sent.
func (m matching) UnfinishedRuns(keys []event.SeriesKey) []event.UnfinishedRun {
	return slices.DeleteFunc(m.source.UnfinishedRuns(keys), func(run event.UnfinishedRun) bool {
		return !m.route.Takes(new(event.New("", event.JobStarted, run.Job.CreatedAt, run.Data)))
	})
}
