package detect

import (
	"maps"
	"slices"
	"time"

	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/watcher/event"
)

// ReleaseDelay holds timers a little longer, for a feed that took a slow replay for a finished one.
const ReleaseDelay = 500 * time.Millisecond

// Feed is one of the kinds of object that are watched in a namespace.
type Feed int

// The feeds.
const (
	JobFeed Feed = iota
	PodFeed
	CronJobFeed
	WarningFeed
	feedCount
)

// FeedState says whether a feed can be trusted.
type FeedState int

// The states. Each feed starts Behind.
const (
	Behind FeedState = iota
	Current
	// Refused means that the rules must do without it: it is forbidden, or keeps failing. What it showed last may be long over.
	Refused
)

// feeds is the state of one watch's feeds. No timer fires while one is behind: what looks stuck may long be over.
type feeds struct {
	states [feedCount]FeedState
	// timersEnabledAt is zero while a feed is behind.
	timersEnabledAt time.Time
	// reachedAt is when the watches on Jobs and CronJobs last came back. Another feed that comes and goes leaves it alone.
	reachedAt time.Time
}

func (f *feeds) hasPassed(due, now time.Time) bool {
	return !f.timersEnabledAt.IsZero() && !now.Before(clock.Later(due, f.timersEnabledAt))
}

// timer returns when to run the rules for due. It is zero while a feed is behind: SetFeed sets all timers when that ends.
func (f *feeds) timer(due time.Time) time.Time {
	if f.timersEnabledAt.IsZero() {
		return time.Time{}
	}
	return clock.Later(due, f.timersEnabledAt)
}

// isTimeFor is false for an ignored Job, so that a lasting condition is still reported once the Job stops being ignored.
func (s *observation) isTimeFor(due time.Time) bool {
	return !s.ignored && s.feeds.hasPassed(due, s.now)
}

func (s *observation) waitFor(due time.Time) outcome {
	if s.ignored && s.fromMemory {
		return outcome{} // only a change to the Job can end that
	}
	return outcome{recheckAt: s.feeds.timer(due)}
}

// SetFeed records the state of a feed of the watch on namespace. Timers fire once no feed is behind.
func (d *Detector) SetFeed(namespace string, feed Feed, next FeedState, now time.Time) {
	f := d.feeds[namespace]
	if f.states[feed] == next {
		return
	}
	f.states[feed], f.timersEnabledAt = next, time.Time{}
	if feed == JobFeed || feed == CronJobFeed {
		f.reachedAt = now.Add(ReleaseDelay)
	}
	for uid, waits := range d.Jobs.waits {
		mayEndWait := feed == PodFeed && !waits.verdictDeadline.IsZero() || !waits.resultDeadline.IsZero()
		if mayEndWait && watches(namespace, d.State.Jobs[uid].Job.Namespace) {
			d.timers.set(uid, now)
		}
	}
	if releaseAt := now.Add(ReleaseDelay); f.states[JobFeed] == Current && !slices.Contains(f.states[:], Behind) {
		f.timersEnabledAt = releaseAt
		d.timers.allJobsAt[namespace], d.timers.next = releaseAt, clock.EarlierSet(d.timers.next, releaseAt)
		for uid, cronJob := range d.State.CronJobs {
			if watches(namespace, cronJob.Namespace) {
				d.timers.set(uid, releaseAt)
			}
		}
	}
	d.feeds[namespace] = f
}

// timers holds, by the UID of a Job or CronJob, when its rules want to run again.
type timers struct {
	at map[string]time.Time
	// allJobsAt holds, by the watch's namespace, a timer for all its Jobs.
	allJobsAt map[string]time.Time
	// next is no later than any of them. It may be that of one that has since been moved.
	next time.Time
}

func (t *timers) set(uid string, at time.Time) {
	if at.IsZero() {
		delete(t.at, uid)
		return
	}
	t.at[uid], t.next = at, clock.EarlierSet(t.next, at)
}

// NextTick returns when Tick should be called, or the zero time.
func (d *Detector) NextTick() time.Time { return d.timers.next }

// Tick runs the rules whose time has come.
func (d *Detector) Tick(now time.Time) (notices []event.Notice) {
	for _, due := range d.dueTimers(now) {
		delete(d.timers.at, due.uid)
		notices = append(notices, d.Jobs.reevaluate(due.uid, now)...)
		notices = append(notices, d.CronJobs.evaluate(due.uid, now)...)
	}
	return notices
}

// dueTimers returns them in order, and leaves next at the first of the others.
func (d *Detector) dueTimers(now time.Time) (due []orderKey) {
	t := &d.timers
	t.next = time.Time{}
	isDue := func(at time.Time) bool {
		if at.After(now) {
			t.next = clock.EarlierSet(t.next, at)
		}
		return !at.IsZero() && !at.After(now)
	}
	for uid, at := range t.at {
		if isDue(at) {
			due = append(due, orderKey{uid: uid, at: at})
		}
	}
	released := maps.Clone(t.allJobsAt)
	maps.DeleteFunc(released, func(_ string, at time.Time) bool { return !isDue(at) })
	if len(released) > 0 {
		maps.DeleteFunc(t.allJobsAt, func(_ string, at time.Time) bool { return isDue(at) })
		due = slices.Grow(due, len(d.State.Jobs))
		for uid, entry := range d.State.Jobs {
			if at := released[d.watchOf(entry.Job.Namespace)]; isDue(at) && !isDue(t.at[uid]) {
				due = append(due, orderKey{uid: uid, at: at})
			}
		}
	}
	slices.SortFunc(due, orderKey.compare)
	return due
}
