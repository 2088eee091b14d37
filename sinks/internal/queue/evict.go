package queue

import (
	"container/list"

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

// evictionLists is one destination's part of the backlog. Each list holds *item, the one that has been there longest first.
type evictionLists struct {
	pending, dead [priorities]list.List
	load          int
}

func (e *evictionLists) listOf(it *item) *list.List {
	if it.DeadReason == "" {
		return &e.pending[priorityOf(it)]
	}
	return &e.dead[priorityOf(it)]
}

func first(l *list.List) *item {
	if front := l.Front(); front != nil {
		it, _ := front.Value.(*item)
		return it
	}
	return nil
}

func total(lists *[priorities]list.List) (count int) {
	for p := range priorities {
		count += lists[p].Len()
	}
	return count
}

func (e *evictionLists) oldestPending() (oldest *item) {
	for p := range priorities {
		oldest = older(oldest, first(&e.pending[p]))
	}
	return oldest
}

// nextToEvict returns the oldest item of the lowest priority, a dead letter before a pending event.
func (e *evictionLists) nextToEvict(reservedForPending int) *item {
	sparePending := total(&e.dead) > 0 && total(&e.pending) <= reservedForPending
	for p := range priorities {
		if it := first(&e.dead[p]); it != nil {
			return it
		}
		if it := first(&e.pending[p]); it != nil && !sparePending {
			return it
		}
	}
	return nil
}
