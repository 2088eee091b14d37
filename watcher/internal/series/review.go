package series

import (
	"slices"
	"time"

	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/diagnose"
	"github.com/jobherald/jobherald/watcher/internal/rules"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// Surroundings is what the rules that wait for a time need to know from outside a CronJob.
type Surroundings struct {
	Feeds     rules.Feeds
	Namespace rules.Namespace
	// Refusal is the latest warning that the CronJob could not create a Job.
	Refusal diagnose.Warning
	// OldestRun finds the oldest of its Jobs that has not ended, or nil. It is a search, and is called only to explain staleness.
	OldestRun func() *state.Job
}

// Reviewed is the result of Review.
type Reviewed struct {
	Events []event.Notice
	// RecheckAt is when Review is next due even if nothing changes, or zero.
	RecheckAt time.Time
	// AwaitsNamespace means that an alarm waits for a fresh lookup of the namespace, after which Review is due again.
	AwaitsNamespace bool
}

// PlaceOf returns the namespace of the CronJob with this UID and the kind of its runs, if there is one.
func (s *Store) PlaceOf(uid string) (runKind, namespace string, found bool) {
	c, found := s.cronJobs[uid]
	return c.RunKind, c.Namespace, found
}

// Review runs the rules about a CronJob that wait for a time, and forgets one that is long gone.
func (s *Store) Review(uid string, around Surroundings, now time.Time) Reviewed {
	c := s.get(uid)
	c.Runs = withinNamespace(c, around.Namespace.CreatedAt)
	seen := s.observationOf(c, now)
	seen.Surroundings, seen.goesWithNamespace = around, around.Namespace.Takes(c.existedAt()) || c.isGone() && c.GoneAt.Before(around.Namespace.CreatedAt)
	var result outcome
	if around.Feeds.Of(rules.CronJobFeed) == rules.Current {
		c.Runs, result = apply(timedRules, c.Runs, seen)
		isNamespaceKnown := seen.goesWithNamespace || around.Namespace.IsKnownAt(now)
		if !isNamespaceKnown && slices.ContainsFunc(result.findings, isAlarm) {
			return Reviewed{AwaitsNamespace: true}
		}
		s.cronJobs[uid] = c.CronJob
	}
	reviewed := Reviewed{Events: s.describeAll(c, result, now)}
	if forgetAt := s.forgetAt(c, seen.goesWithNamespace); forgetAt.IsZero() || now.Before(forgetAt) {
		reviewed.RecheckAt = clock.EarlierSet(forgetAt, result.recheckAt)
	} else {
		s.forget(c)
	}
	return reviewed
}

func isAlarm(found finding) bool {
	return found.eventType == event.CronJobMissed || found.eventType == event.CronJobStale
}

func (s *Store) observationOf(c cronJob, now time.Time) *observation {
	seen := &observation{
		live: c.live, generation: c.Generation, isSuspended: c.Suspended, isGone: c.isGone(), isReported: s.isReported(c), isAwaited: s.isAwaited(c),
		kind: c.ScheduleKind, missedAfter: s.settings.MissedAfter, now: now,
	}
	seen.within, seen.isAnnotated = PromiseOf(&c.CronJob, s.settings)
	return seen
}
