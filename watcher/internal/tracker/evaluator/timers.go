package evaluator

import (
	"cmp"
	"slices"
	"time"

	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/watcher/internal/rules"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// timers holds, by the UID of a Job or CronJob, when its rules want to run again.
type timers struct {
	at map[string]time.Time
	// allJobsAt holds, by watch, one timer for all its Jobs.
	allJobsAt map[string]time.Time
	// next is no later than any of them. It may be that of one that has since been moved.
	next time.Time
}

type timer struct {
	uid string
	at  time.Time
}

func newTimers() timers { return timers{at: map[string]time.Time{}, allJobsAt: map[string]time.Time{}} }

// set takes the zero time for never.
func (t *timers) set(uid string, at time.Time) {
	if at.IsZero() {
		delete(t.at, uid)
		return
	}
	t.at[uid], t.next = at, clock.EarlierSet(t.next, at)
}

func (t *timers) setIfSooner(uid string, at time.Time) { t.set(uid, clock.EarlierSet(t.at[uid], at)) }

func (t *timers) setAllJobs(watch string, at time.Time) {
	t.allJobsAt[watch], t.next = at, clock.EarlierSet(t.next, at)
}

// take removes and returns the timers that are due: those of single objects by UID, and those for all Jobs by watch.
func (t *timers) take(now time.Time) (single, allJobs map[string]time.Time) {
	t.next = time.Time{}
	takeFrom := func(all map[string]time.Time) map[string]time.Time {
		due := map[string]time.Time{}
		for key, at := range all {
			if at.After(now) {
				t.next = clock.EarlierSet(t.next, at)
			} else {
				due[key] = at
				delete(all, key)
			}
		}
		return due
	}
	return takeFrom(t.at), takeFrom(t.allJobsAt)
}

// SetFeed records the state of one of a watch's feeds. Once none is behind, all the rules run: that is how a new leader gets its timers.
func (e *Evaluator) SetFeed(watch string, feed rules.Feed, next rules.FeedState, now time.Time) {
	e.setFeed(watch, feed, next, now)
	if isShared := feed == rules.PodFeed || feed == rules.WarningFeed; isShared {
		for _, kind := range e.opts.Scope.Kinds {
			e.setFeed(state.WatchOn(kind.Name, watch), feed, next, now)
		}
	}
}

func (e *Evaluator) setFeed(watch string, feed rules.Feed, next rules.FeedState, now time.Time) {
	feeds := e.feeds[watch]
	if feeds.Of(feed) == next {
		return
	}
	feeds = feeds.With(feed, next, now)
	e.feeds[watch] = feeds
	for _, uid := range e.roster.WaitingOn(watch, feed) {
		e.timers.set(uid, now)
	}
	if kind, namespace := state.SplitWatch(watch); kind != "" && feed == rules.JobFeed && next == rules.Refused { // the children must speak for themselves
		for uid, entry := range e.roster.All() {
			if entry.Job.Parent != nil && state.Sees(namespace, entry.Job.Namespace) {
				e.timers.setIfSooner(uid, now)
			}
		}
	}
	if next == rules.Refused && e.board != nil && !e.catchUp.isDone { // no other timer may follow
		e.timers.setIfSooner(boardTimer, now)
	}
	if releaseAt := feeds.Timer(now); !releaseAt.IsZero() {
		e.timers.setAllJobs(watch, releaseAt)
		for uid := range e.series.CronJobsOf(watch) {
			e.timers.set(uid, releaseAt)
		}
	}
}

// IsBehind reports whether a feed of runs has yet to show the present.
func (e *Evaluator) IsBehind() bool {
	for _, feeds := range e.feeds {
		if feeds.Of(rules.JobFeed) == rules.Behind {
			return true
		}
	}
	return false
}

// NextTick returns when Tick should be called, or the zero time.
func (e *Evaluator) NextTick() time.Time { return e.timers.next }

// Tick runs the rules whose time has come, in the order of those times.
func (e *Evaluator) Tick(now time.Time) (out Output) {
	single, allJobs := e.timers.take(now)
	var due []timer
	for uid, at := range single {
		due = append(due, timer{uid, at})
	}
	if len(allJobs) > 0 {
		due = slices.Grow(due, e.roster.Len())
		for uid, entry := range e.roster.All() {
			_, hasOwn := single[uid]
			if at, isDue := allJobs[e.roster.WatchOf(entry.Job)]; isDue && !hasOwn {
				due = append(due, timer{uid, at})
			}
		}
	}
	slices.SortFunc(due, func(a, b timer) int { return cmp.Or(a.at.Compare(b.at), cmp.Compare(a.uid, b.uid)) })
	for _, next := range due {
		e.review(&out, next.uid, now)
	}
	e.checkCatchUp(&out, now)
	return out
}
