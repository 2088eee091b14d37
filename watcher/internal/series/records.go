package series

import (
	"cmp"
	"maps"
	"time"

	"github.com/jobherald/jobherald/config/fair"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/state"
	"github.com/jobherald/jobherald/watcher/internal/workload"
)

const (
	// A series is forgotten this long after its last run. The first fits a yearly Job, and the second,
	// for work that has had only one run, a monthly one.
	seriesExpiry, onceExpiry = 400 * 24 * time.Hour, 35 * 24 * time.Hour
	sweepInterval            = time.Hour
	maxSeries                = 5000
	// Most Jobs succeed under a name that never comes again. Past the first limit, such a success is
	// kept only in memory, where it costs no write, until the name does come again.
	maxSavedFirstSuccesses, maxUnsavedFirstSuccesses = 100, 2000
)

// records holds the series that are not a CronJob's own, within limits. No series is in both maps.
type records struct {
	saved, unsaved map[string]state.Series
	// firstSuccesses counts those in saved.
	firstSuccesses int
	sweepAt        time.Time
}

// isFirstSuccess leaves out a JobSet, whose other Jobs need its record even after a restart.
func isFirstSuccess(record state.Series) bool {
	return record.Once && record.Failures == 0 && record.JobSet == nil
}

func isExpired(record state.Series, now time.Time) bool {
	age := now.Sub(record.UpdatedAt)
	return age > seriesExpiry || record.Once && age > onceExpiry
}

// isOnlyRun reports whether job is of the first run of a series that may never have another. record does not have job yet.
func isOnlyRun(id event.SeriesKey, record state.Series, job *state.Job) bool {
	if record.UpdatedAt.IsZero() {
		return id.Kind != event.SeriesNamed && id.Kind != event.SeriesScaledJob
	}
	return record.Once && record.JobSet != nil && workload.IsJobSetChild(job) && record.JobSet.UID == job.Owner.UID
}

// get returns the zero record for a series of which nothing is remembered.
func (r *records) get(id event.SeriesKey, now time.Time) state.Series {
	key := id.String()
	for _, kept := range [...]map[string]state.Series{r.saved, r.unsaved} {
		if record, found := kept[key]; found && !isExpired(record, now) {
			return record
		}
	}
	return state.Series{}
}

func (r *records) put(id event.SeriesKey, record state.Series, now time.Time) {
	key := id.String()
	record.Namespace, record.Name, record.Kind, record.UpdatedAt = id.Namespace, id.Name, string(id.Kind), now.UTC().Truncate(time.Second)
	if isFirstSuccess(r.saved[key]) {
		r.firstSuccesses--
	}
	delete(r.saved, key)
	delete(r.unsaved, key)
	if !now.Before(r.sweepAt) || len(r.saved) >= maxSeries {
		r.sweep(now)
	}
	switch {
	case !isFirstSuccess(record):
		r.saved[key] = record
	case r.firstSuccesses < maxSavedFirstSuccesses:
		r.saved[key] = record
		r.firstSuccesses++
	default:
		if r.unsaved == nil {
			r.unsaved = map[string]state.Series{}
		}
		makeRoom(r.unsaved, maxUnsavedFirstSuccesses)
		r.unsaved[key] = record
	}
}

// sweep forgets what has expired, and more if that leaves no room.
func (r *records) sweep(now time.Time) {
	maps.DeleteFunc(r.saved, func(_ string, record state.Series) bool { return isExpired(record, now) })
	makeRoom(r.saved, maxSeries)
	r.sweepAt, r.firstSuccesses = now.Add(sweepInterval), 0
	for _, record := range r.saved {
		if isFirstSuccess(record) {
			r.firstSuccesses++
		}
	}
}

// makeRoom forgets a tenth of kept once it is at its limit. The namespace that holds most loses
// first what has run only once, and then the series that ran longest ago.
func makeRoom(kept map[string]state.Series, limit int) {
	if len(kept) < limit {
		return
	}
	type candidate struct {
		key, namespace string
		rank           int
		at             int64
	}
	all := make([]candidate, 0, len(kept))
	for key, record := range kept {
		c := candidate{key: key, namespace: record.Namespace, at: record.UpdatedAt.Unix()}
		if !record.Once {
			c.rank = 1
		}
		all = append(all, c)
	}
	weigh := func(c candidate) (string, int) { return c.namespace, 1 }
	compare := func(a, b candidate) int {
		return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(a.at, b.at), cmp.Compare(a.key, b.key))
	}
	for _, c := range fair.Victims(all, limit*9/10, weigh, compare) {
		delete(kept, c.key)
	}
}
