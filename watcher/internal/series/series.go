// Package series follows the runs that belong together: which series a Job is a run of, its streak of failures and its usual duration,
// and for a CronJob its schedule and the rules about it. Each of those is a pure function in a file rule_NAME.go, listed in rules.go.
// The package does no I/O and reads no clock.
package series

import (
	"cmp"
	"maps"
	"strings"
	"time"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/annotations"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// Of returns the series that a Job with these annotations is a run of.
func Of(job *state.Job, effective *annotations.Effective) event.SeriesKey {
	if parent := job.Parent; parent != nil {
		return event.SeriesKey{Namespace: job.Namespace, Kind: parent.Kind, Name: parent.Name}
	}
	source := event.SeriesSource{Name: job.Name, GenerateName: job.GenerateName, CreatedAt: job.CreatedAt, Annotation: effective.SeriesName(), Owner: job.Owner, IsHook: job.Hook}
	w := job.Workload
	if w != nil {
		source.Workload = event.SeriesKind(w.Kind)
	}
	kind, name := source.Identify()
	switch {
	case kind == event.SeriesNamed:
	case w != nil && w.Schedule != nil:
		kind, name = event.SeriesKind(w.Schedule.Kind), w.Schedule.Name
	case w != nil:
		name = cmp.Or(w.Series, name)
	case job.StandsAlone && kind == event.SeriesGenerated:
		kind, name = event.SeriesJob, job.Name
	case job.StandsAlone && kind == event.SeriesHook:
		name = cmp.Or(strings.TrimRight(job.GenerateName, "-."), job.Name)
	}
	return event.SeriesKey{Namespace: job.Namespace, Kind: kind, Name: name}
}

// Store holds what is known of each series. A CronJob's results are kept with the CronJob, and those of any other series in a record.
type Store struct {
	cluster  string
	settings *config.Watch
	scope    *state.Scope

	records  records
	cronJobs map[string]state.CronJob // by UID
	live     map[string]*liveCronJob  // by UID, once this leader has seen the CronJob
	// latest holds the UID of the latest CronJob of each kind and name, which may be gone.
	latest map[event.SeriesKey]string
}

// NewStore takes over the maps CronJobs and Series of saved.
func NewStore(saved *state.State, cluster string, settings *config.Watch, now time.Time) *Store {
	s := &Store{
		cluster: cluster, settings: settings, scope: saved.Scope, records: records{saved: saved.Series},
		cronJobs: saved.CronJobs, live: map[string]*liveCronJob{}, latest: indexByName(saved.CronJobs),
	}
	s.records.sweep(now)
	return s
}

// Snapshot returns what is to be saved. Later changes leave it alone.
func (s *Store) Snapshot() (map[string]state.CronJob, map[string]state.Series) {
	return maps.Clone(s.cronJobs), maps.Clone(s.records.saved)
}
