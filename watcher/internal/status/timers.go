package status

import (
	"fmt"
	"slices"
	"time"

	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// How long a condition outlasts its run when no other follows.
const (
	day = 24 * time.Hour
	// Long enough for someone to run it again after a weekend.
	keepOneOff = 3 * day
	// As long as the watcher waits for another CronJob to take the name of one that was deleted under a promise.
	keepDeleted = 7 * day
	// For series that something else schedules, perhaps monthly.
	keepRecurring = 40 * day
	// For a CronJob, which may be yearly.
	keepWatched = 400 * day
)

func keepAfter(e *event.Event) time.Duration {
	switch {
	case e.IsOneOff():
		return keepOneOff
	case e.Data.CronJob == nil:
		return keepRecurring
	case e.Data.CronJob.Deleted:
		return keepDeleted
	}
	return keepWatched
}

type timers struct {
	// next is no later than any time at which something is due.
	next time.Time
	// windowAt is when a recurring silence next begins.
	windowAt time.Time
	// refreshAt holds when each status that has been read is out of date by time alone.
	refreshAt map[event.SeriesKey]time.Time
}

func (t *timers) wakeAt(at time.Time) { t.next = clock.EarlierSet(t.next, at) }

// NextTick returns when Tick should be called, or the zero time.
func (b *Board) NextTick() time.Time { return b.next }

// dueAt is when time alone next changes the record, or zero.
func dueAt(record *state.Alert) (due time.Time) {
	if !record.IsOpen() && len(record.Dismissed) == 0 {
		return forgetAt(record)
	}
	due = record.StaleAgainAt
	if record.Steady != nil {
		due = clock.EarlierSet(due, record.Steady.At)
	}
	for i := range record.Conditions {
		c := &record.Conditions[i]
		due = clock.EarlierSet(due, c.ExpiresAt)
		if c.Silenced != nil {
			due = clock.EarlierSet(due, c.Silenced.Until)
		}
	}
	return due
}

// Tick begins what has fallen due by now, for Commit to finish.
func (b *Board) Tick(now time.Time) {
	hasCome := func(at time.Time) bool {
		if at.After(now) {
			b.wakeAt(at)
		}
		return !at.IsZero() && !at.After(now)
	}
	b.next = time.Time{}
	for _, record := range b.sorted(func(record *state.Alert) bool { return hasCome(dueAt(record)) }) {
		s := b.step(record.Key())
		if hasCome(s.StaleAgainAt) {
			s.Dismissed = slices.DeleteFunc(s.Dismissed, func(t event.Type) bool { return t == event.CronJobStale })
			s.review = append(s.review, b.anyHolder(s.key, event.CronJobStale)...)
		}
		for i := range s.Conditions {
			if c := &s.Conditions[i]; hasCome(c.ExpiresAt) {
				release(c)
				s.ending = Ending{event.EndedExpired, fmt.Sprintf("no run has succeeded in %d days", keepAfter(c.Event)/day)}
			}
		}
	}
	if hasCome(b.windowAt) {
		b.reviewMarks(now)
	}
	for key, at := range b.refreshAt {
		if hasCome(at) {
			b.Touch(key)
			delete(b.refreshAt, key)
		}
	}
}

// Abandoned lists the namespaces with a condition about something that has been deleted. No watch would show that they go too.
func (b *Board) Abandoned() map[string]bool {
	namespaces := map[string]bool{}
	for _, record := range b.records {
		for i := range record.Conditions {
			c := &record.Conditions[i]
			if cronJob := c.Event.Data.CronJob; cronJob == nil && c.IsGone || cronJob != nil && cronJob.Deleted {
				namespaces[record.Namespace] = true
			}
		}
	}
	return namespaces
}
