package detect

import (
	"maps"
	"slices"
	"time"
)

// ReleaseDelay holds timers a little longer, for a feed that took a slow replay for a finished one.
const ReleaseDelay = 500 * time.Millisecond

// Feed is one of the kinds of object that are watched in a namespace.
type Feed int

// The feeds.
const (
	Jobs Feed = iota
	Pods
	CronJobs
	Warnings
	feedCount
)

// FeedState says whether a feed can be trusted.
type FeedState int

// The states. Each feed starts Behind.
const (
	Behind FeedState = iota
	Current
	// Refused means that the rules must do without it.
	Refused
)

// feeds is the state of one watch's feeds. No timer fires while one is behind: what looks stuck may long be over.
type feeds struct {
	states [feedCount]FeedState
	// releasedAt is zero while timers are held.
	releasedAt time.Time
}

func (f *feeds) hasPassed(due, now time.Time) bool {
	return !f.releasedAt.IsZero() && !now.Before(later(due, f.releasedAt))
}

// timer returns when to look again for due, which is never while timers are held: their release wakes all.
func (f *feeds) timer(due time.Time) time.Time {
	if f.releasedAt.IsZero() {
		return time.Time{}
	}
	return later(due, f.releasedAt)
}

// isTimeFor is false for a muted Job: a state that lasts must not be taken for told while no one hears.
func (s *sighting) isTimeFor(due time.Time) bool { return !s.muted && s.feeds.hasPassed(due, s.now) }

func (s *sighting) waitFor(due time.Time) outcome {
	if s.muted && s.recalled {
		return outcome{} // only a change to the Job can end that
	}
	return outcome{again: s.feeds.timer(due)}
}

// SetFeed records the state of a feed of the watch on namespace. Timers fire once no feed is behind.
func (k *Known) SetFeed(namespace string, feed Feed, state FeedState, now time.Time) {
	f := k.feeds[namespace]
	if f.states[feed] == state {
		return
	}
	f.states[feed], f.releasedAt = state, time.Time{}
	for uid, entry := range k.Roster {
		if feed == Pods && !entry.heldUntil.IsZero() && watches(namespace, entry.Job.Namespace) {
			k.timers.set(uid, now)
		}
	}
	if releaseAt := now.Add(ReleaseDelay); f.states[Jobs] == Current && !slices.Contains(f.states[:], Behind) {
		f.releasedAt = releaseAt
		for uid, entry := range k.Roster {
			if watches(namespace, entry.Job.Namespace) {
				k.timers.set(uid, sooner(k.timers.at[uid], releaseAt))
			}
		}
		for uid, cronJob := range k.CronJobs {
			if watches(namespace, cronJob.Namespace) {
				k.timers.set(uid, releaseAt)
			}
		}
	}
	k.feeds[namespace] = f
}

// timers holds, by the UID of a Job or CronJob, when its rules want to look again.
type timers struct {
	at map[string]time.Time
	// next is no later than any of them. It may be that of one that has since been moved.
	next time.Time
}

func (t *timers) set(uid string, at time.Time) {
	if at.IsZero() {
		delete(t.at, uid)
		return
	}
	t.at[uid], t.next = at, sooner(t.next, at)
}

// NextTick returns when Tick should be called, or the zero time.
func (k *Known) NextTick() time.Time { return k.timers.next }

// Tick runs the rules whose time has come.
func (k *Known) Tick(now time.Time) []Notice {
	due := map[string]time.Time{}
	k.timers.next = time.Time{}
	for uid, at := range k.timers.at {
		if at.After(now) {
			k.timers.next = sooner(k.timers.next, at)
		} else {
			due[uid] = at
		}
	}
	var notices []Notice
	for _, uid := range slices.SortedFunc(maps.Keys(due), func(a, b string) int { return story{a, due[a], false}.compare(story{b, due[b], false}) }) {
		delete(k.timers.at, uid)
		notices = append(notices, k.recall(uid, now)...)
		notices = append(notices, k.reviewCronJob(uid, now)...)
	}
	return notices
}
