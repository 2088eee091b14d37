package tracker

import (
	"time"

	"github.com/jobherald/jobherald/watcher/internal/feed"
)

const (
	// maxCursorAge leaves a failover 25 of the 75 seconds of watch history that a busy server has.
	maxCursorAge = 50 * time.Second

	// With more listed namespaces than this, to reopen their watches would cost the server more than to save their cursors often.
	manyNamespaces = 64
	longWatchTime  = 45 * time.Second
	// CronJobs have no cursor to keep fresh. Their watch ends only so that one which has silently gone is noticed.
	longCronJobWatchTime = 4 * time.Minute
)

// watchTimes returns how long the watches last: those on Jobs and Pods, which have cursors, and those on CronJobs.
func (e *Env) watchTimes() (withCursor, cronJobs time.Duration) {
	if len(e.Scope.Namespaces) > manyNamespaces {
		return longWatchTime, longCronJobWatchTime
	}
	return feed.WatchTime, feed.WatchTime
}

// CursorInterval is how soon a cursor that has moved must be saved. That of a quiet namespace moves only when its watch ends.
func (e *Env) CursorInterval() time.Duration {
	withCursor, _ := e.watchTimes()
	return maxCursorAge - withCursor
}
