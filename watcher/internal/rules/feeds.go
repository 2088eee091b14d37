package rules

import (
	"slices"
	"time"

	"github.com/jobherald/jobherald/config/clock"
)

// ReleaseDelay keeps timers waiting a little longer, for a feed that took a slow replay for a finished one.
const ReleaseDelay = 500 * time.Millisecond

// Feed is one of the kinds of object that are watched in a namespace. For a workload, JobFeed is that on its kind, and CronJobFeed that on its schedules.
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

// Feeds is the state of one watch's feeds. No deadline passes while one is behind: what looks stuck may long be over.
type Feeds struct {
	states [feedCount]FeedState
	// releasedAt is when deadlines begin to count. It is zero while a feed is behind.
	releasedAt time.Time
	reachedAt  time.Time
}

// Of returns the state of one feed.
func (f *Feeds) Of(feed Feed) FeedState { return f.states[feed] }

// With returns the feeds after one has changed its state.
func (f *Feeds) With(feed Feed, next FeedState, now time.Time) Feeds {
	changed := Feeds{states: f.states, reachedAt: f.reachedAt}
	changed.states[feed] = next
	if feed == JobFeed || feed == CronJobFeed {
		changed.reachedAt = now.Add(ReleaseDelay)
	}
	if changed.states[JobFeed] == Current && !slices.Contains(changed.states[:], Behind) {
		changed.releasedAt = now.Add(ReleaseDelay)
	}
	return changed
}

// ReachedAt is when the watches on Jobs and CronJobs last came back. Another feed that comes and goes leaves it alone.
func (f *Feeds) ReachedAt() time.Time { return f.reachedAt }

// AreCaughtUp reports whether the feeds show the present.
func (f *Feeds) AreCaughtUp(now time.Time) bool {
	return !f.releasedAt.IsZero() && !now.Before(f.releasedAt)
}

// HasPassed reports whether the feeds have shown what happened up to due.
func (f *Feeds) HasPassed(due, now time.Time) bool { return f.AreCaughtUp(now) && !now.Before(due) }

// Timer returns when to run the rules for due. It is zero while a feed is behind: all the rules run when that ends.
func (f *Feeds) Timer(due time.Time) time.Time {
	if f.releasedAt.IsZero() {
		return time.Time{}
	}
	return clock.Later(due, f.releasedAt)
}
