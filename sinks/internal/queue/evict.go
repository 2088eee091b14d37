package queue

import (
	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/watcher/event"
)

// priority is the order in which events are evicted at the limit, lowest first.
type priority int

const (
	routine priority = iota
	warning
	verdict
	// Without its end, an alert stays open at the sink for good.
	endOfAlert
	priorities
)

// priorityOf lists what is routine, so that a new type of event is kept unless someone decides otherwise.
func priorityOf(it *item) priority {
	t := it.Body.Type
	if it.notification().Action.Ends() {
		return endOfAlert
	}
	if t.IsVerdict() {
		return verdict
	}
	switch t {
	case event.JobProgress, event.JobStarted, event.JobSuspended, event.JobResumed, event.JobDeleted, event.JobRetrying,
		event.CronJobSuspended, event.CronJobResumed, event.CronJobDeleted:
		return routine
	default:
		return warning
	}
}

// evict drops events until the backlog is within its limits.
func (q *Queue) evict() {
	for it := q.backlog.nextToEvict(); it != nil; it = q.backlog.nextToEvict() {
		q.remove(it)
		q.status.Dropped++
		q.report(it, extension.Dropped, "the sink's backlog was full")
		q.reportDropped(it.Body, "the sink's backlog is full")
	}
}

// evictionLists holds the items of one share.
type evictionLists struct {
	pending, dead [priorities]itemList
	load          int
}

func (e *evictionLists) listOf(it *item) *itemList {
	if it.DeadReason == "" {
		return &e.pending[priorityOf(it)]
	}
	return &e.dead[priorityOf(it)]
}

func total(lists *[priorities]itemList) (count int) {
	for p := range priorities {
		count += lists[p].length
	}
	return count
}

func (e *evictionLists) oldestPending() (oldest *item) {
	for p := range priorities {
		oldest = older(oldest, e.pending[p].first)
	}
	return oldest
}

// nextToEvict returns the oldest item of the lowest priority, a dead letter before a pending event.
func (e *evictionLists) nextToEvict(reservedForPending int) *item {
	sparePending := total(&e.dead) > 0 && total(&e.pending) <= reservedForPending
	for p := range priorities {
		if it := e.dead[p].first; it != nil {
			return it
		}
		if it := e.pending[p].first; it != nil && !sparePending {
			return it
		}
	}
	return nil
}
