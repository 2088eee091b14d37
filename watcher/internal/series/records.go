package series

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/jobherald/jobherald/watcher/internal/state"
)

const (
	// A series is forgotten this long after its last run. The first fits a yearly Job, and the second,
	// for a name that only one Job has had, a monthly one.
	seriesExpiry, onceExpiry = 400 * 24 * time.Hour, 35 * 24 * time.Hour
	sweepInterval            = time.Hour
	// At maxSeries, a tenth are forgotten.
	maxSeries = 5000
	// Most Jobs succeed under a name that never comes again. Past the first limit, such a success is
	// kept only in memory, where it costs no write, until the name does come again.
	maxSavedFirstSuccesses, maxUnsavedFirstSuccesses = 100, 2000
)

// records holds the series that are not a CronJob's own, within limits.
type records struct {
	saved map[string]state.Series
	// firstSuccesses counts those in saved.
	firstSuccesses int
	// unsaved is emptied into older each time that it is half of its limit.
	unsaved, older map[string]state.Series
	sweepAt        time.Time
}

func isFirstSuccess(record state.Series) bool { return record.Once && record.Failures == 0 }

func isExpired(record state.Series, now time.Time) bool {
	age := now.Sub(record.UpdatedAt)
	return age > seriesExpiry || record.Once && age > onceExpiry
}

// get returns the zero record for a series of which nothing is remembered.
func (r *records) get(id ID, now time.Time) state.Series {
	key := id.key()
	for _, kept := range [...]map[string]state.Series{r.saved, r.unsaved, r.older} {
		if record, found := kept[key]; found && !isExpired(record, now) {
			return record
		}
	}
	return state.Series{}
}

func (r *records) put(id ID, record state.Series, now time.Time) {
	key := id.key()
	record.Namespace, record.Name, record.Kind, record.UpdatedAt = id.Namespace, id.Name, string(id.Kind), now.UTC().Truncate(time.Second)
	if !now.Before(r.sweepAt) || len(r.saved) >= maxSeries {
		r.sweep(now)
	}
	if isFirstSuccess(record) && r.firstSuccesses >= maxSavedFirstSuccesses {
		if r.unsaved == nil || len(r.unsaved) >= maxUnsavedFirstSuccesses/2 {
			r.unsaved, r.older = map[string]state.Series{}, r.unsaved
		}
		r.unsaved[key] = record
		return
	}
	if isFirstSuccess(r.saved[key]) {
		r.firstSuccesses--
	}
	if isFirstSuccess(record) {
		r.firstSuccesses++
	}
	r.saved[key] = record
}

// sweep forgets what has expired. If that leaves no room, the names that came once go first, and then the series that ran longest ago.
func (r *records) sweep(now time.Time) {
	maps.DeleteFunc(r.saved, func(_ string, record state.Series) bool { return isExpired(record, now) })
	if len(r.saved) >= maxSeries {
		type candidate struct {
			key  string
			rank int
			at   int64
		}
		all := make([]candidate, 0, len(r.saved))
		for key, record := range r.saved {
			c := candidate{key: key, at: record.UpdatedAt.Unix()}
			if !record.Once {
				c.rank = 1
			}
			all = append(all, c)
		}
		slices.SortFunc(all, func(a, b candidate) int { return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(a.at, b.at)) })
		for _, c := range all[:len(all)-maxSeries*9/10] {
			delete(r.saved, c.key)
		}
	}
	r.sweepAt, r.firstSuccesses = now.Add(sweepInterval), 0
	for _, record := range r.saved {
		if isFirstSuccess(record) {
			r.firstSuccesses++
		}
	}
}
