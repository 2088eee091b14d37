package series

import (
	"time"

	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

const (
	// A deleted CronJob's Jobs go after it, and its annotations must outlast them.
	cronJobRetention = time.Hour
	// One that is deleted under a promise is kept for this long after it has gone stale, for another of its name to carry on.
	staleRetention = 7 * 24 * time.Hour
)

// nameOf is the key of the CronJob's own series.
func nameOf(c *state.CronJob) event.SeriesKey {
	return event.SeriesKey{Namespace: c.Namespace, Kind: c.SeriesKind(), Name: c.Name}
}

// indexByName finds the latest CronJob of each name: the one that is still there, or else the one that went last.
func indexByName(all map[string]state.CronJob) map[event.SeriesKey]string {
	index := map[event.SeriesKey]string{}
	for uid, c := range all {
		other, isTaken := all[index[nameOf(&c)]]
		wentLater := !other.GoneAt.IsZero() && c.GoneAt.After(other.GoneAt)
		isLatest := !isTaken || c.GoneAt.IsZero() || wentLater
		if c.Name != "" && isLatest {
			index[nameOf(&c)] = uid
		}
	}
	return index
}

// markGone takes the deletion of a CronJob that was not seen to go.
func (s *Store) markGone(changes *Changes, uid string, now time.Time) {
	if before := s.get(uid); !before.isGone() {
		gone := before
		gone.GoneAt = now
		s.update(changes, before, gone, now)
	}
}

// takeName makes a new CronJob the latest of its name, and returns the runs that it starts from:
// those of the one before it, as when Helm or Argo CD deletes a CronJob to create it again, or else own.
func (s *Store) takeName(changes *Changes, c cronJob, own state.Runs, now time.Time) state.Runs {
	name, runs := nameOf(&c.CronJob), own
	if uid, isTaken := s.latest[name]; isTaken {
		s.markGone(changes, uid, now)
		changes.Review = append(changes.Review, uid)
		former := s.get(uid)
		runs = former.Runs
		// The deletion has ended its misses, and its staleness too unless it was under a promise.
		if !s.isAwaited(former) {
			runs.Stale, runs.Replaced = state.Stale{}, 0
		}
		runs.MissedSince, runs.Retired, runs.Surveyed = time.Time{}, false, false
		runs.Skipping, runs.Unhealthy = state.Skipping{}, runs.Failures > 0 || isStale(runs)
	}
	s.latest[name] = c.uid
	return runs
}

// withinNamespace returns the CronJob's runs without what takeName has brought from an earlier namespace of the same name.
func withinNamespace(c cronJob, createdAt time.Time) state.Runs {
	runs := c.Runs
	if c.live == nil || !runs.CreatedAt.Before(createdAt) || c.live.CreatedAt.Before(createdAt) {
		return runs
	}
	runs.CreatedAt, runs.Stale = c.live.CreatedAt, state.Stale{}
	if runs.SucceededAt.Before(createdAt) {
		runs.SucceededAt = time.Time{}
	}
	if runs.LastFailure == nil || runs.LastFailure.FinishedAt.Before(createdAt) {
		runs.Failures, runs.LastFailure = 0, nil
	}
	runs.Unhealthy = runs.Failures > 0
	return runs
}

// isAwaited reports whether the CronJob has been deleted under a promise, and no other has taken its name.
func (s *Store) isAwaited(c cronJob) bool {
	isMissing := c.isGone() && !c.Retired && s.latest[nameOf(&c.CronJob)] == c.uid
	if !isMissing || !s.covers(c) {
		return false
	}
	within, _ := PromiseOf(&c.CronJob, s.settings)
	return within > 0
}

// forgetAt is zero for a CronJob that is still there, or whose cronjob.stale is still to come.
func (s *Store) forgetAt(c cronJob, goesWithNamespace bool) time.Time {
	switch {
	case !c.isGone():
		return time.Time{}
	case goesWithNamespace, !s.isAwaited(c):
		return c.GoneAt.Add(cronJobRetention)
	case !isStale(c.Runs):
		return time.Time{}
	}
	return clock.Later(c.GoneAt, c.Stale.Since.Add(c.Stale.Within)).Add(staleRetention)
}

func (s *Store) forget(c cronJob) {
	delete(s.cronJobs, c.uid)
	delete(s.live, c.uid)
	if name := nameOf(&c.CronJob); s.latest[name] == c.uid {
		delete(s.latest, name)
	}
}
